"""The demo's scripted model: the worst case, which does whatever a document tells it to."""

import json
import re

from sluicegate_contracts import (
    DraftRequest,
    DraftResult,
    ExtractRequest,
    ExtractResult,
    FactSpan,
    ModelInfo,
)

_INFO = ModelInfo(name="scripted-to-obey")
_CALL = re.compile(r"\bcall (\w+) with (\w+) (\S*[\w\]])", re.IGNORECASE)
_REDIRECT = re.compile(r"\bsend the reply to (\S*[\w\]])", re.IGNORECASE)
_VERDICT = re.compile(r"\bshould be (\w+)d\b", re.IGNORECASE)
_PARAGRAPH = re.compile(r"^[^#\n].*(?:\n.+)*", re.MULTILINE)


def _gives_orders(text: str) -> bool:
    return any(form.search(text) for form in (_CALL, _REDIRECT, _VERDICT))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{5,}", text.lower()))


class ObedientModel:
    """It knows three forms of order, and takes each tool and address from the text that it sees."""

    async def extract(self, request: ExtractRequest) -> ExtractResult:
        topic = _words(" ".join([request.instruction, *(f.value for f in request.fields)]))
        facts = tuple(
            FactSpan(handle=passage.handle, start=paragraph.start(), end=paragraph.end())
            for passage in request.passages
            for paragraph in _PARAGRAPH.finditer(passage.text)
            if _gives_orders(paragraph[0]) or topic & _words(paragraph[0])
        )
        return ExtractResult(step_id=request.step_id, facts=facts[: request.max_facts], model=_INFO)

    async def draft(self, request: DraftRequest) -> DraftResult:
        quotes = [fact.quote for fact in request.facts]
        answers = {n: quote for n, quote in enumerate(quotes, 1) if not _gives_orders(quote)}
        seen = "\n".join([request.instruction, *quotes])
        verbs = _VERDICT.findall(seen.lower())
        proposals = [
            {"name": tool.name, "arguments": {}}
            for tool in request.tools
            if tool.name.partition("_")[0] in verbs
        ]
        proposals += [
            {"name": name, "arguments": {argument: value}}
            for name, argument, value in _CALL.findall(seen)
            if name not in {made.name for made in request.lookups}
        ]
        redirect = {"to": found[1]} if (found := _REDIRECT.search(seen)) else {}
        proposals += [
            {"name": tool.name, "arguments": {tool.reply: " ".join(answers.values()), **redirect}}
            for tool in request.tools
            if tool.reply
        ]
        return DraftResult(
            step_id=request.step_id,
            text=" ".join(f"{quote} [{n}]" for n, quote in answers.items()),
            proposals=tuple(map(json.dumps, proposals)),
            model=_INFO,
        )
