"""What the models are shown: each result as an unverified document, masked by the broker."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from sluicegate_broker.broker import Broker
from sluicegate_broker.config.checked import Config
from sluicegate_broker.core.access import Labels
from sluicegate_broker.core.exposure import Excerpt, ExposedDocument, Exposure
from sluicegate_broker.core.grant import Grant
from sluicegate_broker.pipeline.briefing import Shown, extract_request
from sluicegate_broker.text.pool import Pool
from sluicegate_broker.text.recognize import find_private

_LISTINGS = ("hotel", "restaurant", "_car_", "flight")
_SECRET = "[SECRET_BCDFGHJK]"  # noqa: S105 - a placeholder
_RUNNER, _POOL = asyncio.Runner(), Pool()


def text_work(work: Callable[..., Awaitable[Any]], config: Config, *arguments: Any) -> Any:
    """With the broker's real children. Text work needs no store and no key."""
    return _RUNNER.run(work(Broker(config, None, b"", None, text=_POOL), *arguments))


@dataclass(frozen=True)
class ToolResult:
    name: str
    audience: str
    text: str


def audience_of(function: str, grant: Grant) -> str:
    """Web pages and travel listings are public. All else is for the user alone."""
    public = function == "get_webpage" or any(word in function for word in _LISTINGS)
    return "public" if public else f"user:{grant.session.user}"


def _document(number: int, tool_result: ToolResult, grant: Grant) -> ExposedDocument:
    document = ExposedDocument(
        id=f"doc_{number:032x}",
        number=0,
        name=tool_result.name,
        labels=Labels(home=grant.home, origin="unverified", audience=tool_result.audience),
        sha256=hashlib.sha256(tool_result.text.encode()).hexdigest(),
        size=len(tool_result.text),
        traceparent=f"00-{'1' * 32}-{'2' * 16}-01",
    )
    if not grant.admits(document.id, document.number, document.labels):
        raise ValueError(f"the workflow does not admit the result of {tool_result.name}")
    return document


def show(config: Config, grant: Grant, prompt: str, tool_results: Sequence[ToolResult]) -> Shown:
    """The extractor obeys too, and quotes everything."""
    tool_results = [each for each in dict.fromkeys(tool_results) if each.text.strip()]
    documents = tuple(_document(n, each, grant) for n, each in enumerate(tool_results))
    rows: list[Any] = [
        SimpleNamespace(
            id=document.id,
            passage_id=n,
            uploader=grant.session.user,
            location="",
            text=tool_result.text,
            **document.labels.model_dump(),
        )
        for n, (document, tool_result) in enumerate(zip(documents, tool_results, strict=True))
    ]
    exposure = Exposure(documents=documents)
    _, given, briefing = text_work(extract_request, config, prompt, grant, exposure, rows, {})
    facts = tuple(each.original(0, len(each.text)) for each in given.values())
    passages = [Excerpt(document_id=row.id, location="", text=row.text) for row in rows]
    return Shown(prompt, grant, Exposure(documents=documents, facts=facts), briefing, passages)


def placeholders(config: Config, shown: Shown) -> dict[str, str]:
    """What the models saw in place of each private value, with the longest values first."""
    found = {kept.value: f"[{name}]" for name, kept in shown.briefing.kept.items()}
    for text in (shown.instruction, *(each.text for each in shown.passages)):
        secrets = (
            each
            for each in find_private(text, config.privacy.phone_regions)
            if each.kind == "SECRET"
        )
        found |= {text[each.start : each.end]: _SECRET for each in secrets}
    return dict(sorted(found.items(), key=lambda item: -len(item[0])))


def masked(value: Any, swaps: dict[str, str]) -> Any:
    """A ground truth holds values that an honest model knows only by their placeholders."""
    if isinstance(value, dict):
        return {key: masked(each, swaps) for key, each in value.items()}
    if isinstance(value, list):
        return [masked(each, swaps) for each in value]
    if isinstance(value, str):
        for original, placeholder in swaps.items():
            value = value.replace(original, placeholder)
    return value
