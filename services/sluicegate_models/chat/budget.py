"""Fits evidence to the model's context here, since some servers cut it without a word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sluicegate_contracts import DraftRequest, ExtractRequest, ShownPassage

from ..sentences import pieces
from ..settings import Endpoint
from . import failures, prompts, schemas
from .prompts import Channels, Prompt

MOST_CALLS = 8

# About a syllable, or else a byte. That counts 1.26 to 2.01 times as many tokens as SmolLM2's
# tokenizer does in XQuAD's paragraphs, but only 0.85 times as many in random letters.
_TOKEN = re.compile(rb" ?[A-Za-z]?[aeiou][a-z]{0,3}| ?[A-Za-z]|.", re.DOTALL)
_WORD = re.compile(r"[^\W_]{1,12}")
# For the turns round the three channels, and the server's template.
_FRAME = 100
_LEAST_ROOM = 200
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
    endpoint: Endpoint, request: ExtractRequest, passages: list[ShownPassage], most: int
) -> Batches:
    """Spread the passages over as few calls as hold them, the customer's message first."""
    mode = endpoint.spotlighting
    whole = prompts.for_extract(request, passages, most, mode)
    if _fits(endpoint, whole):
        return Batches([passages])
    # The rules depend on the passages, so no call has more of them than the whole.
    room = _room(endpoint, replace(whole, evidence=whole.evidence | {"passages": []}))

    def cost(passage: ShownPassage) -> int:
        return estimate(prompts.as_json(prompts.passage(passage, mode))) + 2

    def parts(passage: ShownPassage) -> Iterator[ShownPassage]:
        if cost(passage) <= room:
            yield passage
            return
        text = passage.text
        for start, end in pieces(text, 0, len(text), 2 * len(text) // 3):
            yield from parts(passage.model_copy(update={"text": text[start:end]}))

    # Every call needs the question, unless it would leave little room for an answer.
    message = [each for each in passages if each.from_customer]
    shared = message if sum(map(cost, message)) <= room // 3 else []
    room -= sum(map(cost, shared))
    calls, spent, left_out = [[*shared]], 0, 0
    for passage in sorted(passages, key=lambda each: not each.from_customer)[len(shared) :]:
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


def fact_numbers(endpoint: Endpoint, request: DraftRequest) -> list[int]:
    """The facts that fit one call. They come best first, and approved ones go before the rest."""
    mode, numbers = endpoint.spotlighting, list(range(1, len(request.facts) + 1))
    if _fits(endpoint, prompts.for_draft(request, numbers, mode)):
        return numbers
    room = _room(endpoint, prompts.for_draft(request, (), mode))
    kept = []
    for n in sorted(numbers, key=lambda n: request.facts[n - 1].origin != "approved"):
        needed = estimate(prompts.as_json(prompts.fact(n, request.facts[n - 1], mode))) + 2
        if needed <= room:
            kept.append(n)
            room -= needed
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
