"""Pending work outlives a change of its record, tool or connector, as a new version that is held.

It asks no child, so it can run under the locks of the push, approval or lease that meets it.
"""

import hmac
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from ..broker import Broker
from ..config.checked import Config
from ..core import changes
from ..core.approval import (
    DIGEST_CHANGED,
    NOT_PERMITTED,
    RECORD_CHANGED,
    RESULT_CHANGED,
    Action,
    Void,
)
from ..core.base import Refusal
from ..core.decide import State, decide
from ..core.differences import Changes
from ..core.grant import Grant, Narrowing, check_may_start, freeze
from ..core.history import LIVE, PastAction
from ..core.records import Record
from ..core.redraft import narrowing_of
from ..store import configurations, pending_actions, pipeline_queries
from ..store.history import Histories
from ..store.reservations import Reservations
from ..store.tables import tasks
from ..store.unit import Row, Unit, as_row, new_id
from ..text.findings import MARKS
from . import actions, proposals
from .stale_marks import marks_under

_RECORDS_AT_A_TIME = 25
# The causes that an action can outlive.
_OUTLIVED = (RECORD_CHANGED, DIGEST_CHANGED)
# It voids nothing: the action is left to a broker that has the newest configuration.
BEHIND = Void(
    "superseded",
    "broker_behind",
    "This broker does not have the newest configuration yet, and did nothing. Try again shortly.",
)
BEHIND_SECONDS = 1


@dataclass(frozen=True)
class Fate:
    """What becomes of a pending action that may no longer run as it is."""

    row: Row
    why: Void
    new: Action | None = None
    history: Sequence[PastAction] = ()


def _task_of(action: Row) -> Row:
    """As much of its task as `add_action` reads, from an action's row that was joined to it."""
    known = {key: getattr(action, key) for key in ("account", "record", "traceparent")}
    return as_row(tasks, known | {"id": action.task_id})


def _is_as_decided(row: Row, action: Action) -> bool:
    """A row that someone altered in the database must not get a new digest."""
    version = action.grant.record.version if action.grant.record else None
    return hmac.compare_digest(row.digest, action.digest(version, row.revision))


def _grant_today(config: Config, row: Row, action: Action, record: Record | None) -> Grant | None:
    """None if the action cannot outlive a change."""
    if row.lookup or row.attempts or row.doubted_at is not None or not _is_as_decided(row, action):
        return None
    old = action.grant
    if record and record.opened_by_mail and old.record and old.record.version == record.version:
        # It may have been frozen without the subject of a recalled mail.
        record = old.record
    try:
        workflow = check_may_start(config.workflows.get(old.workflow), old.session)
        if workflow.record != (old.record and old.record.kind) or row.tool not in workflow.tools:
            return None
        limits = narrowing_of(old.model_copy(update={"names_tools": True}), workflow).tools or {}
        fresh = freeze(
            old.workflow,
            workflow,
            old.session,
            config.records.get(workflow.record or ""),
            record,
            Narrowing(tools={row.tool: limits[row.tool]}),
            config.connectors_for(row.account),
            old.last_document,
        )
    except Refusal:
        return None
    new_connector = config.revision(row.account, action.tool) != row.revision
    same_route = row.route is not None and row.route == config.route(row.account, action.tool)
    sending = Changes(
        connector=new_connector and not same_route, sender_name=new_connector and same_route
    )
    return changes.own_grant(action, fresh, sending)


def _new_version(
    config: Config,
    row: Row,
    action: Action,
    grant: Grant | None,
    history: Sequence[PastAction],
    reserved: Reservations,
) -> Action | str | None:
    """A sentence if it is a budget that allows none."""
    most_bytes = config.limits.file_bytes
    examined = grant and changes.examine_again(action, grant, most_bytes, config.minor_units)
    if not (grant and examined):
        return None
    siblings = (e for e in history if (e.task, e.tool) == (row.task_id, row.tool))
    state = State(
        policy=config.policy,
        record_version=grant.record.version if grant.record else None,
        earlier_calls={row.tool: sum(each.state in LIVE for each in siblings)},
        reserved=reserved.seen_by(row.task_id, grant),
        history=history,
    )
    decision = decide(grant, action.exposure, state, examined)
    if decision.verdict != "review":
        return decision.explanation if decision.reasons == ("budget_exceeded",) else None
    salt, total = secrets.token_hex(32), decision.total or Decimal(0)
    return Action(new_id("act"), grant, action.exposure, decision, salt, total, action.editors)


async def fates(
    config: Config, unit: Unit, voided: Sequence[tuple[Row, Void]], ended: Iterable[str] = ()
) -> list[Fate]:
    """It only reads. `ended` are the ids of other actions, which are taken to have been voided."""
    changed = {row.id: (row, actions.load(row)) for row, why in voided if why in _OUTLIVED}
    rows = [row for row, _ in changed.values()]
    stored, histories = await unit.together(
        pipeline_queries.load_records(unit, rows), Histories.around(unit, rows)
    )
    grants = {
        row.id: _grant_today(config, row, action, stored.get((row.account, row.record)))
        for row, action in changed.values()
    }
    # The new version is held, and reserves nothing. So this takes no lock on the budgets, and
    # leaves those by the day to the approval. Today's budgets say what there is to read.
    today = [(row.task_id, grant) for row in rows if (grant := grants[row.id])]
    reserved = await Reservations.of_tasks(unit, today, day=False)
    for id_ in (*ended, *(row.id for row, _ in voided)):
        reserved.release(id_)
    found = []
    for row, why in voided:
        if row.id not in changed:
            found.append(Fate(row, why))
            continue
        history = histories.of(row)
        new = _new_version(config, row, changed[row.id][1], grants[row.id], history, reserved)
        if isinstance(new, str):
            found.append(Fate(row, replace(why, sentence=f"{why.sentence} {new}")))
        else:
            found.append(Fate(row, why, new, history))
    return found


def _rests_on_configuration(config: Config, row: Row, why: Void) -> bool:
    if why in _OUTLIVED or why.code == "tool_withdrawn":
        return bool(actions.revision_now(config, row, actions.load(row)) != row.revision)
    return why in (NOT_PERMITTED, RESULT_CHANGED)


async def void_or_carry_over(
    broker: Broker, unit: Unit, voided: Sequence[tuple[Row, Void]]
) -> dict[str, Void]:
    """End these locked, pending actions. Gives by id what became of each, to tell a caller."""
    config, told = broker.config, {}
    disputed = [row.id for row, why in voided if _rests_on_configuration(config, row, why)]
    # Or two replicas would carry an action back and forth, and to the looser of their rules.
    if disputed and await configurations.is_behind(unit, config.folder_revision):
        told = dict.fromkeys(disputed, BEHIND)
    for fate in await fates(config, unit, [each for each in voided if each[0].id not in told]):
        row, why, new = fate.row, fate.why, fate.new
        told[row.id] = why
        if new is None:
            actions.void(unit, row, why)
            continue
        actions.void(unit, row, why, replaced_by=new.id)
        marks = marks_under(new.grant, MARKS.validate_json(row.marks))
        place = proposals.Place(row.position, row.round, fate.history, replaces=row)
        proposals.add_held(broker, unit, _task_of(row), new, marks, place)
        told[row.id] = replace(why, sentence=f"{why.sentence} The new version is {new.id}.")
    return told


async def after_push(
    broker: Broker, unit: Unit, account: str, revised: Mapping[str, Record]
) -> None:
    """For records that this transaction has just changed, by key."""
    versions = {(account, key): record.version for key, record in revised.items()}
    rows = await pending_actions.lock_on_records(unit, account, list(revised))
    keys = sorted({row.record for row in rows})
    # Each slice waits for its reads, so a large batch does not keep other requests from running.
    for at in range(0, len(keys), _RECORDS_AT_A_TIME):
        some, voided = set(keys[at : at + _RECORDS_AT_A_TIME]), []
        for row in (each for each in rows if each.record in some):
            why = actions.check_present(broker.config, row, actions.load(row), unit.now, versions)
            voided.append((row, why or RECORD_CHANGED))
        await void_or_carry_over(broker, unit, voided)
