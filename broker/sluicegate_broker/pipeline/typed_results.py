"""Reads the single values that an executor reports from an endpoint's answer."""

import re
from collections.abc import Mapping
from contextlib import suppress

from sluicegate_contracts import Outcome

from ..core.access import CUSTOMER_READS
from ..core.base import quoted
from ..core.values import checked
from ..core.workflow import Tool

# A database column's own decimals, as in 12.500000.
_PADDING = re.compile(r"(?<=\.[0-9]{4})0+$")


def reported(outcome: Outcome) -> dict[str, str]:
    """By path."""
    return {each.path: each.text for each in outcome.values}


def typed(tool: Tool, texts: Mapping[str, str]) -> dict[str, str]:
    """By name, the tool's results. One that is missing, empty or not of its type is left out."""
    values = {}
    for name, field in tool.result.items():
        text = texts.get(field.path, "")
        with suppress(ValueError):
            values[name] = checked(
                field.type, _PADDING.sub("", text) if field.type == "money" else text
            )
    return {name: value for name, value in values.items() if value.strip()}


def why_not_done(tool: Tool, outcome: Outcome) -> str | None:
    """What a successful answer holds, if that fails the tool's `done_when`. No value fails it."""
    if tool.request is None or (wanted := tool.request.done_when) is None:
        return None
    if (found := reported(outcome).get(wanted.path)) in wanted.values:
        return None
    # The sentence goes to all who may open the task, and the answer only to its audience.
    may_quote = tool.result_audience in {*CUSTOMER_READS, "staff"}
    what = "no value" if found is None else quoted(found) if may_quote else "another value"
    return (
        f"The endpoint answered with {what} at `{wanted.path}`, "
        f"where {' or '.join(map(quoted, wanted.values))} means done."
    )
