"""The JSON schemas of the answers. A server may ignore them, so each answer is checked again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sluicegate_contracts import OfferedArgument, OfferedTool

Json = dict[str, Any]

_TEXT: Json = {"type": "string"}
# Left open, a small model fills it with the passage's text.
_HANDLE: Json = {"type": "string", "pattern": "^[a-z][0-9]{1,7}$"}
_JSON_TYPES = ("integer", "boolean")
_LOOKUP = "A lookup. Propose it once, before any action."
# No pattern: a server would meet it by cutting "1,234.50" to "1".
_MONEY = "A plain decimal, such as 1234.50."
_FORMS = {"date": "Such as 2030-01-31.", "datetime": "Such as 2030-01-31T09:30."}
_EQUALS = "From the field {field}, or from a fact."


@dataclass(frozen=True)
class Shape:
    """`strict` says that no property is optional, which OpenAI's strict mode insists on."""

    name: str
    schema: Json
    strict: bool = True


def of_facts(most: int) -> Shape:
    # No maxLength on the quote: servers meet it by cutting "45 days" to "4".
    fact = _object({"passage": _HANDLE, "quote": _TEXT})
    return Shape("facts", _object({"facts": {"type": "array", "items": fact, "maxItems": most}}))


def of_draft(tools: Sequence[OfferedTool], most: int) -> Shape:
    calls = [_call(tool) for tool in tools]
    if not calls:
        return Shape("draft", _object({"text": _TEXT}))
    call = {"anyOf": calls} if calls[1:] else calls[0]
    # With no bound, a small model repeats one proposal until it is cut off.
    proposals = {"type": "array", "items": call, "maxItems": most}
    arguments = [each["properties"]["arguments"] for each in calls]
    strict = all(len(each["required"]) == len(each["properties"]) for each in arguments)
    return Shape("draft", _object({"text": _TEXT, "proposals": proposals}), strict)


def descriptions(schema: Json | list[Any]) -> list[str]:
    """The prose in a schema, which some servers put into the prompt."""
    own = schema.get("description") if isinstance(schema, dict) else None
    found = [own] if isinstance(own, str) else []
    for each in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(each, (dict, list)):
            found += descriptions(each)
    return found


def _object(properties: Json, required: list[str] | None = None) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties) if required is None else required,
        "additionalProperties": False,
    }


def _call(tool: OfferedTool) -> Json:
    open_to_model = [
        argument
        for argument in tool.arguments
        if argument.source != "bound" and (argument.source != "choice" or argument.choices)
    ]
    arguments = _object(
        {argument.name: _value(argument) for argument in open_to_model},
        # An optional list can be given empty, which keeps the schema fit for strict mode.
        [argument.name for argument in open_to_model if argument.required or argument.many],
    )
    call = _object({"name": {"type": "string", "enum": [tool.name]}, "arguments": arguments})
    return call | {"description": _LOOKUP} if tool.lookup else call


def _value(argument: OfferedArgument) -> Json:
    one: Json = {"type": argument.type} if argument.type in _JSON_TYPES else _TEXT
    if argument.source == "choice":
        one = {"type": "string", "enum": [choice.value for choice in argument.choices]}
    hints = [_MONEY] if argument.type == "money" else []
    if argument.type in _FORMS:
        hints.append(_FORMS[argument.type])
    if argument.equals:
        hints.append(_EQUALS.format(field=argument.equals))
    if hints:
        one = one | {"description": " ".join(hints)}
    return {"type": "array", "items": one} if argument.many else one
