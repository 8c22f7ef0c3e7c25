"""Erases what has outlived its `delete_by` or its class's retention, a few items at a time."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from sluicegate_infra.tasks import running

from ..background import repeat
from ..broker import Broker
from ..config.folder import Config
from ..core.access import LIBRARY, LOOKED_UP
from ..core.budgets import DAY_SECONDS
from ..store import damage
from ..store.database import StoreUnavailable
from ..store.erasure.lineage import IDS, OWNER, among, only
from ..store.tables import actions, documents, exposures, holds, records, sign_ins, tasks
from ..store.unit import Row, Unit, new_id
from . import compaction, pasted, plans, receipts
from .finding import records_naming
from .holds import STANDING
from .plans import Plan
from .wiping import wipe

_log = logging.getLogger("sluicegate.erasure")
SIGNAL = "retention"
_TICK_SECONDS = 600
_BATCH = 50
_OPEN_ACTIONS = ("in_review", "authorized", "executing", "unknown")

a, d, r, t = actions.c, documents.c, records.c, tasks.c
_RESULTS = sa.select(a.result_id).where(
    a.account == OWNER, a.task_id.in_(IDS), a.lookup, a.result_id.is_not(None)
)


@dataclass(frozen=True)
class _Class:
    """The items that are due for one cause. `since` is indexed, and orders them."""

    cause: str
    item: sa.Column[str]
    since: sa.Column[float]
    due: Sequence[sa.ColumnElement[bool]]

    @property
    def account(self) -> sa.ColumnElement[str]:
        return self.item.table.c.account


def _classes(config: Config, now: float) -> Iterator[_Class]:
    yield _Class("delete_by", d.id, d.delete_by, [d.delete_by <= now])
    kept = config.retention
    is_open = sa.or_(
        t.state == "running",
        # It can still be retried.
        sa.and_(t.state == "failed", t.created_at > now - config.limits.approval_hours * 3_600),
        sa.exists().where(a.task_id == t.id, a.state.in_(_OPEN_ACTIONS)).correlate(tasks),
    )
    shown = sa.exists().where(exposures.c.document_id == d.id, exposures.c.task_id == t.id)
    awaited = sa.exists().where(t.account == d.account, t.home == d.home, t.state == "running")
    unused = [d.erased_at.is_(None), d.state != "parsing", ~shown.where(is_open), ~awaited]
    if kept.records_days:
        before, home = now - kept.records_days * DAY_SECONDS, sa.literal("record:") + r.key
        worked_on = sa.or_(t.created_at > before, is_open)
        quiet = [
            ~sa.exists().where(t.account == r.account, t.home == home, worked_on),
            ~sa.exists().where(d.account == r.account, d.home == home, d.created_at > before),
        ]
        due = [r.erased_at.is_(None), r.stored_at <= before, *quiet]
        yield _Class("records_days", r.key, r.stored_at, due)
    if kept.tasks_days:
        old = t.created_at <= now - kept.tasks_days * DAY_SECONDS
        yield _Class("tasks_days", t.id, t.created_at, [t.erased_at.is_(None), old, ~is_open])
    if kept.uploads_days:
        old = d.created_at <= now - kept.uploads_days * DAY_SECONDS
        upload = [d.home != LIBRARY, ~d.home.startswith(LOOKED_UP)]
        yield _Class("uploads_days", d.id, d.created_at, [old, *upload, *unused])
    if kept.retired_articles_days:
        before = now - kept.retired_articles_days * DAY_SECONDS
        # A recall retires an article too, and can be lifted.
        retired = [d.home == LIBRARY, d.retired_at <= before, d.recalled_at.is_(None)]
        due = [d.created_at <= before, *retired, *unused]
        yield _Class("retired_articles_days", d.id, d.created_at, due)


async def _plan(unit: Unit, account: str, class_: _Class, items: Sequence[str]) -> Plan:
    """A duty to delete covers all that was made from the data. An age covers its own class."""
    if class_.cause in ("delete_by", "records_days"):
        return await plans.with_all_made_from(unit, account, items)
    results = await among(unit, account, _RESULTS, only("task", items))
    return await plans.exactly(unit, account, [*items, *(row.result_id for row in results)])


async def _expire(broker: Broker, account: str, class_: _Class, items: Sequence[str]) -> bool:
    """Says whether anything was erased."""
    has_duty = class_.cause == "delete_by"
    # Held items come up in every pass, and must not stop the flow each time.
    async with broker.store.transaction() as unit:
        plan = await _plan(unit, account, class_, items)
    if plan.held and not plan.goes:
        return False
    async with broker.store.alone(account) as unit:
        still = sa.select(class_.item).where(class_.account == account, *class_.due)
        items = [row[0] for row in await unit.rows(still.where(class_.item.in_(items)))]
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
    held = sa.select(holds.c.account).where(holds.c.kind == "account", STANDING)
    order = (class_.since, class_.account, class_.item)
    query = sa.select(*order).where(*class_.due, class_.account.not_in(held))
    page = query = query.order_by(*order).limit(_BATCH)
    erased = False
    while True:
        async with broker.store.transaction() as unit:
            rows: Sequence[Row] = await unit.rows(page)
        by_account = defaultdict(list)
        for _, account, item in rows:
            by_account[account].append(item)
        for account, items in by_account.items():
            erased |= await _try(broker, account, class_, items)
        if len(rows) < _BATCH:
            return erased
        page = query.where(sa.tuple_(*order) > tuple(rows[-1]))


async def expire(broker: Broker) -> bool:
    """One pass over all that is due. It leaves nothing to hurry back for."""
    async with broker.store.transaction() as unit:
        await unit.execute(sign_ins.delete().where(sign_ins.c.expires_at < unit.now))
    if any([await _sweep(broker, each) for each in _classes(broker.config, time.time())]):
        await compaction.compact(broker)
    return False


async def _pin_records(broker: Broker, hold: Row) -> None:
    reading, pinned = pasted.read(json.loads(hold.subject)), {*json.loads(hold.records)}
    if new := {*await records_naming(broker.store.transaction, hold.account, reading)} - pinned:
        same = holds.update().filter_by(id=hold.id, records=hold.records).where(STANDING)
        async with broker.store.transaction() as unit:
            await unit.execute(same.values(records=json.dumps(sorted(pinned | new))))


async def pin_records(broker: Broker, done: set[str]) -> None:
    """Tie each hold on a person to the records that name them now, whatever a push changes later.

    That is done when a hold is placed, but its text may since have come to be read better.
    """
    async with broker.store.transaction() as unit:
        placed = await unit.rows(sa.select(holds).filter_by(kind="person").where(STANDING))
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

    async def turn() -> bool:
        await pin_records(broker, pinned)
        return await expire(broker)

    async with running(compaction.keep_compacting(broker)):
        await repeat(broker, SIGNAL, turn, _TICK_SECONDS)
