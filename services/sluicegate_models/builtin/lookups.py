"""Picks the lookups that an instruction calls for, and says which were made."""

import json
from collections.abc import Iterator
from itertools import islice, product

from sluicegate_contracts import DraftRequest, MadeLookup, OfferedTool

from .menu import named, picks, to_fill, uses_noun
from .orders import Orders
from .reply import as_json

Arguments = dict[str, object]


def proposals(request: DraftRequest, told: Orders) -> list[str]:
    made = [(each.name, _arguments(each)) for each in request.lookups]
    new = (
        as_json({"name": tool.name, "arguments": arguments})
        for tool in request.tools
        if tool.lookup
        for arguments in _calls(tool, request.instruction, told.refused)
        if (tool.name, arguments) not in made
    )
    return list(islice(new, request.max_proposals))


def _calls(tool: OfferedTool, instruction: str, refused: str) -> Iterator[Arguments]:
    required = to_fill(tool)
    wanted = [each for each in tool.arguments if each in required or named(each, instruction)]
    if not wanted and (not uses_noun(instruction, tool.name) or uses_noun(refused, tool.name)):
        return
    for values in product(*(picks(each, instruction, refused) for each in wanted)):
        yield {a.name: [v] if a.many else v for a, v in zip(wanted, values, strict=True)}


def _arguments(made: MadeLookup) -> Arguments:
    try:
        arguments = json.loads(made.arguments)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def account(request: DraftRequest) -> Iterator[str]:
    """What was read is always said, since it may not be what the instruction named."""
    tools = {tool.name: tool for tool in request.tools}
    for made in request.lookups:
        if made.continued:
            yield f"Done: {made.name}."
            continue
        line = ", ".join([made.name, *(f"{k} {_words(v)}" for k, v in _arguments(made).items())])
        offered = to_fill(tools[made.name]) if made.name in tools else []
        if any(len(a.choices) == 1 and not named(a, request.instruction) for a in offered):
            line += ", the only one allowed"
        yield f"Looked up: {line}." + ("" if made.source else " It gave nothing to read.")


def hints(request: DraftRequest) -> Iterator[str]:
    """What the instruction would have to name for a lookup to be made."""
    for tool in request.tools:
        for each in to_fill(tool) if tool.lookup else ():
            if len(each.choices) > 1 and not named(each, request.instruction):
                values = ", ".join(choice.value for choice in each.choices)
                yield f"To use {tool.name}, name its {each.name}: {values}."


def _words(value: object) -> str:
    return " and ".join(map(str, value)) if isinstance(value, list) else str(value)
