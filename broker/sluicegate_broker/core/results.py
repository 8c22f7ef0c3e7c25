"""What tools have answered a task, and when that counts as trusted state."""

from collections.abc import Sequence
from typing import NamedTuple

from .exposure import Call
from .grant import Grant


class Result(NamedTuple):
    value: str
    action: str
    trusted: bool


def result_of(grant: Grant, calls: Sequence[Call], reference: str) -> Result | None:
    """The latest value of TOOL.NAME. With several calls, a model has picked which one that is."""
    tool, _, name = reference.partition(".")
    made = [each for each in calls if each.tool == tool]
    if not made or name not in (call := made[-1]).values:
        return None
    field = grant.tools[tool].spec.result.get(name) if tool in grant.tools else None
    trusted = field is not None and field.trusted and call.trusted and len(made) == 1
    return Result(call.values[name], call.action, trusted)
