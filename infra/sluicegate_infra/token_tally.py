"""Adds up the tokens of a step's model calls, so that its answer has them however it ends."""

from contextvars import ContextVar
from typing import TypeVar

from sluicegate_contracts import TokenCount
from sluicegate_contracts._messages import MAX_STEP_TOKENS, Answer, ModelAnswer

A = TypeVar("A", bound=Answer)
Tally = list[TokenCount]
_TALLY: ContextVar[Tally] = ContextVar("tally")
_BYTES_A_TOKEN = 4


def begin(tally: Tally) -> None:
    """For the running asyncio task, and those that it starts."""
    _TALLY.set(tally)


def guess(*texts: str) -> int:
    """For a call that its server did not count."""
    return -(-sum(len(text.encode(errors="replace")) for text in texts) // _BYTES_A_TOKEN)


def add(model: str, read: int, written: int, estimated: bool) -> None:
    read, written = min(read, MAX_STEP_TOKENS), min(written, MAX_STEP_TOKENS)
    _TALLY.get([]).append(TokenCount(model=model, input=read, output=written, estimated=estimated))


def with_tokens(answer: A, tally: Tally) -> A:
    """A step's calls all go to one model."""
    if not (tally and isinstance(answer, ModelAnswer)):
        return answer
    total = TokenCount(
        model=tally[0].model,
        input=min(sum(each.input for each in tally), MAX_STEP_TOKENS),
        output=min(sum(each.output for each in tally), MAX_STEP_TOKENS),
        estimated=any(each.estimated for each in tally),
    )
    return answer.model_copy(update={"tokens": total})
