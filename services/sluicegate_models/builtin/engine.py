"""The default engine as a Model."""

import asyncio
import os
import textwrap
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from sluicegate_contracts import (
    DraftRequest,
    DraftResult,
    ExtractRequest,
    ExtractResult,
    FactSpan,
    ModelInfo,
)
from sluicegate_contracts._messages import MAX_LIKELIEST

from .. import spans
from .amounts import amount_lines, is_a_case, orders_a_deed
from .candidates import may_answer
from .drafting import compose
from .invoice_sums import Unsure
from .invoices import invoice_facts, takes_an_invoice
from .questions import inquiry, latest_message
from .reading import from_the_top, wants_it_whole

_PROVIDER = "sluicegate"
_FUSED, _LEXICAL, _COMPOSER = "builtin-bm25-minilm", "builtin-bm25", "builtin-quotes"
_WITH_MPNET = "builtin-minilm-mpnet"
# When there was nothing to rank, and so neither ranking was used.
_IDLE = "builtin"
_NO_ENCODER = (
    "The MiniLM model could not be fetched, so sentences were ranked by BM25 alone, which misses "
    "answers that share no words with the question."
)
_NO_MPNET = (
    "The MPNet model is still being fetched, or could not be, so sections were chosen by MiniLM "
    "alone, which finds fewer answers."
)
_UNDECIDED = "Two articles fit the message, and both are quoted. Delete what does not apply."
_OPEN = "No sure answer was found to “{}” Add one if the reply lacks it."
_OPEN_CHARS = 120
_NO_QUESTION = (
    "No question or topic was found in the instruction, the record or the customer's message. "
    "The default engine only looks answers up; set SLUICEGATE_MODEL_URL for other work."
)
_NOT_ALL_STEPS = "The steps are too long for a reply, and only the first are quoted. Add the rest."
_ONLY_THE_START = "What was looked up is too long to quote whole. Ask a question to search it all."


class BuiltinModel:
    """Picks the sections or sentences that answer a question, and quotes them."""

    def __init__(self, *, with_mpnet: bool = False) -> None:
        """MPNet is a large download, so it is only for where this engine answers real mail."""
        self._with_mpnet = with_mpnet
        # Its own threads: a queue of rankings in the loop's pool would hold up name look-ups.
        self._threads = ThreadPoolExecutor(min(8, os.cpu_count() or 1), "ranking")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def extract(self, request: ExtractRequest) -> ExtractResult:
        spans.record_model(_PROVIDER, _FUSED)
        run = asyncio.get_running_loop().run_in_executor
        if takes_an_invoice(request.wanted) and orders_a_deed(request.instruction):
            return await run(self._threads, _quote_the_invoice, request)
        case = await run(self._threads, is_a_case, request)
        lines = await run(self._threads, amount_lines, request) if case else []
        room = max(1, request.max_facts - len(lines))
        if await run(self._threads, wants_it_whole, request):
            # A lookup's result must not displace approved wording, any more than an upload does.
            approved = tuple(each for each in request.passages if each.origin == "approved")
            narrowed = request.model_copy(update={"passages": approved})
            facts, info, likeliest = await self._answer(narrowed)
            top, whole = await run(self._threads, from_the_top, request, room - len(facts))
            facts += top
            notice = _NO_ENCODER if info.name == _LEXICAL else None
            info = ModelInfo(name=info.name, notice=notice if whole else _ONLY_THE_START)
        else:
            facts, info, likeliest = await self._answer(request)
        if case and info.notice == _NO_QUESTION:
            info = ModelInfo(name=info.name)
        facts += [line for line in lines if not any(_holds(fact, line) for fact in facts)]
        kept = tuple(facts[: request.max_facts])
        return ExtractResult(step_id=request.step_id, facts=kept, model=info, likeliest=likeliest)

    async def _answer(
        self, request: ExtractRequest
    ) -> tuple[list[FactSpan], ModelInfo, tuple[str, ...]]:
        run = asyncio.get_running_loop().run_in_executor
        if not any(map(may_answer, request.passages)):
            return [], ModelInfo(name=_IDLE), ()
        asked = await run(self._threads, inquiry, request)
        mail = await run(self._threads, latest_message, request)
        if not (asked.questions or asked.fallbacks or (mail and mail.sentences)):
            return [], ModelInfo(name=_IDLE, notice=_NO_QUESTION), ()

        # Imported here because a drafter has no use for NumPy or the encoder.
        from . import minilm, mpnet
        from .selection import answers_a_mail, select, stops_short

        encoder = await minilm.shared_encoder()
        wants_mpnet = self._with_mpnet and encoder is not None and answers_a_mail(request, mail)
        larger = await mpnet.shared_encoder() if wants_mpnet else None
        facts, to_mail = await run(self._threads, select, request, asked, encoder, larger)
        unanswered = textwrap.shorten(" ".join(to_mail.open_questions), _OPEN_CHARS)
        notices = {
            _OPEN.format("".join(filter(str.isprintable, unanswered))): bool(unanswered),
            _NOT_ALL_STEPS: stops_short(request, facts),
            _UNDECIDED: to_mail.is_undecided,
            _NO_ENCODER: not encoder,
            _NO_MPNET: wants_mpnet and not larger,
        }
        name = _WITH_MPNET if larger else _FUSED if encoder else _LEXICAL
        info = ModelInfo(name=name, notice=" ".join(filter(notices.get, notices)) or None)
        return facts, info, tuple(to_mail.likeliest[:MAX_LIKELIEST])

    async def draft(self, request: DraftRequest) -> DraftResult:
        spans.record_model(_PROVIDER, _COMPOSER)
        text, proposals = compose(request)
        info = ModelInfo(name=_COMPOSER)
        return DraftResult(step_id=request.step_id, text=text, proposals=proposals, model=info)


def _quote_the_invoice(request: ExtractRequest) -> ExtractResult:
    try:
        facts, notice = invoice_facts(request), None
    except Unsure as why:
        facts, notice = [], str(why)
    info = ModelInfo(name=_IDLE, notice=notice)
    return ExtractResult(step_id=request.step_id, facts=tuple(facts), model=info)


def _holds(fact: FactSpan, line: FactSpan) -> bool:
    return fact.handle == line.handle and fact.start <= line.start and line.end <= fact.end
