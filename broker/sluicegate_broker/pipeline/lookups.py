"""Brings a lookup's result into its task: as an unverified document, and through the extractor."""

import json
import mimetypes
from collections.abc import Iterator, Sequence
from functools import partial

from sluicegate_contracts import Content
from sluicegate_contracts._messages import MAX_SHOWN_PASSAGES

from ..broker import Broker
from ..core.access import LOOKED_UP, Labels
from ..core.approval import Action
from ..core.exposure import Exposure
from ..core.grant import thawed
from ..core.recipients import each_of
from ..store import pipeline_queries
from ..store.intake import add_document
from ..store.search import Search
from ..store.tables import actions
from ..store.unit import Row, Unit, new_id
from . import excluded_documents, recall
from .admission import Admission, documents_of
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
    name = " ".join([row.tool, *(each for v in picked for each in each_of(v))])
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


async def proposed_before(unit: Unit, task: Row) -> list[Row]:
    """The actions of a running task. Only a lookup makes one draft more than once."""
    if not any(tool.spec.lookup for tool in thawed(task.frozen_grant).tools.values()):
        return []
    return list(await pipeline_queries.proposed_so_far(unit, [task.id]))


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


async def with_results(broker: Broker, unit: Unit, task: Row) -> Admission:
    """All that the task was shown, and each new result, for the extractor to read again."""
    grant = thawed(task.frozen_grant)
    exposure = Exposure.model_validate_json(task.exposure)
    search = Search(unit, grant)
    earlier = await search.again(Briefing.model_validate_json(task.briefing).passages)
    remarks = [
        *json.loads(task.notices),
        *_came_to_nothing(await proposed_before(unit, task)),
    ]
    added: list[Row] = []
    results = await search.results(task.id)
    for result in results:
        if any(document.id == result.id for document in exposure.documents):
            continue
        if result.recalled_at is not None:
            remarks.append(_WITHHELD)
            continue
        room = min(broker.config.limits.passages, MAX_SHOWN_PASSAGES - len(earlier) - len(added))
        digest = broker.pseudonym(task.account, result.sha256)
        rows = await search.result(task.id, result.id, digest, room + 1)
        added += rows[:room]
        # An error or a warning can quote the result, so its audience must be in the exposure.
        if not rows[:room]:
            remarks.append("The result of a lookup held nothing that could be read.")
            continue
        remarks += [
            f"{result.name}: {warning}" for warning in excluded_documents.first_warnings(result)
        ]
        if len(rows) > room:
            remarks.append(f"{result.name}: only its first {room} passages were read.")
    new = documents_of(added)
    return Admission(
        exposure.model_copy(update={"documents": (*exposure.documents, *new), "facts": ()}),
        [*earlier, *added],
        new,
        [*earlier, *results],
        {"notices": json.dumps(list(dict.fromkeys(remarks)))},
        "task.resumed",
        {"passages": [[row.id, row.position] for row in added]},
    )
