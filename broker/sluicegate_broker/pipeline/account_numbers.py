"""Notes the account numbers in a task's unverified documents, for check 35 of `decide`.

It reads all of each upload, so that neither the search nor a model decides what is noticed.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sluicegate_contracts._messages import MAX_SHOWN_PASSAGES
from sluicegate_notation.struck import without_struck

from ..broker import Broker
from ..core.access import LOOKED_UP
from ..core.exposure import StatedAccount
from ..core.grant import Grant
from ..core.payees import is_one_account, payees_of
from ..core.values import folded
from ..store.search import SIX_DIGITS, Search
from ..store.unit import Row
from ..text.jobs import FindAccounts
from .admission import Admission, documents_of

_MOST = 20
_JOB_CHARS = 500_000


def _pays(grant: Grant) -> bool:
    return any(payees_of(tool.spec) for tool in grant.tools.values())


async def to_read(search: Search, grant: Grant) -> Sequence[Row]:
    return await search.with_digits() if _pays(grant) else ()


def _in_jobs(texts: Sequence[str]) -> Iterator[FindAccounts]:
    first = size = 0
    for at, text in enumerate(texts, 1):
        size += len(text)
        if size > _JOB_CHARS or at == len(texts):
            yield FindAccounts(texts[first:at])
            first, size = at, 0


async def _stated(broker: Broker, account: str, rows: Sequence[Row]) -> dict[str, Row]:
    """Each number, with the first passage that states it."""
    texts = [without_struck(row.text) async for row in broker.text.paces[account].each(rows)]
    found = []
    for job in _in_jobs(texts):
        (answer,) = await broker.text.ask(account, [job], needed=1)
        found += answer
    stated: dict[str, Row] = {}
    for row, text, spans in zip(rows, texts, found, strict=True):
        for span in spans:
            stated.setdefault(folded(text[span.start : span.end]).upper(), row)
    return stated


async def noted(broker: Broker, grant: Grant, admission: Admission) -> Admission:
    """A document that states one joins the exposure by that passage. Raises TextFailure."""
    if not _pays(grant):
        return admission
    exposure, new = admission.exposure, {each.id for each in admission.added}
    answers = (r for r in admission.passages if r.id in new and r.home.startswith(LOOKED_UP))
    rows = [*admission.with_digits, *(row for row in answers if re.search(SIX_DIGITS, row.text))]
    stated = await _stated(broker, grant.session.account, rows)
    payees = [
        payee
        for tool in grant.tools.values()
        for payee in (tool.bound.get(key) for key in payees_of(tool.spec))
        if isinstance(payee, str)
    ]
    # The payee's own go last, so that many spellings of it cannot push out another.
    numbers = sorted(
        (each for each in stated if all(each != old.number for old in exposure.accounts)),
        key=lambda number: any(is_one_account(payee, number) for payee in payees),
    )[:_MOST]
    exposed = {each.id for each in exposure.documents}
    unseen = {row.id: row for number in numbers if (row := stated[number]).id not in exposed}
    extra = list(unseen.values())[: MAX_SHOWN_PASSAGES - len(admission.passages)]
    added = documents_of(extra)
    exposed |= {each.id for each in added}
    accounts = (
        StatedAccount(document_id=row.id, location=row.location, number=number)
        for number in numbers
        if (row := stated[number]).id in exposed
    )
    more = {"documents": (*exposure.documents, *added), "accounts": (*exposure.accounts, *accounts)}
    positions = [*admission.detail["passages"], *([row.id, row.position] for row in extra)]
    return replace(
        admission,
        exposure=exposure.model_copy(update=more),
        passages=[*admission.passages, *extra],
        added=[*admission.added, *added],
        looked_at=[*admission.looked_at, *extra],
        detail={**admission.detail, "passages": positions},
    )
