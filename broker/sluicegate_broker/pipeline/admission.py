"""The one way in for passages: they enter the task's exposure before any model sees them."""

import json
from collections.abc import Sequence

from ..broker import Broker
from ..core.exposure import ExposedDocument, Exposure
from ..core.grant import Grant
from ..store.tables import exposures, tasks
from ..store.unit import Row, Unit
from . import excluded_documents
from .briefing import GIVEN, extract_request


def expose(unit: Unit, task: Row, passages: Sequence[Row]) -> tuple[ExposedDocument, ...]:
    """Record the documents of these passages, none of which the task has been shown before."""
    documents = {row.id: row for row in passages}.values()
    for row in documents:
        unit.insert(
            exposures,
            task_id=task.id,
            document_id=row.id,
            account=task.account,
            audience=row.audience,
        )
    return tuple(
        ExposedDocument(
            id=row.id,
            number=row.number,
            name=row.name,
            labels=excluded_documents.labels_of(row),
            sha256=row.sha256,
            size=row.size,
            traceparent=row.traceparent,
            warnings=excluded_documents.first_warnings(row),
            hidden=json.loads(row.hidden),
            suspected=tuple(each["detector"] for each in json.loads(row.suspicions)),
        )
        for row in documents
    )


async def request_facts(
    broker: Broker,
    unit: Unit,
    task: Row,
    grant: Grant,
    exposure: Exposure,
    passages: Sequence[Row],
    parent: str,
) -> None:
    request, given, briefing = await extract_request(
        broker, task.instruction, grant, exposure, passages
    )
    unit.update(
        tasks, task.id, exposure=exposure.model_dump_json(), briefing=briefing.model_dump_json()
    )
    message, context = request.model_dump_json(), GIVEN.dump_json(given).decode()
    unit.add_step("extract", task.account, task.id, parent, message, context)
