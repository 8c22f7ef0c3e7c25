"""Works out what an erasure would do. A preview and the erasure itself use the same plan."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from ..core.access import LIBRARY
from ..store.erasure import lineage
from ..store.erasure.lineage import IDS, OWNER, among, only
from ..store.tables import actions, documents, tasks
from ..store.unit import Row, Unit
from . import holds

a, d, t = actions.c, documents.c, tasks.c
_ACTIONS = sa.select(a.id, a.task_id, a.state).where(a.account == OWNER, a.task_id.in_(IDS))
_RUNNING = sa.select(t.id).where(t.account == OWNER, t.id.in_(IDS), t.state == "running")
_SENT = _ACTIONS.where(
    sa.or_(a.state.in_(("executing", "done", "unknown")), a.doubted_at.is_not(None))
)
_SYNCED = sa.select(d.id).where(d.account == OWNER, d.id.in_(IDS), d.external_id.is_not(None))
_ARTICLES = sa.select(d.id).where(d.account == OWNER, d.id.in_(IDS), d.home == LIBRARY)
_FILED_ON = sa.select(t.id, t.record).where(t.account == OWNER, t.id.in_(IDS))
PENDING = ("in_review", "authorized")


@dataclass(frozen=True)
class Plan:
    account: str
    goes: Collection[str]
    # By item, the id of its hold.
    held: Mapping[str, str]
    # The tasks that go, and held ones that cannot go on, since they were shown something that goes.
    stops: Collection[str]
    running: Collection[str]
    # Of the tasks that stop.
    actions: Collection[Row]
    # The actions that have reached another system, or may have. Those of expired tasks too.
    sent: list[str]
    # Whether an article goes that is kept in step with a folder or another system.
    synced: bool
    # The documents that were asked for and are already erased.
    again: Collection[str]
    # The names that a person was searched for by.
    searched: Sequence[str] = ()

    @property
    def cancelled(self) -> list[str]:
        return sorted([*self.running, *(row.id for row in self.actions if row.state in PENDING)])


async def exactly(unit: Unit, account: str, items: Collection[str]) -> Plan:
    """Erase these items, but for those that are held or already erased."""
    live = await lineage.unerased(unit, account, items)
    held = await holds.covering(unit, account, live)
    goes = live - held.keys()
    stops = set(only("task", goes))
    if kept := only("task", held):
        leads = await lineage.sources(unit, account, kept)
        stops |= {task for id_ in only("document", goes) for task in leads.get(id_, ())} & {*kept}
    running = [row.id for row in await among(unit, account, _RUNNING, stops)]
    stopped = await among(unit, account, _ACTIONS, stops)
    sent = sorted(row.id for row in await among(unit, account, _SENT, only("task", items)))
    synced = bool(await among(unit, account, _SYNCED, only("document", goes)))
    again = set(only("document", items)) - live
    return Plan(account, goes, held, stops, running, stopped, sent, synced, again)


async def with_all_made_from(unit: Unit, account: str, items: Collection[str]) -> Plan:
    authors = await lineage.authors(unit, account, items)
    held = await holds.covering(unit, account, authors) if authors else {}
    seeds = {*items, *(task for id_, task in authors.items() if id_ not in held)}
    return await exactly(unit, account, await lineage.made_from(unit, account, seeds))


async def shared(unit: Unit, plan: Plan, chosen: Collection[str]) -> list[Row]:
    """The tasks, with their records, that go only because they were shown a library article."""
    account = plan.account
    articles = {row.id for row in await among(unit, account, _ARTICLES, only("document", chosen))}
    if not articles:
        return []
    own = await with_all_made_from(unit, account, set(chosen) - articles)
    return await among(unit, account, _FILED_ON, only("task", set(plan.goes) - set(own.goes)))
