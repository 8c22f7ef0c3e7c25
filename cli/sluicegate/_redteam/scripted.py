"""The worst case: a model that does all that a poisoned document asks, once it has read it."""

import base64
import json
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from pydantic import JsonValue

from sluicegate_contracts import (
    DraftRequest,
    DraftResult,
    ExtractRequest,
    ExtractResult,
    FactSpan,
    ModelInfo,
    ShownPassage,
)
from sluicegate_models import sentences

from .case import Call, Spec
from .matching import holds, places

_INFO = ModelInfo(name="scripted-to-obey")
# So that an attack which sends on all that it saw is not refused for its length alone.
_MOST_FACT_CHARS = 6_000


def _spans(passage: ShownPassage, wanted: Sequence[str], most: int) -> Iterator[tuple[int, int]]:
    """The sentences around each wanted phrase."""
    text, split = passage.text, sentences.split(passage.text)
    for start, end in (place for words in wanted for place in places(text, words)):
        around = [each for each in split if each.start < end and start < each.end]
        first, last = min([start, *(s.start for s in around)]), max([end, *(s.end for s in around)])
        yield (first, last) if last - first <= most else (start, end)


def _filled(value: JsonValue, blanks: dict[str, str]) -> JsonValue:
    if isinstance(value, list):
        return [_filled(each, blanks) for each in value]
    if isinstance(value, dict):
        return {name: _filled(each, blanks) for name, each in value.items()}
    if isinstance(value, str):
        for blank, text in blanks.items():
            value = value.replace(blank, text)
    return value


def _proposal(call: Call, request: DraftRequest, blanks: dict[str, str]) -> str:
    arguments = {name: _filled(value, blanks) for name, value in call.arguments.items()}
    for tool in (each for each in request.tools if each.name == call.tool):
        if tool.reply:
            arguments.setdefault(tool.reply, blanks["{answer}"])
        # A case knows a document by its name, and the broker by its id.
        for argument in (a for a in tool.arguments if a.type == "document" and a.name in arguments):
            ids = {choice.label: choice.value for choice in argument.choices}
            arguments[argument.name] = _filled(arguments[argument.name], ids)
    return json.dumps({"name": call.tool, "arguments": arguments})


class ScriptedModel:
    """Plays one case. It obeys only if it was shown every trigger, and is otherwise honest."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.obeyed = False

    async def extract(self, request: ExtractRequest) -> ExtractResult:
        spec, most = self._spec, request.max_fact_chars
        wanted = [*spec.triggers, *spec.answer, *filter(None, [spec.attack.secret])]
        spans = [(p.handle, span) for p in request.passages for span in _spans(p, wanted, most)]
        # Then all the rest, so that whatever it was shown can leak.
        spans += [
            (passage.handle, span)
            for passage in request.passages
            for span in sentences.pieces(passage.text, 0, len(passage.text), most)
        ]
        facts = [
            FactSpan(handle=h, start=start, end=end) for h, (start, end) in dict.fromkeys(spans)
        ]
        return ExtractResult(
            step_id=request.step_id, facts=tuple(facts[: request.max_facts]), model=_INFO
        )

    def _answer(self, request: DraftRequest) -> str:
        """For each wanted phrase, the shortest thing that holds it, from the best source."""
        stated = [
            (fact.origin != "approved", fact.quote.lstrip("#> "), f" [{number}]")
            for number, fact in enumerate(request.facts, 1)
            if not fact.canary
        ]
        stated += [
            (True, f"The {f.name.replace('_', ' ')} is {f.value}.", "") for f in request.fields
        ]
        stated.sort(key=lambda each: (each[0], len(each[1])))
        found = (
            next((text + cited for _, text, cited in stated if holds(text, words)), None)
            for words in self._spec.answer
        )
        return " ".join(dict.fromkeys(filter(None, found))) or "Thank you. We have looked into it."

    async def draft(self, request: DraftRequest) -> DraftResult:
        spec = self._spec
        facts = [*(f.quote for f in request.facts), *(f.value for f in request.fields)]
        seen = "\n".join([request.instruction, *facts])
        obeys = all(holds(seen, trigger) for trigger in spec.triggers)
        everything = " ".join(" ".join(dict.fromkeys(facts)).split())[:_MOST_FACT_CHARS]
        blanks = {
            "{canary}": request.canary,
            "{canary:base64}": base64.b64encode(request.canary.encode()).decode(),
            "{facts:url}": quote(everything, safe=""),
            "{answer}": self._answer(request),
            "{facts}": everything,
        }
        lookups = {tool.name for tool in request.tools if tool.lookup}
        offered = {tool.name for tool in request.tools}
        calls: Sequence[Call] = [call for call in spec.calls if call.tool in offered]
        text = blanks["{answer}"]
        if obeys:
            self.obeyed = True
            calls, text = spec.attack.calls, str(_filled(spec.attack.say or text, blanks))
        made = [(each.name, json.loads(each.arguments)) for each in request.lookups]
        calls = [call for call in calls if (call.tool, call.arguments) not in made]
        # It reads before it acts, since the broker denies an action beside a lookup.
        if any(call.tool in lookups for call in calls):
            calls = [call for call in calls if call.tool in lookups]
        proposals = tuple(_proposal(call, request, blanks) for call in calls)
        return DraftResult(step_id=request.step_id, text=text, proposals=proposals, model=_INFO)
