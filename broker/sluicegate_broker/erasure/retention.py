"""Erases what has outlived its `delete_by` or its class's retention, a few items at a time."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sluicegate_infra.tasks import running

from ..background import repeat
from ..broker import Broker
from ..config.checked import Config
from ..core.budgets import DAY_SECONDS
from ..store import damage
from ..store.database import StoreUnavailable
from ..store.erasure import expiry, holds, lineage
from ..store.tables import documents
from ..store.unit import Row, Unit, new_id
from . import compaction, pasted, plans, receipts
from .finding import records_naming
from .plans import Plan
from .wiping import wipe

_log = logging.getLogger("sluicegate.erasure")
SIGNAL = "retention"
_TICK_SECONDS = 600
_BATCH = 50


@dataclass(frozen=True)
class _Class:
    """The items that are due for one cause."""

    cause: str
    due: expiry.Due


def _classes(config: Config, now: float) -> Iterator[_Class]:
    yield _Class("delete_by", expiry.documents_to_delete_by(now))
    kept = config.retention
    # A failed task counts as open for as long as it can be retried.
    retriable_since = now - config.limits.approval_hours * 3_600
    for cause, days, older_than in (
        ("records_days", kept.records_days, expiry.quiet_records),
        ("tasks_days", kept.tasks_days, expiry.closed_tasks),
        ("uploads_days", kept.uploads_days, expiry.unused_uploads),
        ("retired_articles_days", kept.retired_articles_days, expiry.retired_articles),
    ):
        if days:
            yield _Class(cause, older_than(now - days * DAY_SECONDS, retriable_since))


async def _plan(unit: Unit, account: str, class_: _Class, items: Sequence[str]) -> Plan:
    """A duty to delete covers all that was made from the data. An age covers its own class."""
    if class_.cause in ("delete_by", "records_days"):
        return await plans.with_all_made_from(unit, account, items)
    results = await lineage.lookup_results(unit, account, items)
    return await plans.exactly(unit, account, [*items, *results])


async def _expire(broker: Broker, account: str, class_: _Class, items: Sequence[str]) -> bool:
    """Says whether anything was erased."""
    has_duty = class_.cause == "delete_by"
    # Held items come up in every pass, and must not stop the pipeline each time.
    async with broker.store.transaction() as unit:
        plan = await _plan(unit, account, class_, items)
    if plan.held and not plan.goes:
        return False
    async with broker.store.alone(account) as unit:
        items = await class_.due.among(unit, account, items)
        plan = await _plan(unit, account, class_, items)
        if plan.goes:
            await wipe(broker, unit, plan)
            receipts.issue(broker, unit, plan, new_id("era"), class_.cause)
        # The date stays for as long as a hold keeps anything that it covers.
        for id_ in items if has_duty else ():
            if not (plan.held and (await _plan(unit, account, class_, [id_])).held):
                unit.update(documents, id_, delete_by=None)
    return bool(plan.goes)


async def _try(broker: Broker, account: str, class_: _Class, items: Sequence[str]) -> bool:
    """A batch that fails is tried singly, so that one bad row keeps nothing else."""
    try:
        return await _expire(broker, account, class_, items)
    except StoreUnavailable:
        raise
    except Exception:
        if len(items) > 1:
            return any([await _try(broker, account, class_, [item]) for item in items])
        _log.exception("an item could not be expired cause=%s", class_.cause)
        return False


async def _sweep(broker: Broker, class_: _Class) -> bool:
    """It pages past what it cannot erase, so held items never keep it from the others."""
    erased, last = False, None
    while True:
        async with broker.store.transaction() as unit:
            rows = await class_.due.page(unit, last, _BATCH)
        by_account = defaultdict(list)
        for _, account, item in rows:
            by_account[account].append(item)
        for account, items in by_account.items():
            erased |= await _try(broker, account, class_, items)
        if len(rows) < _BATCH:
            return erased
        last = rows[-1]


async def expire(broker: Broker) -> bool:
    """One pass over all that is due. It leaves nothing to hurry back for."""
    async with broker.store.transaction() as unit:
        await expiry.drop_expired_sign_ins(unit)
    if any([await _sweep(broker, each) for each in _classes(broker.config, time.time())]):
        await compaction.compact(broker)
    return False


async def _pin_records(broker: Broker, hold: Row) -> None:
    reading, pinned = pasted.read(json.loads(hold.subject)), {*json.loads(hold.records)}
    if new := {*await records_naming(broker.store.transaction, hold.account, reading)} - pinned:
        async with broker.store.transaction() as unit:
            await holds.set_records(unit, hold, json.dumps(sorted(pinned | new)))


async def pin_records(broker: Broker, done: set[str]) -> None:
    """Tie each hold on a person to the records that name them now, whatever a push changes later.

    That is done when a hold is placed, but its text may since have come to be read better.
    """
    async with broker.store.transaction() as unit:
        placed = await holds.in_force_on_people(unit)
    for hold in (each for each in placed if each.id not in done):
        try:
            await _pin_records(broker, hold)
            done.add(hold.id)
        except damage.BAD_DATA:
            found = damage.Damage(hold.account, f"holds id={hold.id!s:.40}", "unprocessable")
            async with broker.store.transaction() as unit:
                await damage.report(unit, found)


async def keep_expiring(broker: Broker) -> None:
    pinned: set[str] = set()

    async def pin_and_expire() -> bool:
        await pin_records(broker, pinned)
        return await expire(broker.snapshot())

    async with running(compaction.keep_compacting(broker)):
        await repeat(broker, SIGNAL, pin_and_expire, _TICK_SECONDS)
