"""Turns the actions that are due into notices, many to one."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sluicegate_infra import telemetry

from ..config.checked import Config
from ..config.notices import Event, Target
from ..store import notices, tables
from ..store.damage import BAD_DATA, working_on
from ..store.unit import Row, Unit, new_id

MOST_ACTIONS = 100
# The account, target and event that a notice's actions share.
_Key = tuple[str, str, Event]
# An action's id, and the time that the notice gives for it.
_Timed = tuple[str, float]


def _reminder_at(row: Row, target: Target) -> float | None:
    wanted = row.state == "in_review" and "expiring" in target.events
    return row.expires_at - target.hours_before_expiry * 3_600 if wanted else None


def _news(config: Config, now: float, row: Row, target: Target) -> tuple[Event, float] | None:
    """The most pressing thing to say of an action now, with its time."""
    if row.state == "unknown":
        # An older one is from before notices were turned on.
        recent = now - row.notice_due_at < config.limits.approval_hours * 3_600
        return ("unknown", row.notice_due_at) if recent else None
    if (reminder_at := _reminder_at(row, target)) is not None and reminder_at <= now:
        return "expiring", row.expires_at
    # Any later time is that of another target's reminder.
    return ("held", row.created_at) if row.notice_due_at == row.created_at else None


def _add_notice(config: Config, unit: Unit, key: _Key, times: Sequence[_Timed]) -> None:
    account, name, event = key
    # A trace of its own, since it can speak of many tasks.
    span = telemetry.start_span(f"notice {event}")
    unit.spans.append(span)
    unit.insert(
        tables.notices,
        id=new_id("note"),
        account=account,
        target=name,
        event=event,
        actions=json.dumps(dict(times)),
        attempts=0,
        due_at=unit.now + config.notices[name].gather_seconds,
        traceparent=telemetry.traceparent(span),
        created_at=unit.now,
    )


def _gathered(notice: Row) -> list[_Timed]:
    """Nothing is added to a damaged notice. It is reported when it is due."""
    try:
        return list(json.loads(notice.actions).items())
    except BAD_DATA:
        return []


async def _file(config: Config, unit: Unit, news: Mapping[_Key, list[_Timed]]) -> None:
    """Fill up the notices that are gathering, and start new ones for the rest."""
    rows = await notices.still_gathering(unit, {account for account, _, _ in news})
    newest = {(row.account, row.target, row.event): row for row in rows}
    for key, times in news.items():
        if (notice := newest.get(key)) and (earlier := _gathered(notice)):
            times = [*earlier, *times]
            filled, times = json.dumps(dict(times[:MOST_ACTIONS])), times[MOST_ACTIONS:]
            await notices.change(unit, notice, actions=filled)
        for at in range(0, len(times), MOST_ACTIONS):
            _add_notice(config, unit, key, times[at : at + MOST_ACTIONS])


def _add_news(config: Config, unit: Unit, row: Row, news: dict[_Key, list[_Timed]]) -> None:
    told, reminders = set(json.loads(row.noticed or "[]")), []
    for name, target in config.notices_for(row.account).items():
        if (at := _reminder_at(row, target)) is not None and at > unit.now:
            reminders.append(at)
        if found := _news(config, unit.now, row, target):
            event, at = found
            if event in target.events and f"{name}.{event}" not in told:
                told.add(f"{name}.{event}")
                news[row.account, name, event].append((row.id, at))
    next_at = min(reminders, default=None)
    unit.update(tables.actions, row.id, noticed=json.dumps(sorted(told)), notice_due_at=next_at)


async def gather(config: Config, unit: Unit) -> bool:
    """Take one batch, and say whether there was one. The caller holds the loop's lock."""
    rows = await notices.lock_due_actions(unit)
    news: dict[_Key, list[_Timed]] = defaultdict(list)
    for row in rows:
        with working_on(row, tables.actions.c.notice_due_at):
            _add_news(config, unit, row, news)
    if news:
        await _file(config, unit, news)
    return bool(rows)
