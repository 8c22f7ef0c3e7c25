"""Answers a claim: checks everything again, and leases the exact request (guarantees 7, 8)."""

from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate_contracts import Claim

from ..broker import Broker
from ..config.checked import Config
from ..core import at_most, budgets
from ..core.approval import NOT_PERMITTED, RESERVING, REVOKED, WITHDRAWN, Action, Void
from ..core.history import objections
from ..notices.delivery import lease_notices
from ..store import configurations, controls, pending_actions, pipeline_queries, reservations
from ..store.history import Histories
from ..store.reservations import Reservations
from ..store.unit import Row, Unit
from . import actions, changes, idempotency, leases, outbox, source_holds
from .batches import TooLargeTogether, answered
from .polls import lease_polls

_KEY_FORGOTTEN = Void("expired", "key_forgotten", "The endpoint may have forgotten its key by now.")
_SENT_BEFORE = Void(
    "superseded", "sent_before_restore", "It ran for this record before the database was restored."
)
# A share of a day's budget that is this near its end may already have gone to another action.
_LAPSES_AFTER_SECONDS = budgets.DAY_SECONDS - 60
_BUDGET_WAIT_SECONDS = 300
_RESTORED = "It waits until an operator has reconciled the restored database."


@dataclass(frozen=True)
class _Present:
    """What the store now says about a batch of actions."""

    versions: dict[tuple[str, str], int]
    revoked: set[tuple[str, str]]
    # Ids of actions.
    sent_before_restore: set[str]
    withdrawn: set[str]
    reserved: Reservations
    histories: Histories


def _has_lapsed(unit: Unit, row: Row, action: Action) -> bool:
    """Whether it has waited so long that it no longer counts against a day's budget."""
    daily = any(each.per == "day" for each in action.tool.budgets)
    return daily and unit.now - row.reserved_at >= _LAPSES_AFTER_SECONDS


async def _present(broker: Broker, unit: Unit, batch: Sequence[tuple[Row, Action]]) -> _Present:
    people = {(row.account, user) for row, action in batch for user in action.people}
    once = {
        row.id: idempotency.first_key(broker, row.account, row.record, row.tool)
        for row, action in batch
        if action.tool.limited_on_record
    }
    limited = [(r.task_id, a.grant) for r, a in batch if a.tool.budgets or a.tool.at_most]
    lapsed = [action.grant for row, action in batch if _has_lapsed(unit, row, action)]
    await reservations.lock(unit, lapsed)
    with_history = (r for r, _ in batch if r.id in once or (r.unreviewed and not r.lookup))
    versions, revoked, (sent, withdrawn), reserved, histories = await unit.together(
        pipeline_queries.record_versions(unit, (row for row, _ in batch)),
        controls.revoked_among(unit, people),
        unit.together(
            controls.sent_before_restore(unit, once.values()),
            pending_actions.on_withdrawn_uploads(unit, (action for _, action in batch)),
        ),
        Reservations.of_tasks(unit, limited, day=bool(lapsed)),
        Histories.around(unit, with_history),
    )
    sent_ids = {id_ for id_, key in once.items() if key in sent}
    return _Present(versions, revoked, sent_ids, withdrawn, reserved, histories)


def _no_room(
    row: Row, action: Action, now: _Present, day: bool, unreviewed: bool = False
) -> str | None:
    """A sentence on a budget that is full, of those by the day or else of the others."""
    limits = [each for each in action.tool.budgets if (each.per == "day") == day]
    others = now.reserved.seen_by(row.task_id, action.grant, without=row.id)[row.tool]
    return budgets.exceeded(limits, others, action.tool.cost(action.decision.arguments), unreviewed)


def _barred(config: Config, unit: Unit, row: Row, action: Action, now: _Present) -> Void | None:
    """Why an authorized action may not be sent after all."""
    if why := actions.check_present(config, row, action, unit.now, now.versions):
        return why
    if any((row.account, user) in now.revoked for user in action.people):
        return REVOKED
    if row.id in now.withdrawn:
        return WITHDRAWN
    if not action.may_run(config.policy):
        return NOT_PERMITTED
    if row.unreviewed and not row.lookup:
        for each in objections(row.tool, action.tool, now.histories.of(row)):
            sentence = f"{each.sentence} Redraft it, for a person to review it."
            return Void("superseded", each.code, sentence)
        reserved = now.reserved.seen_by(row.task_id, action.grant, without=row.id)[row.tool]
        cost, calls = action.tool.cost(action.decision.arguments), action.exposure.calls
        for code, sentence in at_most.breaches(action.grant, calls, action.tool, reserved, cost):
            return Void("superseded", code, f"{sentence} Redraft it, for a person to review it.")
    # Of a tool that may run again, the restore has forgotten the values and sums. A person decides.
    if row.id in now.sent_before_restore and (action.tool.once_per_record or row.unreviewed):
        return _SENT_BEFORE
    # An action that was thought not sent can turn out done after this one took its share.
    if full := _no_room(row, action, now, day=False):
        return Void("superseded", "budget_exceeded", full)
    if row.doubted_at is not None and (request := action.tool.request):
        forgotten_at = row.doubted_at + request.idempotency_hours * 3_600
        if leases.quiet_from(config, unit, action) >= forgotten_at:
            return _KEY_FORGOTTEN
    return None


def _day_is_full(unit: Unit, row: Row, action: Action, now: _Present) -> str | None:
    """An action whose share has lapsed, as in a long pause, needs a new one to be sent."""
    if not _has_lapsed(unit, row, action):
        return None
    return _no_room(row, action, now, day=True) or (
        _no_room(row, action, now, day=True, unreviewed=True) if row.unreviewed else None
    )


async def grant_leases(broker: Broker, unit: Unit, claims: Sequence[Claim]) -> None:
    """The first claim uses up its order, so no other claim can win that attempt.

    The transaction shares `controls.LOCK`, so no lease is granted after a pause has returned,
    nor under the old configuration after a reload has.
    """
    broker = broker.snapshot()
    config = broker.config
    # A lease to a key that its executor has dropped would only turn into `unknown`.
    needed_until = unit.now + leases.MARGIN_SECONDS
    live = [claim for claim in claims if claim.key_held_until.timestamp() > needed_until]
    pairs = await lease_notices(broker, unit, await answered(broker, unit, ("order",), live))
    pairs = await lease_polls(broker, unit, pairs)
    rows = await pipeline_queries.lock_actions(unit, (step.subject for _, step in pairs))
    live_rows = (row for row in rows.values() if row.state in ("authorized", "unknown"))
    batch = {row.id: (row, actions.load(row)) for row in live_rows}
    authorized = [each for each in batch.values() if each[0].state == "authorized"]
    now, pauses, held = await unit.together(
        _present(broker, unit, authorized),
        controls.pauses_before_leasing(unit, {row.account for row in rows.values()}),
        source_holds.held_among(config, unit, authorized),
    )
    size = 0
    for claim, step in pairs:
        unit.finish_step(step)
        if step.subject not in batch:
            continue
        row, action = batch.pop(step.subject)
        if row.state == "unknown" and not leases.may_be_checked(config, unit, row, action):
            if await configurations.is_behind(unit, config.folder_revision):
                actions.order(unit, row, step.traceparent, changes.BEHIND_SECONDS)
            continue
        if pauses.restored and row.state == "authorized" and not row.lookup:
            # Ending that pause orders it again. Only then is it known what to judge it by.
            actions.explain(unit, row, "restored", _RESTORED)
        elif row.state == "authorized" and (why := _barred(config, unit, row, action, now)):
            told = await changes.void_or_carry_over(broker, unit, [(row, why)])
            if told[row.id] == changes.BEHIND:
                actions.order(unit, row, step.traceparent, changes.BEHIND_SECONDS)
        elif pauses.cover(row.account, row.tool):
            # The outbox holds this one back until the pause ends.
            actions.order(unit, row, step.traceparent)
        elif row.id in held:
            source_holds.hold(unit, row, held[row.id], step.traceparent)
        elif row.state == "authorized" and (full := _day_is_full(unit, row, action, now)):
            actions.explain(unit, row, "awaits_budget", f"It waits for room in a budget. {full}")
            actions.order(unit, row, step.traceparent, _BUDGET_WAIT_SECONDS)
        elif size > pipeline_queries.BATCH_BYTES:
            raise TooLargeTogether
        else:
            size += await leases.grant(broker, unit, row, action, claim, now.histories.of(row))
        for state in (state for moved, state, _ in unit.moves[-1:] if moved is row):
            if state not in RESERVING:
                now.reserved.release(row.id)
            elif state == "executing" and _has_lapsed(unit, row, action):
                now.reserved.reserve(row.task_id, action)
    outbox.send_after_commit(broker, unit, outbox.Windows(["lease"]))
