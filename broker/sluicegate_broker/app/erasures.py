"""Previewing and carrying out an erasure, and reading its receipt."""

import hmac
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from sluicegate_contracts._fields import Id

from ..core.base import Refusal, Value, not_found
from ..erasure import compaction, plans, receipts, subjects
from ..erasure.plans import Plan
from ..erasure.receipts import Receipt as Receipt
from ..erasure.receipts import Remnant, public_id
from ..erasure.subjects import BY_DEFAULT, Subject, Why
from ..erasure.wiping import wipe
from ..store import documents
from ..store.database import StoreUnavailable
from ..store.erasure import lineage
from ..store.erasure import receipts as stored
from ..store.unit import Row, Unit, new_id
from ..text.folding import fold
from . import holds
from .caller import Caller, for_roles
from .inputs import Paging, checked_id
from .views import Page

_DIGEST = r"^[0-9a-f]{64}$"


class Request(Subject):
    """`also` and `spare` change the choice among what was found. `mentions` chooses all those."""

    also: frozenset[Id] = frozenset()
    spare: frozenset[Id] = frozenset()
    mentions: StrictBool = False

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if len(self.kinds) != 1:
            raise ValueError("give one of document, record and person")
        return self


def _a_digest(given: str) -> str:
    if not re.fullmatch(_DIGEST, given):
        raise ValueError("must be the 64 hex digits that the preview gave")
    return given


class Confirmation(Request):
    digest: Annotated[str, AfterValidator(_a_digest), Field(json_schema_extra={"pattern": _DIGEST})]


class Item(holds.NamedItem):
    why: Why | Literal["derived"]
    fate: Literal["erase", "held", "left"]
    hold: str | None


class SharedTasks(Value):
    """The tasks that go only because they were shown a library article, and their records."""

    tasks: int
    records: int


class Preview(Value):
    digest: str
    items: list[Item]
    # Tasks that would be stopped, and actions that would be voided.
    cancelled: list[str]
    # In a search for a person: the documents that are not parsed, and could name them unseen.
    unread: int
    remains: list[Remnant]
    shared: SharedTasks
    # The names, addresses and ids that were read from a person's texts.
    searched: list[str]
    # What to know before confirming.
    notes: list[str]


class Unfinished(Refusal):
    """The rows are erased and the receipt is stored, but the database's file is not rewritten."""

    def __init__(self, receipt: str, cause: str) -> None:
        detail = (
            f"It is erased from the tables, but may still be in the database's file. {cause} The "
            f"broker finishes by itself once it can. Until then the receipt {receipt} says so."
        )
        super().__init__("unavailable", "erasure_unfinished", detail)
        self.receipt = receipt


def plain_name(pasted: str) -> str:
    """Without the direction marks and the like that a search for it ignores."""
    return fold(pasted)[0]


def choices(seen: Preview, asked: Request) -> list[Item]:
    """What goes with something else is no choice, unless it was chosen for itself."""
    return [
        item
        for item in seen.items
        if item.why not in ("named", "derived")
        and (item.fate == "left" or item.why in BY_DEFAULT or item.id in asked.also)
    ]


def left_to_do(receipt: Receipt) -> str | None:
    """Of an erasure whose rewriting of the database's file has not finished."""
    return receipts.UNFINISHED.detail if receipts.UNFINISHED in receipt.remains else None


async def _earlier(caller: Caller, unit: Unit, asked: Request) -> Sequence[Row]:
    """The erasures of the same subject."""
    account = caller.session.account
    subject = asked.digest_of_subject(caller.broker, account)
    return await stored.of_subject(unit, account, subject)


def _check_choices(caller: Caller, asked: Request, found: Mapping[str, Why]) -> None:
    ids = {public_id(caller.broker, caller.session.account, item) for item in found}
    if unknown := (asked.also | asked.spare) - ids:
        detail = f"{min(unknown)} is not among what was found. Ask for the preview again."
        raise Refusal("conflict", "not_a_match", detail)


def _chosen(
    caller: Caller, asked: Request, found: Mapping[str, Why], earlier: Sequence[Row]
) -> list[str]:
    by_id = {public_id(caller.broker, caller.session.account, item): item for item in found}
    reasons = (*BY_DEFAULT, *(["mention"] if asked.mentions else []))
    chosen = [
        item
        for id_, item in by_id.items()
        if id_ not in asked.spare and (id_ in asked.also or found[item] in reasons)
    ]
    # No search finds a document that is erased, but a hold may have kept what was made from it.
    before = (Receipt.model_validate_json(row.receipt) for row in earlier)
    return [*chosen, *(id_ for each in before if each.held for id_ in each.erased.documents)]


async def _plan(
    caller: Caller, unit: Unit, chosen: Sequence[str], found: Mapping[str, Why]
) -> tuple[Plan, set[str]]:
    """Also gives what was found and is left alone."""
    account = caller.session.account
    plan = await plans.with_all_made_from(unit, account, chosen)
    return plan, await lineage.unerased(unit, account, found) - {*plan.goes, *plan.held}


def _digest(caller: Caller, plan: Plan, left: set[str], earlier: Sequence[Row]) -> str:
    """It counts the earlier erasures, which tells a new request from a repeated one."""
    fates = ["erasure", sorted(plan.goes), sorted(plan.held), sorted(left), len(earlier)]
    return caller.broker.pseudonym(plan.account, json.dumps(fates))


def _of_sharing(shared: SharedTasks) -> list[str]:
    if not shared.tasks:
        return []
    counted = f"{shared.tasks:,} task{'s' * (shared.tasks != 1)}"
    if shared.records:
        counted += f" on {shared.records:,} record{'s' * (shared.records != 1)}"
    return [
        f"A shared article takes other customers' tasks with it: {counted}. Each was shown the "
        "article, and loses its text, its actions and the filed copies of its mail. To stop the "
        "article's use and keep them, retire or recall it instead."
    ]


@for_roles("admin")
async def preview(caller: Caller, asked: Request) -> Preview:
    broker, account = caller.broker, caller.session.account
    found = await holds.matches(caller, asked)
    async with caller.transaction() as unit:
        _check_choices(caller, asked, found)
        earlier = await _earlier(caller, unit, asked)
        chosen = _chosen(caller, asked, found, earlier)
        plan, left = await _plan(caller, unit, chosen, found)
        every = await holds.named(caller, unit, {*plan.goes, *plan.held, *left})
        others = await plans.shared(unit, plan, chosen)
        shared = SharedTasks(
            tasks=len(others), records=len({row.record for row in others} - {None})
        )
        # A search tells an admin what closed documents hold, so each one is on record.
        detail = {"cause": asked.kinds[0], "found": len(found)}
        unit.record(account, "erasure.previewed", caller.actor, caller.actor, **detail)
        return Preview(
            digest=_digest(caller, plan, left, earlier),
            items=[
                Item(
                    **dict(named),
                    why=found.get(item, "derived"),
                    fate="left" if item in left else "held" if item in plan.held else "erase",
                    hold=plan.held.get(item),
                )
                for item, named in every.items()
            ],
            cancelled=plan.cancelled,
            unread=await documents.count_unread(unit, account) if asked.person else 0,
            remains=receipts.remains(broker, unit, plan),
            shared=shared,
            searched=asked.reading.searched,
            notes=[*_of_sharing(shared), *subjects.notes(asked.reading, found)],
        )


async def _receipt(caller: Caller, unit: Unit, id_: str) -> Receipt:
    if (row := await stored.by_id(unit, caller.session.account, id_)) is None:
        raise not_found("erasure")
    return receipts.as_it_stands(unit, row)


async def _carry_out(
    caller: Caller, unit: Unit, asked: Confirmation, found: Mapping[str, Why]
) -> str:
    """Gives the receipt's id. A confirmation that comes twice gets that of the first."""
    earlier = await _earlier(caller, unit, asked)
    plan, left = await _plan(caller, unit, _chosen(caller, asked, found, earlier), found)
    # If more would go now, the first receipt would not answer this request.
    same = [row.id for row in earlier if row.digest == asked.digest and not plan.goes]
    id_: str = same[0] if same else new_id("era")
    keyed = await caller.repeat_of(unit, id_, asked.digest)
    if keyed or same:
        return keyed or id_
    _check_choices(caller, asked, found)
    if not hmac.compare_digest(asked.digest, _digest(caller, plan, left, earlier)):
        detail = "This is no longer what the preview showed, so nothing was erased."
        raise Refusal("conflict", "preview_outdated", f"{detail} Ask for it again.")
    broker, user = caller.broker, caller.session.user
    await wipe(broker, unit, replace(plan, searched=asked.reading.sure))
    subject = asked.digest_of_subject(broker, plan.account)
    receipts.issue(broker, unit, plan, id_, asked.kinds[0], user, left, subject, asked.digest)
    return id_


@for_roles("admin")
async def erase(caller: Caller, asked: Confirmation) -> Receipt:
    # The search can be long, so only what follows from it is worked out while the pipeline waits.
    found = await holds.matches(caller, asked)
    async with caller.alone() as unit:
        id_ = await _carry_out(caller, unit, asked, found)
    try:
        await compaction.compact(caller.broker)
    except StoreUnavailable as error:
        caller.broker.store.signals.send({compaction.SIGNAL})
        raise Unfinished(id_, error.cause) from None
    async with caller.transaction() as unit:
        return await _receipt(caller, unit, id_)


@for_roles("admin", "auditor")
async def page(caller: Caller, paging: Paging) -> Page[Receipt]:
    async with caller.transaction() as unit:
        rows = await stored.page(unit, caller.session.account, paging.before, paging.limit)
    items = [receipts.as_it_stands(unit, row) for row in rows]
    return Page(items=items, next=rows[-1].id if len(rows) == paging.limit else None)


@for_roles("admin", "auditor")
async def get(caller: Caller, id_: str) -> Receipt:
    async with caller.transaction() as unit:
        return await _receipt(caller, unit, checked_id(id_, "erasure"))
