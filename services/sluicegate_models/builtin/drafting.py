"""Puts a draft together: what was looked up, what is proposed, and the quotes."""

import textwrap

from sluicegate_contracts import DraftRequest

from . import lookups
from .actions import actions
from .amounts import bearing, on_record
from .invoices import takes_an_invoice
from .orders import orders
from .reply import quotable, reply

NO_ANSWER = "The documents hold no answer to this."
# With the citations, this fits the room that the quotes leave.
_PREFACE_CHARS = 1_000


def compose(request: DraftRequest) -> tuple[str, tuple[str, ...]]:
    """The cited text, and the proposals."""
    quotes = quotable(request)
    told = orders(request.instruction if request.tools else "")
    said = list(lookups.account(request))
    # The text is written even so: it is the task's last if the broker denies these.
    proposals = lookups.proposals(request, told)
    asked = [] if proposals else actions(request, told)[: request.max_proposals]
    if asked:
        amounts, read = on_record(request.fields), {each.source for each in request.lookups}
        lines = {quote for quote in quotes if bearing(quote, amounts)}
        if any(takes_an_invoice(each.arguments) for each in request.tools):
            # The facts are a whole invoice, which no reply or summary should repeat.
            paid = [each.invoice for each in asked if each.invoice]
            quotes = {
                quote: n
                for quote, n in quotes.items()
                if any(each.is_stated_by(request.facts[n - 1].quote) for each in paid)
            }
            lines = set(quotes)
        replies = reply(request, [quote for quote in quotes if quote not in lines])
        if not (replies or told.questions):
            # The rest only share words with the order.
            quotes = {
                quote: n
                for quote, n in quotes.items()
                if quote in lines or request.facts[n - 1].source in read
            }
        said += [each.sentence for each in asked]
        proposals = [each.proposal for each in asked if each.proposal] + replies
    elif not proposals:
        proposals = reply(request, quotes)
    if not quotes and not asked:
        said += [NO_ANSWER, *lookups.hints(request)]

    preface = textwrap.shorten(" ".join(said), _PREFACE_CHARS, placeholder="...")
    cited = (f"{quote} [{number}]" for quote, number in quotes.items())
    return "\n\n".join(filter(None, (preface, *cited))), tuple(proposals[: request.max_proposals])
