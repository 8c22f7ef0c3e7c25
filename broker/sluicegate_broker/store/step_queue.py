"""The table `steps`: open work, the windows, and the claims on steps that a broker does itself."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from sluicegate_contracts._topics import Share

from ..core.access import LOOKED_UP
from .controls import ALL, paused
from .pipeline_queries import BATCH, BATCH_BYTES, by_id
from .tables import (
    actions,
    documents,
    leases,
    mailbox_positions,
    notices,
    steps,
    tasks,
)
from .unit import Row, Stage, Unit

CLAIMED_AT_A_TIME = 64
# The stages whose steps a broker does itself.
OWN_STAGES: tuple[Stage, ...] = ("mask", "retrieve")
# For so long a step that one replica has taken is left alone by the others.
_CLAIM_SECONDS = 5
# An order's context is its tool, or else one of these, which are no tool's name.
NOTICE = "_notice"
POLL = "_poll"

s = steps.c
_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_BUT: sa.BindParameter[Any] = sa.bindparam("but", expanding=True)
_NOW: sa.BindParameter[float] = sa.bindparam("now")
_IN_STAGE = s.stage == sa.bindparam("stage")
_SENT = s.sent_at.is_not(None)
# Notices and polls have limits of their own, and take no place in the window.
_TAKES_A_PLACE = sa.and_(s.context != NOTICE, s.context != POLL)
_LIGHT = sa.select(*(column for column in s if column is not s.message))

_STAGES: sa.BindParameter[Any] = sa.bindparam("stages", expanding=True)
_STEPS = _LIGHT.where(s.stage.in_(_STAGES), s.id.in_(_IDS)).order_by(s.id).with_for_update()
# Only the pause of every account holds a notice back.
_PAUSED = paused(sa.case((s.context == NOTICE, ALL), else_=s.account), s.context)
# An account's steps in flight take its first turns, so the account with the fewest goes next.
_TURN = sa.func.row_number().over(partition_by=s.account, order_by=(_SENT.desc(), s.created_at))
_EVERYONE = Share()


def within(share: Share, account: sa.ColumnElement[str]) -> list[sa.ColumnElement[bool]]:
    """The conditions that keep a query to one pool's accounts: none, if there are no pools."""
    if share == _EVERYONE:
        return []
    listed = account.in_(sorted(share.listed))
    return [~listed if share.is_the_rest else listed]


@cache
def _next(share: Share) -> sa.Executable:
    counted = (_IN_STAGE, _SENT, _TAKES_A_PLACE, *within(share, s.account))
    in_flight = sa.select(sa.func.count()).where(*counted).scalar_subquery()
    queue = (
        sa.select(s.id, s.sent_at, s.created_at, s.size, _TURN.label("turn"))
        .where(_IN_STAGE, sa.or_(_SENT, s.due_at <= _NOW), *within(share, s.account))
        .where(sa.or_(s.stage != "order", ~_PAUSED), s.account.not_in(_BUT))
        .subquery()
    )
    return (
        sa.select(queue.c.id, queue.c.size, in_flight.label("in_flight"))
        .where(queue.c.sent_at.is_(None))
        .order_by(queue.c.turn, queue.c.created_at)
        .limit(BATCH)
    )


_WAITING_ACCOUNTS = sa.select(s.account).where(_IN_STAGE, ~_SENT, s.due_at <= _NOW).distinct()
_OWNERS = sa.union_all(
    sa.select(s.id, s.account).where(s.id.in_(_IDS)),
    sa.select(leases.c.id, leases.c.account).where(leases.c.id.in_(_IDS)),
    sa.select(notices.c.lease_id, notices.c.account).where(notices.c.lease_id.in_(_IDS)),
    sa.select(mailbox_positions.c.lease_id, mailbox_positions.c.account).where(
        mailbox_positions.c.lease_id.in_(_IDS)
    ),
)
_UNSENT = sa.select(steps).where(s.id.in_(_IDS), ~_SENT).with_for_update(skip_locked=True)
_DUE_STAGES = sa.select(s.stage).where(~_SENT, s.due_at <= _NOW).distinct()
_IN_WINDOWS = (
    sa.select(s.stage, s.account, sa.func.count(s.sent_at), sa.func.count())
    .where(s.stage.in_(_STAGES), sa.or_(_SENT, s.due_at <= _NOW), _TAKES_A_PLACE)
    .group_by(s.stage, s.account)
)
_NEVER_SENT = (
    steps.update().where(s.id.in_(_IDS), s.tries <= 1).values(sent_at=None, tries=0, due_at=_NOW)
)
_KEEP_CLAIMED = (
    steps.update()
    .where(s.id.in_(sa.select(s.id).where(s.id.in_(_IDS)).with_for_update(skip_locked=True)))
    .values(sent_at=None, due_at=sa.bindparam("until"))
)
_OPEN_STEPS = _LIGHT.where(_IN_STAGE, s.id.in_(_IDS)).order_by(s.created_at)
_OVERDUE_STEPS = (
    _LIGHT.where(_SENT, s.due_at <= _NOW).limit(BATCH).with_for_update(skip_locked=True)
)

_STILL_PARSING = sa.exists().where(
    documents.c.state == sa.literal_column("'parsing'"),
    documents.c.account == tasks.c.account,
    sa.or_(
        sa.and_(documents.c.home == tasks.c.home, documents.c.number <= tasks.c.last_document),
        documents.c.home == sa.literal(LOOKED_UP) + tasks.c.id,
        # A redraft is given the answers of the tasks before it, which had the same requester.
        sa.and_(
            tasks.c.redrafts.is_not(None),
            documents.c.home.startswith(LOOKED_UP),
            documents.c.uploader == tasks.c.requester,
            documents.c.record.is_not_distinct_from(tasks.c.record),
        ),
    ),
)
_STILL_LOOKING = sa.exists().where(
    actions.c.task_id == tasks.c.id,
    actions.c.lookup,
    actions.c.state.in_(("authorized", "executing")),
)


@cache
def _claim(stage: Stage, postgres: bool) -> sa.Executable:
    turn = sa.func.row_number().over(partition_by=s.account, order_by=s.created_at)
    due = sa.select(s.id, turn.label("turn")).where(
        s.stage == stage, s.due_at <= _NOW, s.account.not_in(_BUT)
    )
    if stage == "retrieve":
        due = due.join_from(steps, tasks, tasks.c.id == s.subject)
        due = due.where(~_STILL_PARSING, ~_STILL_LOOKING)
    queue, own = due.subquery(), steps.alias()
    taken = (
        sa.select(own.c.id)
        .join_from(own, queue, queue.c.id == own.c.id)
        .where(own.c.due_at <= _NOW)
        .order_by(queue.c.turn, own.c.created_at)
        .limit(CLAIMED_AT_A_TIME)
        .with_for_update(of=own, skip_locked=True)
    )
    claim = steps.update().where(s.id.in_(taken.cte("taken").prefix_with("MATERIALIZED").select()))
    # If a crash loses a claim, the step is only taken again, so it need not wait for the disk.
    lazily = [sa.func.set_config("synchronous_commit", "off", True)] if postgres else []
    return claim.values(due_at=sa.bindparam("until")).returning(s.id, *lazily)


_TASKS_OF_STEPS = sa.select(tasks).where(tasks.c.id.in_(sa.select(s.subject).where(s.id.in_(_IDS))))


async def lock_steps(unit: Unit, stages: Sequence[Stage], ids: Iterable[str]) -> dict[str, Row]:
    """The open steps with these ids, in these stages only: a drafter cannot answer an order."""
    return await by_id(unit, _STEPS, ids, stages=stages)


async def owners(unit: Unit, ids: Iterable[str]) -> dict[str, str]:
    """The account of each open step or lease with one of these ids."""
    return {id_: row.account for id_, row in (await by_id(unit, _OWNERS, ids)).items()}


async def waiting_accounts(unit: Unit, stage: Stage) -> list[str]:
    rows = await unit.rows(_WAITING_ACCOUNTS, {"stage": stage, "now": unit.now})
    return [row.account for row in rows]


async def claim_unsent(
    unit: Unit, stage: Stage, window: int, share: Share = _EVERYONE, but: Sequence[str] = ()
) -> tuple[list[Row], bool]:
    """The next steps to publish, and whether more may wait.

    They are taken round-robin by account, as far as the pool's window has room. `but` are
    accounts to pass over.
    """
    waiting = await unit.rows(_next(share), {"stage": stage, "now": unit.now, "but": but})
    if not waiting:
        return [], False
    room = window - waiting[0].in_flight
    ids, size = [], 0
    for step in waiting[: max(room, 0)]:
        if size < BATCH_BYTES:
            ids.append(step.id)
            size += step.size
    locked = await by_id(unit, _UNSENT, ids)
    claimed = [locked[id_] for id_ in ids if id_ in locked]
    return claimed, len(claimed) < len(waiting) or len(waiting) == BATCH


async def due_stages(unit: Unit) -> list[str]:
    """In any other stage, `claim_unsent` and `claim_own` would find nothing."""
    return [row.stage for row in await unit.rows(_DUE_STAGES, {"now": unit.now})]


async def claim_own(unit: Unit, stage: Stage, but: Sequence[str]) -> list[str]:
    """Take steps that a broker does itself, round-robin by all accounts `but` these.

    A task is retrieved for once its lookups have ended, and its documents are parsed.
    """
    values = {"now": unit.now, "until": unit.now + _CLAIM_SECONDS, "but": but}
    return [row.id for row in await unit.rows(_claim(stage, unit.postgres), values)]


async def keep_claimed(unit: Unit, ids: Sequence[str]) -> None:
    """For steps that this replica is still working on. They give up their places in the window.

    No deadline runs meanwhile. If the replica ends, they are soon sent or taken again.
    """
    await unit.execute(_KEEP_CLAIMED, {"ids": ids, "until": unit.now + _CLAIM_SECONDS})


async def open_steps(unit: Unit, stage: Stage, ids: Collection[str]) -> list[tuple[Row, Any]]:
    """Not locked. Each comes with its task, or with None if it is a document's."""
    found, its_tasks = await unit.together(
        by_id(unit, _OPEN_STEPS, ids, stage=stage), by_id(unit, _TASKS_OF_STEPS, ids)
    )
    return [(step, its_tasks.get(step.subject)) for step in found.values()]


async def in_windows(unit: Unit, stages: Sequence[Stage]) -> Sequence[Row]:
    """By stage and account: how many steps are in flight, and how many with those that wait."""
    return await unit.rows(_IN_WINDOWS, {"stages": stages, "now": unit.now})


async def never_sent(unit: Unit, ids: Sequence[str]) -> None:
    """Give steps to the outbox whose first send has failed."""
    await unit.execute(_NEVER_SENT, {"ids": ids, "now": unit.now})


async def overdue_steps(unit: Unit) -> Sequence[Row]:
    return await unit.rows(_OVERDUE_STEPS, {"now": unit.now})


async def resend_all(unit: Unit) -> None:
    """For a bus that lost its messages, as the in-memory one does when its process ends."""
    held = sa.or_(_SENT, s.stage.in_((*OWN_STAGES, "lease")))
    await unit.execute(steps.update().where(held).values(sent_at=None, due_at=unit.now))
