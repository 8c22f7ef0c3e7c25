"""Carries out a plan. It runs in `Store.alone`, so nothing read earlier can be written back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from ..broker import Broker
from ..core.access import LOOKED_UP
from ..core.approval import ERASED
from ..core.records import Record
from ..pipeline import actions as lifecycle
from ..pipeline import repeats
from ..pipeline.briefing import Briefing
from ..store import dead_letters, pipeline_queries, vectors
from ..store.erasure.lineage import IDS, OWNER, among, only, slices
from ..store.reads import ADMINS, Query
from ..store.tables import (
    actions,
    alerts,
    documents,
    exposures,
    files,
    passages,
    record_readers,
    records,
    steps,
    tasks,
)
from ..store.unit import Row, Unit
from . import erased_ids, hold_history, holds, tombstones
from .names import Names, is_searchable
from .plans import PENDING, Plan

a, d, e, t = actions.c, documents.c, exposures.c, tasks.c
_BRIEFED = sa.select(t.id, t.briefing).where(t.briefing.is_not(None))
# FTS5 keeps the words of deleted rows until it merges its segments.
_MERGE_INDEX = sa.text("INSERT INTO passage_words (passage_words) VALUES ('optimize')")
# How a notice goes on after a document's name.
_AFTER_A_NAME = (": ", " could not be read: ", " was left out: ")
_NOTICE_ERASED = "A notice about a document was erased with that document."


def _own(column: sa.Column[str]) -> sa.ColumnElement[bool]:
    return sa.and_(column.table.c.account == OWNER, column.in_(IDS))


async def _stop_work(unit: Unit, plan: Plan) -> None:
    account = plan.account
    subjects = [*only("document", plan.goes), *plan.stops, *(row.id for row in plan.actions)]
    # With its step gone, a worker's answer is stale however often it is replayed.
    ended = steps.delete().where(_own(steps.c.subject)).returning(steps.c.stage)
    unit.stages |= {"retrieve", *(row.stage for row in await among(unit, account, ended, subjects))}
    unit.changed.update(subjects)
    error = json.dumps({"code": ERASED.code, "detail": ERASED.sentence})
    for id_ in plan.running:
        unit.update(tasks, id_, state="failed", error=error)
        unit.record(account, "task.failed", id_, code=ERASED.code)
    for ids in slices(row.id for row in plan.actions if row.state in (*PENDING, "executing")):
        for row in (await pipeline_queries.lock_actions(unit, ids)).values():
            if row.state in PENDING:
                lifecycle.void(unit, row, ERASED)
            else:
                # Its outcome still counts, and no further attempt is made.
                unit.update(actions, row.id, expires_at=min(row.expires_at, unit.now))
    await unit.flush()


async def _wipe_tasks(unit: Unit, account: str, ids: Collection[str]) -> None:
    for row in await among(unit, account, sa.select(tasks).where(_own(t.id)), ids):
        unit.update(tasks, row.id, **tombstones.task(row, unit.now))
    for row in await among(unit, account, sa.select(actions).where(_own(a.task_id)), ids):
        unit.update(actions, row.id, **tombstones.action(row))
        if row.state == "unknown":
            unit.update(actions, row.id, due_at=None)
    await unit.flush()


async def _drop_notices(unit: Unit, account: str, ids: Collection[str]) -> None:
    """A task names the uploads at hand that it was not shown, with their errors and warnings.

    A hold on the task does not keep these: they are the document's content, and not the task's.
    """
    gone: dict[str, list[Row]] = defaultdict(list)
    named = sa.select(d.home, d.name, d.erased_at)
    for row in await among(unit, account, named.where(_own(d.id)), ids):
        gone[row.home].append(row)
    # Where a name is no longer known, each notice goes that is of no document still stored.
    nameless = {home for home, rows in gone.items() if any(row.erased_at for row in rows)}
    stored: dict[str, list[Row]] = defaultdict(list)
    for row in await among(unit, account, named.where(_own(d.home)), nameless):
        stored[row.home].append(row)

    def is_of(notice: str, names: Iterable[str]) -> bool:
        return any(notice.startswith(name + after) for name in names for after in _AFTER_A_NAME)

    def goes(notice: str, task: Row) -> bool:
        if is_of(notice, (row.name for row in gone[task.home])):
            return True
        if task.home not in nameless or not any(after in notice for after in _AFTER_A_NAME):
            return False
        shown = (each["name"] for each in json.loads(task.exposure)["documents"])
        return not is_of(notice, [*shown, *(row.name for row in stored[task.home])])

    query = sa.select(t.id, t.home, t.notices, t.exposure).where(_own(t.home), t.notices != "[]")
    for task in await among(unit, account, query, gone):
        notices = json.loads(task.notices)
        left = [_NOTICE_ERASED if goes(each, task) else each for each in notices]
        if left != notices:
            unit.update(tasks, task.id, notices=json.dumps(list(dict.fromkeys(left))))
    await unit.flush()


async def _drop_private_values(unit: Unit, account: str, query: Query, ids: Iterable[str]) -> None:
    """A task that outlives a document has kept each value that was masked in it, quoted or not."""
    briefings = {
        task.id: Briefing.model_validate_json(task.briefing)
        for task in await among(unit, account, query, ids)
    }
    keeping = {id_ for id_, briefing in briefings.items() if briefing.kept}
    for id_ in keeping - (await holds.covering(unit, account, keeping)).keys():
        emptied = briefings[id_].model_copy(update={"kept": {}})
        unit.update(tasks, id_, briefing=emptied.model_dump_json())


async def drop_values_of_expired(unit: Unit, account: str, ids: Iterable[str]) -> None:
    """For tasks whose hold has ended. A document that they were shown may have gone meanwhile."""
    lost = sa.exists().where(e.task_id == t.id, e.document_id == d.id, d.erased_at.is_not(None))
    await _drop_private_values(unit, account, _BRIEFED.where(_own(t.id), lost), ids)


async def _search_again(unit: Unit, account: str, homes: Collection[str]) -> None:
    """A task's query quotes the customer's message before that is in its exposure."""
    waiting = steps.c.subject.in_(sa.select(t.id).where(_own(t.home), t.state == "running"))
    queries = steps.delete().where(steps.c.stage == "query", waiting)
    taken = queries.returning(steps.c.subject, steps.c.traceparent)
    for step in await among(unit, account, taken, homes):
        unit.add_step("retrieve", account, step.subject, step.traceparent)


async def _remember_lookups(broker: Broker, unit: Unit, plan: Plan) -> None:
    """A recall of a lookup's result must outlast the result, and its action's arguments."""
    going = (d.id, only("document", plan.goes)), (a.task_id, only("task", plan.goes))
    unmarked = repeats.RESULTS.where(d.erased_id.is_(None))
    for column, ids in going:
        for row in await among(unit, plan.account, unmarked.where(_own(column)), ids):
            unit.update(documents, row.id, erased_id=repeats.digest(broker, plan.account, row))


async def _wipe_documents(broker: Broker, unit: Unit, plan: Plan, ids: list[str]) -> None:
    account = plan.account
    gone = await among(unit, account, sa.select(documents).where(_own(d.id)), ids)
    shown = sa.select(e.task_id).where(_own(e.document_id))
    await _drop_private_values(unit, account, _BRIEFED.where(t.id.in_(shown)), ids)
    await _search_again(unit, account, {row.home for row in gone if row.from_customer})
    for row in gone:
        unit.update(documents, row.id, **tombstones.document(broker, row, unit.now))
        if digest := erased_ids.article_digest(broker, account, row.external_id):
            unit.update(documents, row.id, erased_id=digest)
    if suspected := {row.id for row in gone if row.suspicions != "[]"}:
        raised = sa.select(alerts).filter_by(account=account, kind="suspected_injection")
        for alert in await unit.rows(raised):
            if not suspected.isdisjoint(json.loads(alert.documents)):
                unit.update(alerts, alert.id, detectors="[]")
    await unit.flush()
    if broker.store.has_vectors:
        await vectors.remove(unit, ids)
    for table in (passages, files):
        await among(unit, account, table.delete().where(_own(table.c.document_id)), ids)


async def _wipe_record(broker: Broker, unit: Unit, account: str, key: str) -> None:
    """Its id can be an address, so all that is filed on it moves to the tombstone's key."""
    tombstone = tombstones.record_tombstone(broker, account, key)
    both = {"owner": account, "ids": [key, tombstone]}
    await unit.execute(record_readers.delete().where(_own(record_readers.c.key)), both)
    taken = records.delete().where(_own(records.c.key)).returning(records.c.key, records.c.record)
    stored = {r.key: Record.model_validate_json(r.record) for r in await unit.rows(taken, both)}
    record = stored[key]
    # It may have been erased before, and pushed again. Neither past may open to more people.
    lists = [each.readers for each in stored.values() if each.readers]
    own = Names([each for each in (record.id, *record.fields.values()) if is_searchable(each)])
    readers = frozenset.intersection(*lists) if lists else frozenset()
    readers = frozenset(
        each for each in readers if not own.include(each.removeprefix("user:"))
    ) or frozenset([ADMINS] if lists else [])
    kind, _, id_ = tombstone.partition("/")
    version = max(each.version for each in stored.values())
    left = Record(kind=kind, id=id_, version=version, fields={}, readers=readers)
    row = {"account": account, "key": tombstone}
    times = {"stored_at": unit.now, "erased_at": unit.now}
    kept = {"version": left.version, "folded": erased_ids.record_digest(broker, account, key)}
    unit.insert(records, **row, **kept, record=left.model_dump_json(), **times)
    for reader in readers:
        unit.insert(record_readers, **row, reader=reader)

    home = f"record:{key}"
    homes = [home, f"record:{tombstone}"]
    filed = await among(unit, account, sa.select(t.id).where(_own(t.home)), homes)
    ids = [task.id for task in filed]
    await among(
        unit, account, actions.update().where(_own(a.task_id)).values(record=tombstone), ids
    )
    # It may have taken over the budgets of an erased look-alike.
    alike = [f"record:{r.key}" for r in await erased_ids.erased_records(broker, unit, account, key)]
    theirs = a.task_id.in_(sa.select(t.id).where(_own(t.home)))
    inherited = actions.update().where(a.account == OWNER, a.record == key, theirs)
    await among(unit, account, inherited.values(record=tombstone), alike)
    results = documents.update().where(_own(d.home)).values(record=tombstone)
    await among(unit, account, results, [LOOKED_UP + id_ for id_ in ids])
    for table in (documents, tasks):
        moved = table.update().values(record=tombstone, home=f"record:{tombstone}")
        await among(unit, account, moved.where(_own(table.c.home)), [home])


async def wipe(broker: Broker, unit: Unit, plan: Plan) -> None:
    """Afterwards, once this has committed, call `compaction.compact`."""
    await hold_history.forget_erased(broker, unit, plan)
    await _stop_work(unit, plan)
    await _remember_lookups(broker, unit, plan)
    for ids in slices(only("task", plan.goes)):
        await _wipe_tasks(unit, plan.account, ids)
    await _drop_notices(unit, plan.account, [*only("document", plan.goes), *plan.again])
    for ids in slices(only("document", plan.goes)):
        await _wipe_documents(broker, unit, plan, ids)
    for key in only("record", plan.goes):
        await _wipe_record(broker, unit, plan.account, key)
    await unit.flush()
    if plan.goes:
        await dead_letters.empty_the_useless(unit)
    if only("document", plan.goes) and not unit.postgres:
        await unit.execute(_MERGE_INDEX)
