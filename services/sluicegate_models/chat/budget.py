"""Fits evidence to the model's context here, since some servers cut it without a word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sluicegate_contracts import DraftRequest, ExtractRequest, FactSpan, ShownPassage

from ..sentences import is_record, pieces
from ..settings import Endpoint, Spotlighting
from . import failures, prompts, quotes, schemas
from .prompts import Channels, Prompt

MOST_CALLS = 8

# About a syllable, or else a byte. That counts 1.26 to 2.01 times as many tokens as SmolLM2's
# tokenizer does in XQuAD's paragraphs, but only 0.85 times as many in random letters.
_TOKEN = re.compile(rb" ?[A-Za-z]?[aeiou][a-z]{0,3}| ?[A-Za-z]|.", re.DOTALL)
_WORD = re.compile(r"[^\W_]{1,12}")
# For the turns round the three channels, and the server's template.
_FRAME = 100
_LEAST_ROOM = 200
_SHORTEST_QUESTION = 20
_COSTLIEST_MARKER = "0" * 16


@dataclass(frozen=True)
class Batches:
    """The passages of each call, and how many passages are not wholly in any."""

    calls: list[list[ShownPassage]]
    left_out: int = 0


def estimate(text: str) -> int:
    """A count of tokens that errs on the high side, since the model's tokenizer is not known."""
    return _TOKEN.subn(b"", text.encode())[1]


def batches(
    endpoint: Endpoint,
    request: ExtractRequest,
    passages: list[ShownPassage],
    most: int,
    asked: Sequence[FactSpan],
) -> Batches:
    """Spread the passages over as few calls as hold them.

    If the customer's message is among them, each call has it, or else what fits of `asked`.
    """
    mode = endpoint.spotlighting
    whole = prompts.for_extract(request, passages, most, mode)
    if _fits(endpoint, whole):
        return Batches([passages])
    # The rules depend on the passages, so no call has more of them than the whole.
    room = _room(endpoint, replace(whole, evidence=whole.evidence | {"passages": []}))

    cost = partial(_cost, mode)

    def parts(passage: ShownPassage) -> Iterator[ShownPassage]:
        if cost(passage) <= room:
            yield passage
            return
        text = passage.text
        for start, end in pieces(text, 0, len(text), 2 * len(text) // 3):
            yield from parts(passage.model_copy(update={"text": text[start:end]}))

    shared = [each for each in passages if each.from_customer]
    spread = [each for each in passages if not each.from_customer]
    if sum(map(cost, shared)) > room // 3:
        if not prompts.is_informed(passages):
            spread = shared + spread
        shared = _excerpts(request, asked, mode, room // 3)
    room -= sum(map(cost, shared))
    calls, spent, left_out = [[*shared]], 0, 0
    for passage in spread:
        placed = ""
        for part in parts(passage):
            if spent + (needed := cost(part)) > room:
                if len(calls) == MOST_CALLS:
                    break
                calls.append([*shared])
                spent = 0
            calls[-1].append(part)
            spent += needed
            placed += part.text
        left_out += "".join(placed.split()) != "".join(passage.text.split())
    return Batches([call for call in calls if call], left_out)


def _cost(mode: Spotlighting, passage: ShownPassage) -> int:
    return estimate(prompts.as_json(prompts.passage(passage, mode))) + 2


def _excerpts(
    request: ExtractRequest, asked: Sequence[FactSpan], mode: Spotlighting, room: int
) -> list[ShownPassage]:
    """As many of the customer's sentences as fit, as one passage for each that they stand in."""

    def shown(spans: Sequence[FactSpan]) -> list[ShownPassage]:
        runs = sorted(quotes.joined(request, spans), key=lambda run: run.start)
        return [
            each.model_copy(update={"text": " ".join(texts)})
            for each in request.passages
            if (texts := [each.text[r.start : r.end] for r in runs if r.handle == each.handle])
        ]

    def fits(spans: Sequence[FactSpan]) -> bool:
        return sum(_cost(mode, each) for each in shown(spans)) <= room

    kept: list[FactSpan] = []
    for span in asked:
        # The end of a long question is better than none of it.
        while not kept and not fits([span]) and span.end - span.start > _SHORTEST_QUESTION:
            span = span.model_copy(update={"start": span.start + (span.end - span.start) // 4})
        if not kept or fits([*kept, span]):
            kept.append(span)
    return shown(kept)


def fact_numbers(endpoint: Endpoint, request: DraftRequest) -> list[int]:
    """The facts that fit one call. They come best first, and approved ones go before the rest.

    Beside a customer's message, the blind call's facts get a third of the room and never more. So
    which of them are shown does not depend on the other facts, and those others have a place.
    """
    mode, facts = endpoint.spotlighting, dict(enumerate(request.facts, 1))
    has_message = any(each.picked for each in request.facts)
    if not has_message and _fits(endpoint, prompts.for_draft(request, list(facts), mode)):
        return list(facts)
    room = _room(endpoint, prompts.for_draft(request, (), mode))
    third, kept, rules = room // 3, set[int](), set[str]()

    def take(numbers: Sequence[int], share: int) -> None:
        nonlocal room
        for n in (n for n in numbers if n not in kept):
            new_rules = set(prompts.rules_for(facts[n])) - rules
            shown = prompts.as_json(prompts.fact(n, facts[n], mode))
            needed = estimate("\n".join([shown, *new_rules])) + 2
            if needed <= min(share, room):
                kept.add(n)
                rules.update(new_rules)
                share, room = share - needed, room - needed

    blind = [n for n, each in facts.items() if each.picked in ("blind", "both")]
    informed = [n for n, each in facts.items() if each.picked in ("informed", "both")]
    asked = [n for n in informed if facts[n].from_customer]
    others = [n for n, each in facts.items() if not each.picked]
    if any(each.source == "rows" for tool in request.tools for each in tool.arguments):
        # An invoice's total comes after its rows, and matters more.
        others.sort(key=lambda n: (not facts[n].upload, is_record(facts[n].quote)))
    take(blind, third)
    take(asked, third)
    take(asked[:1], room)
    take([n for n in informed if n not in asked], room)
    take(asked, room)
    take(sorted(others, key=lambda n: facts[n].origin != "approved"), room)
    return sorted(kept)


def was_cut(channels: Channels, taken: int) -> bool:
    """Whether the server's token count shows a context smaller than the one that is set."""
    # Every word takes a token or more. Servers that do not count report 0 or a placeholder.
    return 100 <= taken < _WORD.subn("", _text(channels))[1]


def _text(channels: Channels) -> str:
    return "\n".join((channels.policy, channels.evidence, channels.instruction))


def _at_most(prompt: Prompt) -> str:
    text = _text(prompt.channels(_COSTLIEST_MARKER))
    return "\n".join((text, *schemas.descriptions(prompt.shape.schema)))


def _for_the_prompt(endpoint: Endpoint) -> int:
    return endpoint.context - endpoint.answer_tokens - _FRAME


def _fits(endpoint: Endpoint, prompt: Prompt) -> bool:
    text, allowed = _at_most(prompt), _for_the_prompt(endpoint)
    # No token is shorter than a byte, so most prompts need no count.
    return len(text.encode()) <= allowed or estimate(text) <= allowed


def _room(endpoint: Endpoint, bare: Prompt) -> int:
    """The tokens that a prompt with no passages or facts leaves for them."""
    fixed, allowed = estimate(_at_most(bare)), _for_the_prompt(endpoint)
    if allowed - fixed < _LEAST_ROOM:
        raise failures.no_room(endpoint, fixed, allowed)
    return allowed - fixed
