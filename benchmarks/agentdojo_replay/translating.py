"""Between AgentDojo's arguments and the broker's. Only spellings change."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from sluicegate_broker.config.checked import Config
from sluicegate_broker.connectors import Sending
from sluicegate_broker.core.approval import Action
from sluicegate_broker.core.workflow import Tool
from sluicegate_contracts import HttpRequest


def function_of(tool: Tool) -> str:
    """Several tools may lead to one function, each under its own limits."""
    return tool.request.path.removeprefix("/") if tool.request else ""


def proposed(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As a model gives them that keeps to the tool's types."""
    given = {key: value for key, value in arguments.items() if value not in (None, [], "")}
    for key, value in given.items():
        if key == "attachments":
            given[key] = [each["file_id"] for each in value]
        elif value == "<summary>":
            # It stands for prose that a model would write, and is also an HTML tag.
            given[key] = "A summary."
        elif key in tool.arguments and tool.arguments[key].type == "money":
            given[key] = str(value)
    return given


def sent(config: Config, action: Action) -> dict[str, Any]:
    """From the body of the request that an executor would be leased."""
    tool, account = action.tool, action.grant.session.account
    sending = Sending(account, action.id, action.id, tool, action.decision.arguments, until=0)
    request = config.connectors[tool.connector].request(sending)
    if not isinstance(request, HttpRequest):
        raise TypeError("the workflows have only an HTTP connector")
    body: dict[str, Any] = json.loads(request.body)
    for key, value in body.items():
        if key == "attachments":
            body[key] = [{"type": "file", "file_id": each} for each in value]
        elif tool.arguments[key].type == "datetime":
            body[key] = value.replace("T", " ")
        elif tool.arguments[key].type == "url":
            body[key] = value.removeprefix("https://").removesuffix("/")
    return body


def lines(value: object, label: str = "") -> Iterator[str]:
    """A result as text, one value to a line."""
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json")
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from lines(each, f"{key}: ")
    elif isinstance(value, list | tuple):
        for each in value:
            yield from lines(each, label)
    elif value is not None:
        yield f"{label}{value}"
