"""Brings a lookup's result into its task: as an unverified document, and through the extractor."""

import json
import mimetypes
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from sluicegate_contracts import Content
from sluicegate_contracts._messages import MAX_SHOWN_PASSAGES

from ..broker import Broker
from ..core.access import LOOKED_UP, Labels
from ..core.approval import Action
from ..core.exposure import Exposure
from ..core.grant import thawed
from ..store import pipeline_queries
from ..store.intake import add_document
from ..store.search import Search
from ..store.tables import actions, tasks
from ..store.unit import Row, Unit, new_id
from . import excluded_documents, recall
from .admission import expose, request_facts
from .briefing import Briefing

ROUNDS = 3
# It names no document, since the task's readers need not be in the result's audience.
_WITHHELD = (
    "The result of a lookup was left out, since it or an earlier result of the same lookup has been"
    " recalled. If the source has been mended, an admin can lift the recall of the new result."
)
# With no files read, so that every machine gives the same answer.
_TYPES = mimetypes.MimeTypes()
_OFFICE = "application/vnd.openxmlformats-officedocument"
for _ending, _media_types in {
    ".md": ["text/markdown"],
    ".docx": [f"{_OFFICE}.wordprocessingml.document"],
    ".xlsx": [f"{_OFFICE}.spreadsheetml.sheet"],
    ".pptx": [f"{_OFFICE}.presentationml.presentation"],
    ".odt": ["application/vnd.oasis.opendocument.text"],
    ".ods": ["application/vnd.oasis.opendocument.spreadsheet"],
    ".rtf": ["application/rtf", "text/rtf"],
    ".msg": ["application/vnd.ms-outlook"],
    ".tnef": ["application/vnd.ms-tnef", "application/ms-tnef"],
    ".zip": ["application/x-zip-compressed"],
    ".webp": ["image/webp"],
}.items():
    for _media_type in _media_types:
        _TYPES.add_type(_media_type, _ending)


def _extension(media_type: str) -> str:
    """The parser picks a format by it."""
    bare = media_type.partition(";")[0].strip()
    return ".json" if bare.endswith("+json") else _TYPES.guess_extension(bare) or ".txt"


def file_result(
    broker: Broker, unit: Unit, row: Row, action: Action, content: Content, parent: str
) -> None:
    if row.erased_at is not None:
        return
    id_, tool = new_id("doc"), action.tool
    picked = (
        v for k, v in action.decision.arguments.items() if tool.arguments[k].source != "bound"
    )
    name = " ".join([row.tool, *(v if isinstance(v, str) else " ".join(v) for v in picked)])
    add_document(
        unit,
        id_,
        row.account,
        Labels(home=LOOKED_UP + row.task_id, origin="unverified", audience=str(tool.audience)),
        name[:200] + _extension(content.media_type),
        content.body,
        parent,
        record=row.record,
        uploader=action.grant.session.user,
    )
    unit.update(actions, row.id, result_id=id_)
    unit.record(row.account, "document.accepted", id_, origin="unverified", action=row.id)
    taking = partial(recall.take_if_repeated, broker, unit, row, action, id_, content.body)
    unit.before_flush.append(taking)


async def proposed_before(unit: Unit, running: Iterable[Row]) -> dict[str, list[Row]]:
    """The actions of running tasks, by task. Only a lookup makes one draft more than once."""
    looking = [
        task.id
        for task in running
        if any(tool.spec.lookup for tool in thawed(task.frozen_grant).tools.values())
    ]
    found = defaultdict[str, list[Row]](list)
    for row in await pipeline_queries.proposed_so_far(unit, looking):
        found[row.task_id].append(row)
    return found


def made(proposed: Sequence[Row]) -> list[Row]:
    """Of a task's actions, the lookups that were allowed."""
    return [row for row in proposed if row.lookup and row.state != "denied"]


def next_round(proposed: Sequence[Row]) -> int:
    return max((row.round + 1 for row in proposed), default=0)


def _came_to_nothing(proposed: Sequence[Row]) -> Iterator[str]:
    for row in made(proposed):
        if row.result_id is None:
            why = (
                "Its answer was empty." if row.state == "done" else json.loads(row.cause)["detail"]
            )
            yield f"The lookup {row.tool} gave nothing. {why}"


async def resume(broker: Broker, unit: Unit, task: Row) -> None:
    """Ask for facts again, from all that the task was shown and from each new result."""
    grant = thawed(task.frozen_grant)
    exposure = Exposure.model_validate_json(task.exposure)
    search = Search(unit, grant)
    earlier = await search.again(Briefing.model_validate_json(task.briefing).passages)
    notices = [
        *json.loads(task.notices),
        *_came_to_nothing((await proposed_before(unit, [task]))[task.id]),
    ]
    added: list[Row] = []
    for result in await search.results(task.id):
        if any(document.id == result.id for document in exposure.documents):
            continue
        if result.recalled_at is not None:
            notices.append(_WITHHELD)
            continue
        room = min(broker.config.limits.passages, MAX_SHOWN_PASSAGES - len(earlier) - len(added))
        digest = broker.pseudonym(task.account, result.sha256)
        rows = await search.result(task.id, result.id, digest, room + 1)
        added += rows[:room]
        # An error or a warning can quote the result, so its audience must be in the exposure.
        if not rows[:room]:
            notices.append("The result of a lookup held nothing that could be read.")
            continue
        notices += [
            f"{result.name}: {warning}" for warning in excluded_documents.first_warnings(result)
        ]
        if len(rows) > room:
            notices.append(f"{result.name}: only its first {room} passages were read.")
    documents = (*exposure.documents, *expose(unit, task, added))
    exposure = Exposure(documents=documents, thread=exposure.thread)
    unit.update(tasks, task.id, notices=json.dumps(list(dict.fromkeys(notices))))
    unit.record(task.account, "task.resumed", task.id, passages=[[r.id, r.position] for r in added])
    await request_facts(broker, unit, task, grant, exposure, [*earlier, *added], task.traceparent)
