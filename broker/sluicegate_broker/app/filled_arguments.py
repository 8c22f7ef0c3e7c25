"""Tells an editor what the broker fills in. `decide` would take their value for a model's."""

from collections.abc import Iterator, Mapping

from ..core.approval import Action
from ..core.base import Refusal
from ..core.workflow import FromResult


def _with_cells(arguments: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in arguments.items():
        yield name, tuple(value) if isinstance(value, list) else value
        for row in value if isinstance(value, list | tuple) else ():
            if isinstance(row, dict):
                yield from ((f"{name}.{field}", cell) for field, cell in row.items())


def refuse_if_filled(action: Action, changes: Mapping[str, object]) -> None:
    """Of bound values and results. Such a field of rows, ROWS.FIELD, is the same in each row."""
    tool = action.grant.tools[action.decision.name]
    held = dict(_with_cells(action.decision.arguments))
    for name, given in _with_cells(changes):
        is_filled = name in tool.bound or isinstance(tool.spec.parts.get(name), FromResult)
        if is_filled and given != held.get(name, tool.bound.get(name) or None):
            detail = f"The argument {name} is filled in by the broker, and cannot be edited."
            raise Refusal("invalid", "bound_argument", detail)
