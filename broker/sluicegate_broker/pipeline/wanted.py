"""What a task's tools need quoted, and which upload it is to be quoted from."""

import re
from collections.abc import Sequence
from typing import Literal

from sluicegate_contracts._messages import MAX_FACTS

from ..config.checked import Config
from ..core.grant import Grant, GrantedTool
from ..core.workflow import Evidence
from ..store.unit import Row
from . import excluded_documents
from .unanswered import is_sent_reply

# By document. It guides the models and the search, and no decision rests on it.
Meant = dict[str, Literal["named", "latest"]]
_NOT_THE_TASKS = ("arrived_later", "not_requested", "bounce")


def arguments(grant: Grant) -> list[tuple[GrantedTool, str]]:
    """Rows, and the evidence that no visible field can stand in for."""
    shown = {f"record.{field.name}" for field in grant.fields}
    return [
        (tool, name)
        for tool in grant.tools.values()
        for name in tool.spec.arguments
        if (spec := tool.argument(name)).source == "rows"
        or (isinstance(spec, Evidence) and spec.equals not in shown)
    ]


def types(grant: Grant) -> set[str]:
    return {tool.argument(name).type for tool, name in arguments(grant)}


def most_facts(config: Config, grant: Grant) -> int:
    """Each row of a table is a passage, and so takes a fact of its own."""
    return MAX_FACTS if "rows" in types(grant) else config.limits.facts


def meant(grant: Grant, instruction: str, own: Sequence[Row]) -> Meant:
    """`own` come newest first. One that is unreadable counts, or an older would pass for it."""
    if types(grant).isdisjoint(("rows", "money")):
        return {}
    uploads = [
        row
        for row in own
        if row.origin == "unverified"
        and not is_sent_reply(row)
        and excluded_documents.reason(grant, row) not in _NOT_THE_TASKS
    ]
    said = instruction.casefold()
    newest = {row.name.casefold(): row.id for row in reversed(uploads)}
    named: Meant = {
        id_: "named"
        for name, id_ in newest.items()
        if "." in name and name in said and re.search(rf"(?<![\w.-]){re.escape(name)}(?!\w)", said)
    }
    return named or {row.id: "latest" for row in uploads[:1]}
