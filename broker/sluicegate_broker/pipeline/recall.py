"""Takes a poisoned document out of use, and stops all that it could still cause."""

import hashlib
import json
from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa

from sluicegate_infra import telemetry

from ..broker import Broker
from ..core.access import LIBRARY, LOOKED_UP
from ..core.approval import RECALLED, Action
from ..store import tables
from ..store.database import Store
from ..store.reach import TASK_STAGES, Reach
from ..store.reads import ACTIONS
from ..store.tables import documents, exposures, steps, tasks
from ..store.unit import Row, Unit
from . import actions, repeats

a, d, e, s, t = tables.actions.c, documents.c, exposures.c, steps.c, tasks.c
_AWAITED = "A document that it was waiting for has been recalled."
# Spelled as its index is.
_PENDING = sa.text("actions.state IN ('in_review', 'authorized')")
_TASKS_A_TURN = 5_000
_RECALLED_AMONG = (
    sa.select(d.id)
    .where(d.account == sa.bindparam("owner"), d.id.in_(sa.bindparam("ids", expanding=True)))
    .where(d.recalled_at.is_not(None))
    .order_by(d.number)
    .limit(1)
)
# Why a recall takes a document that has other bytes than the one that it names.
Taken = Literal["repeat", "made"]


async def _quarantine(unit: Unit, reach: Reach, actor: str) -> None:
    # No search finds a retired document. That the two times are equal tells `lift` whose it is.
    taking = documents.update().values(
        recalled_at=sa.func.coalesce(d.recalled_at, unit.now),
        retired_at=sa.func.coalesce(d.retired_at, unit.now),
    )
    # One that another recall has taken is now taken for the stronger of the two reasons.
    groups: tuple[tuple[Taken | None, Sequence[Row], tuple[Taken, ...]], ...] = (
        (None, reach.copies, ("repeat", "made")),
        ("repeat", reach.repeats, ("made",)),
        ("made", reach.made, ()),
    )
    for why, rows, weaker in groups:
        changed = [row for row in rows if row.recalled_at is None or row.recalled_as in weaker]
        if changed:
            await unit.execute(taking.where(reach.picks(changed)).values(recalled_as=why))
        for row in changed:
            _record(unit, reach.account, row.id, actor, reach.document.id, why)


def _record(
    unit: Unit, account: str, id_: str, actor: str | None, named: str, why: Taken | None
) -> None:
    unit.record(account, "document.recalled", id_, actor, named=named, taken_as=why or "copy")


def _take_new(unit: Unit, account: str, id_: str, named: str, why: Taken | None) -> None:
    unit.amend(documents, id_, recalled_at=unit.now, retired_at=unit.now, recalled_as=why)
    _record(unit, account, id_, None, named, why)


async def take_if_exposed(unit: Unit, action: Action, id_: str) -> None:
    """For a document that an action is filing. Its outcome can come long after a recall."""
    if shown := [each.id for each in action.exposure.documents]:
        account = action.grant.session.account
        if found := await unit.rows(_RECALLED_AMONG, {"owner": account, "ids": shown}):
            _take_new(unit, account, id_, found[0].id, "made")


async def take_if_repeated(
    broker: Broker, unit: Unit, row: Row, action: Action, id_: str, content: bytes
) -> None:
    """The same for a lookup's result, which may also bring back what has been recalled."""
    sha256 = hashlib.sha256(content).hexdigest()
    # An erased document keeps only the keyed digest, and its recall still stands.
    hashes = [sha256, broker.pseudonym(row.account, sha256)]
    alike = sa.select(d.id).where(d.account == row.account, d.sha256.in_(hashes), repeats.NAMED)
    if named := (await unit.execute(alike.order_by(d.number).limit(1))).scalar():
        _take_new(unit, row.account, id_, named, None)
    elif named := await repeats.barred_by(broker, unit, row):
        _take_new(unit, row.account, id_, named, "repeat")
    else:
        await take_if_exposed(unit, action, id_)


async def _mark_those_that_could_go_on(unit: Unit, reach: Reach) -> None:
    """A marked task is never retried, and its actions are never approved, edited or leased."""
    own = sa.select(a.task_id).where(a.account == reach.account)
    # Each has a deadline, and those are indexed.
    executing = own.where(a.state == "executing", a.due_at.is_not(None))
    with_open_action = sa.union(own.where(_PENDING), executing)
    fetched = sa.select(sa.func.substr(d.home, len(LOOKED_UP) + 1)).where(
        reach.picks(reach.in_use), d.home.startswith(LOOKED_UP)
    )
    for which in (
        sa.and_(reach.was_shown_to(t.id), t.state.in_(("running", "failed"))),
        sa.and_(reach.was_shown_to(t.id), t.id.in_(with_open_action)),
        t.id.in_(fetched),
    ):
        unmarked = tasks.update().where(t.account == reach.account, t.recalled_at.is_(None))
        await unit.execute(unmarked.where(which).values(recalled_at=unit.now))


async def _stop_tasks(unit: Unit, reach: Reach) -> int:
    running = await reach.running(unit)
    for task in running:
        error = {"code": RECALLED.code, "detail": RECALLED.sentence if task.shown else _AWAITED}
        unit.update(tasks, task.id, state="failed", error=json.dumps(error))
        unit.record(
            reach.account, "task.failed", task.id, code=RECALLED.code, document=reach.document.id
        )
        unit.changed.add(task.id)
        span = telemetry.start_span("task failed", task.traceparent)
        telemetry.mark_failed(span, RECALLED.code)
        unit.spans.append(span)
    await unit.flush()
    # A worker's answer to a step that is gone is only counted.
    stopped = sa.exists().where(t.id == s.subject, t.state == "failed")
    own = sa.and_(s.account == reach.account, s.stage.in_(TASK_STAGES))
    await unit.execute(steps.delete().where(own, stopped))
    unit.stages.update(TASK_STAGES)
    return len(running)


async def _freeze_actions(unit: Unit, reach: Reach) -> int:
    pending = await unit.rows(
        ACTIONS.where(a.account == reach.account, _PENDING, t.recalled_at.is_not(None))
    )
    for row in pending:
        actions.void(unit, row, RECALLED)
    return sum(row.doubted_at is None for row in pending)


async def recall(unit: Unit, reach: Reach, actor: str) -> tuple[int, int]:
    """Gives how many tasks it stopped, and how many actions it froze. The unit must be alone."""
    await _quarantine(unit, reach, actor)
    await _mark_those_that_could_go_on(unit, reach)
    return await _stop_tasks(unit, reach), await _freeze_actions(unit, reach)


async def mark_the_rest(store: Store, reach: Reach) -> None:
    """These tasks can cause nothing more. They may be very many, so the flow does not wait."""
    after: str | None = ""
    while after is not None:
        async with store.in_flow() as unit:
            await unit.lock(f"recall:{reach.account}")
            later = sa.select(e.task_id).where(reach.shown, e.task_id > after)
            edge = later.order_by(e.task_id).offset(_TASKS_A_TURN).limit(1)
            after = (await unit.execute(edge)).scalar()
            turn = later if after is None else later.where(e.task_id <= after)
            await unit.execute(
                tasks.update()
                .where(t.id.in_(turn), t.recalled_at.is_(None))
                .values(recalled_at=unit.now)
            )


async def lift(broker: Broker, unit: Unit, reach: Reach, actor: str) -> None:
    """Only the documents come back. Stopped tasks and frozen actions stay as they are."""
    still_reached = await reach.of_other_recalls(broker, unit)
    followers = (row for row in (*reach.repeats, *reach.made) if row.id not in still_reached)
    back = [row for row in (*reach.copies, *followers) if row.recalled_at is not None]
    other = documents.alias("other").c
    has_other_version = sa.exists().where(
        other.account == d.account,
        other.home == LIBRARY,
        other.external_id == d.external_id,
        other.state != "failed",
        sa.or_(other.number > d.number, other.retired_at.is_(None)),
    )
    recalled = documents.update().where(reach.picks(back))
    # A retired document loses its vectors.
    being_embedded = sa.exists().where(s.stage == "embed", s.subject == d.id)
    lacks_vectors = sa.and_(d.vectors.is_(None), d.state == "ready", ~being_embedded)
    await unit.execute(
        recalled.where(d.retired_at == d.recalled_at, d.erased_at.is_(None))
        .where(sa.or_(d.external_id.is_(None), ~has_other_version))
        .values(retired_at=None, vectors=sa.case((lacks_vectors, "missing"), else_=d.vectors))
    )
    await unit.execute(recalled.values(recalled_at=None, recalled_as=None))
    for row in back:
        unit.record(reach.account, "document.recall_lifted", row.id, actor, named=reach.document.id)
