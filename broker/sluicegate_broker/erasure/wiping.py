"""Carries out a plan. It runs in `Store.alone`, so nothing read earlier can be written back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..broker import Broker
from ..core.approval import ERASED
from ..core.exposure import Exposure
from ..core.records import Record
from ..pipeline import actions as lifecycle
from ..pipeline import attention as needs_attention
from ..pipeline import repeats
from ..pipeline.briefing import Briefing
from ..store import attention, customer_mail, dead_letters, pipeline_queries, vectors
from ..store.erasure import items, wiping
from ..store.erasure.lineage import only, slices
from ..store.reads import ADMINS
from ..store.tables import (
    actions,
    alerts,
    documents,
    record_readers,
    records,
    tasks,
)
from ..store.unit import Row, Unit
from . import erased_ids, hold_history, holds, mail_tickets, tombstones
from .names import Names, is_searchable
from .plans import PENDING, Plan

# How a task's remark goes on after a document's name.
_AFTER_A_NAME = (": ", " could not be read: ", " was left out: ")
_REMARK_ERASED = "A notice about a document was erased with that document."


async def _stop_work(unit: Unit, plan: Plan) -> None:
    account = plan.account
    subjects = [*only("document", plan.goes), *plan.stops, *(row.id for row in plan.actions)]
    # With its step gone, a worker's answer is stale however often it is replayed.
    unit.stages |= {"retrieve", *await wiping.drop_steps(unit, account, subjects)}
    unit.changed.update(subjects)
    error = json.dumps({"code": ERASED.code, "detail": ERASED.sentence})
    for id_ in plan.running:
        unit.update(tasks, id_, state="failed", error=error)
        unit.record(account, "task.failed", id_, code=ERASED.code)
    for task in await wiping.whole_tasks(unit, account, plan.running):
        needs_attention.of_task(unit, task, "task_failed")
    for ids in slices(row.id for row in plan.actions if row.state in (*PENDING, "executing")):
        for row in (await pipeline_queries.lock_actions(unit, ids)).values():
            if row.state in PENDING:
                lifecycle.void(unit, row, ERASED)
            else:
                # Its outcome still counts, and no further attempt is made.
                unit.update(actions, row.id, expires_at=min(row.expires_at, unit.now))
    await unit.flush()
    # What it has stopped needs attention only where the record stays.
    gone = await wiping.tasks_on(unit, account, only("record", plan.goes))
    await attention.close_of(unit, account, gone)


async def _wipe_tasks(unit: Unit, account: str, ids: Collection[str]) -> None:
    for row in await wiping.whole_tasks(unit, account, ids):
        unit.update(tasks, row.id, **tombstones.task(row, unit.now))
    for row in await wiping.whole_actions_of(unit, account, ids):
        unit.update(actions, row.id, **tombstones.action(row))
        if row.state == "unknown":
            unit.update(actions, row.id, due_at=None)
    await unit.flush()


async def _drop_remarks(unit: Unit, account: str, ids: Collection[str]) -> None:
    """A task names the uploads at hand that it was not shown, with their errors and warnings.

    A hold on the task does not keep these: they are the document's content, and not the task's.
    """
    gone: dict[str, list[Row]] = defaultdict(list)
    for row in await items.document_names(unit, account, ids):
        gone[row.home].append(row)
    # Where a name is no longer known, each remark goes that is of no document still stored.
    nameless = {home for home, rows in gone.items() if any(row.erased_at for row in rows)}
    stored: dict[str, list[Row]] = defaultdict(list)
    for row in await items.document_names_in(unit, account, nameless):
        stored[row.home].append(row)

    def is_of(remark: str, names: Iterable[str]) -> bool:
        return any(remark.startswith(name + after) for name in names for after in _AFTER_A_NAME)

    def goes(remark: str, task: Row) -> bool:
        if is_of(remark, (row.name for row in gone[task.home])):
            return True
        if task.home not in nameless or not any(after in remark for after in _AFTER_A_NAME):
            return False
        shown = (each["name"] for each in json.loads(task.exposure)["documents"])
        return not is_of(remark, [*shown, *(row.name for row in stored[task.home])])

    for task in await wiping.tasks_with_remarks(unit, account, gone):
        remarks = json.loads(task.notices)
        left = [_REMARK_ERASED if goes(each, task) else each for each in remarks]
        if left != remarks:
            unit.update(tasks, task.id, notices=json.dumps(list(dict.fromkeys(left))))
    await unit.flush()


async def _drop_stated_accounts(unit: Unit, account: str, stating: Collection[Row]) -> None:
    """Those that an erased document stated, from each turn's exposure."""
    turns = await wiping.whole_actions_of(unit, account, [task.id for task in stating])
    stored = [(tasks, "exposure", each) for each in stating]
    stored += [(actions, "own_exposure", each) for each in turns if each.own_exposure]
    for table, column, row in stored:
        exposure = Exposure.model_validate_json(getattr(row, column))
        ids = {each.document_id for each in exposure.accounts}
        gone = {e.id for e in await items.document_names(unit, account, ids) if e.erased_at}
        left = tuple(each for each in exposure.accounts if each.document_id not in gone)
        kept = exposure.model_copy(update={"accounts": left})
        unit.update(table, row.id, **{column: kept.model_dump_json()})


async def _drop_private_values(unit: Unit, account: str, briefed: Iterable[Row]) -> None:
    """A task that outlives a document has kept each value that was masked in it, quoted or not."""
    briefings = {task.id: Briefing.model_validate_json(task.briefing) for task in briefed}
    stating = await wiping.exposures_with_accounts(unit, account, briefings)
    keeping = {id_ for id_, briefing in briefings.items() if briefing.kept}
    held = await holds.covering(unit, account, keeping | {task.id for task in stating})
    for id_ in keeping - held.keys():
        emptied = briefings[id_].model_copy(update={"kept": {}})
        unit.update(tasks, id_, briefing=emptied.model_dump_json())
    await _drop_stated_accounts(unit, account, [task for task in stating if task.id not in held])


async def drop_values_of_expired(unit: Unit, account: str, ids: Iterable[str]) -> None:
    """For tasks whose hold has ended. A document that they were shown may have gone meanwhile."""
    briefed = await wiping.briefings_that_show_the_erased(unit, account, ids)
    await _drop_private_values(unit, account, briefed)


async def _search_again(unit: Unit, account: str, homes: Collection[str]) -> None:
    """A task's query quotes the customer's message before that is in its exposure."""
    for step in await wiping.drop_query_steps(unit, account, homes):
        unit.add_step("retrieve", account, step.subject, step.traceparent)


async def _remember_lookups(broker: Broker, unit: Unit, plan: Plan) -> None:
    """A recall of a lookup's result must outlast the result, and its action's arguments."""
    going = only("document", plan.goes), only("task", plan.goes)
    for row in await wiping.lookup_results_without_a_digest(unit, plan.account, *going):
        unit.update(documents, row.id, erased_id=repeats.digest(broker, plan.account, row))


async def _wipe_documents(broker: Broker, unit: Unit, plan: Plan, ids: list[str]) -> None:
    account = plan.account
    gone = await wiping.whole_documents(unit, account, ids)
    await _search_again(unit, account, {row.home for row in gone if row.from_customer})
    for row in gone:
        unit.update(documents, row.id, **tombstones.document(broker, row, unit.now))
        if digest := erased_ids.article_digest(broker, account, row.external_id):
            unit.update(documents, row.id, erased_id=digest)
    if suspected := {row.id for row in gone if row.suspicions != "[]"}:
        for alert in await wiping.injection_alerts(unit, account):
            if not suspected.isdisjoint(json.loads(alert.documents)):
                unit.update(alerts, alert.id, detectors="[]")
    await unit.flush()
    await _drop_private_values(unit, account, await wiping.briefings_that_show(unit, account, ids))
    await unit.flush()
    if broker.store.has_vectors:
        await vectors.remove(unit, ids)
    await wiping.drop_passages_and_files(unit, account, ids)


async def _wipe_record(broker: Broker, unit: Unit, account: str, key: str) -> None:
    """Its id can be an address, so all that is filed on it moves to the tombstone's key."""
    tombstone = tombstones.record_tombstone(broker, account, key)
    taken = await wiping.drop_records(unit, account, [key, tombstone])
    stored = {each.key: Record.model_validate_json(each.record) for each in taken}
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
    # It may have taken over the budgets of an erased look-alike.
    alike = await erased_ids.erased_records(broker, unit, account, key)
    await wiping.refile(unit, account, key, tombstone, [each.key for each in alike])


async def wipe(broker: Broker, unit: Unit, plan: Plan) -> None:
    """Afterwards, once this has committed, call `compaction.compact`."""
    await hold_history.forget_erased(broker, unit, plan)
    going = only("task", plan.goes), only("document", plan.goes)
    unattended = await customer_mail.homes_attended_by(unit, plan.account, *going)
    await attention.close_of(unit, plan.account, *going)
    await _stop_work(unit, plan)
    await _remember_lookups(broker, unit, plan)
    for ids in slices(only("task", plan.goes)):
        await _wipe_tasks(unit, plan.account, ids)
    await _drop_remarks(unit, plan.account, [*only("document", plan.goes), *plan.again])
    for ids in slices(only("document", plan.goes)):
        await _wipe_documents(broker, unit, plan, ids)
    await mail_tickets.wipe(broker, unit, plan.account, plan.tickets)
    for key in only("record", plan.goes):
        await _wipe_record(broker, unit, plan.account, key)
    await unit.flush()
    await needs_attention.of_mail_left_behind(unit, plan.account, unattended)
    if plan.goes:
        await dead_letters.empty_the_useless(unit)
    if only("document", plan.goes):
        await wiping.purge_word_index(unit)
