"""What a tool's name and choices say about it. The engine knows no tool in particular."""

import re

from sluicegate_contracts import DraftRequest, OfferedArgument, OfferedTool

from ..words import terms


def verb(tool: OfferedTool) -> str:
    return re.split(r"[_-]", tool.name)[0]


def uses_noun(text: str, name: str) -> bool:
    """Whether the text has the last word of a tool's or field's name, in any form."""
    return not set(terms(name)[-1:]).isdisjoint(terms(text))


def to_fill(tool: OfferedTool) -> list[OfferedArgument]:
    return [each for each in tool.arguments if each.required and each.source != "bound"]


def steps(tool: OfferedTool, request: DraftRequest) -> list[OfferedTool]:
    """The tool, and all that it needs, however indirectly."""
    found = [tool]
    for step in found:
        found += [each for each in request.tools if each.name in step.needs and each not in found]
    return found


def first_steps(tool: OfferedTool, request: DraftRequest) -> list[OfferedTool]:
    """The calls that the tool still needs, and that can be made now. Lookups go before the rest."""
    made = {each.name for each in request.lookups}
    ready = [e for e in steps(tool, request)[1:] if e.name not in made and made >= set(e.needs)]
    return [each for each in ready if each.lookup] or ready[:1]


def named(argument: OfferedArgument, text: str) -> list[str]:
    """The choices that stand in the text as whole words: "faq" is not in "faq-old"."""
    return [
        each.value
        for each in argument.choices
        if each.value
        and each.value.casefold() in text.casefold()
        and re.search(rf"(?i)(?<!\w)(?<!\w[./-]){re.escape(each.value)}(?![./-]?\w)", text)
    ]


def picks(argument: OfferedArgument, instruction: str, refused: str) -> list[str]:
    """The choices that the instruction names, or else the only one."""
    only = [each.value for each in argument.choices] if len(argument.choices) == 1 else []
    unwanted = named(argument, refused)
    return [each for each in named(argument, instruction) or only if each not in unwanted]
