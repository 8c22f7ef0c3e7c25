"""What an account has used of the models, by workflow and by day."""

from collections import defaultdict
from datetime import date, timedelta

from ..config.usage import DailyCap
from ..core.base import Refusal, Value
from ..pipeline import daily_cap, usage
from ..pipeline.usage import Usage
from ..store import token_counts
from ..store.unit import Row
from .caller import Caller, for_roles
from .views import Cause

_EPOCH = date(1970, 1, 1)
_USUAL_DAYS, _MOST_DAYS = 30, 366


class UsageQuery(Value):
    """Days in UTC, both included. By default they are the last 30."""

    since: date | None = None
    through: date | None = None


class WorkflowUsage(Value):
    """`workflow` is null for the embedding of documents."""

    workflow: str | None
    usage: Usage


class DayUsage(Value):
    day: date
    usage: Usage
    workflows: list[WorkflowUsage]


class UsageTotals(Value):
    """`days` has only those with any use. `refusal` is what a new task would get now."""

    since: date
    through: date
    usage: Usage
    workflows: list[WorkflowUsage]
    days: list[DayUsage]
    today: Usage
    daily_cap: DailyCap | None
    refusal: Cause | None


def _by_workflow(caller: Caller, rows: list[Row]) -> list[WorkflowUsage]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.workflow].append(row)
    return [
        WorkflowUsage(workflow=name or None, usage=usage.of(caller.broker.config.usage, its))
        for name, its in sorted(grouped.items())
    ]


def _period(asked: UsageQuery, today: int) -> tuple[int, int]:
    last = (asked.through - _EPOCH).days if asked.through else today
    first = (asked.since - _EPOCH).days if asked.since else max(last - _USUAL_DAYS + 1, 0)
    if not 0 <= last - first < _MOST_DAYS:
        detail = f"since: must not be after `through`, and a period has at most {_MOST_DAYS} days"
        raise Refusal("invalid", "invalid_request", detail)
    return first, last


@for_roles("auditor", "admin")
async def totals(caller: Caller, asked: UsageQuery) -> UsageTotals:
    settings, account = caller.broker.config.usage, caller.session.account
    async with caller.transaction() as unit:
        today = token_counts.day_of(unit.now)
        first, last = _period(asked, today)
        rows, todays, full = await unit.together(
            token_counts.totals(unit, [account], first, last),
            token_counts.totals(unit, [account], today, today),
            daily_cap.why_full(settings, unit, account),
        )
    by_day = defaultdict(list)
    for row in rows:
        by_day[_EPOCH + timedelta(row.day)].append(row)
    return UsageTotals(
        since=_EPOCH + timedelta(first),
        through=_EPOCH + timedelta(last),
        usage=usage.of(settings, rows),
        workflows=_by_workflow(caller, list(rows)),
        days=[
            DayUsage(day=day, usage=usage.of(settings, its), workflows=_by_workflow(caller, its))
            for day, its in sorted(by_day.items())
        ],
        today=usage.of(settings, todays),
        daily_cap=settings.cap_of(account),
        refusal=Cause(code=full.code, detail=full.detail) if full else None,
    )


async def why_no_task(caller: Caller) -> str | None:
    """For those who wait for drafts. Anyone who starts a task would be told the same."""
    async with caller.transaction() as unit:
        full = await daily_cap.why_full(caller.broker.config.usage, unit, caller.session.account)
    return full.detail if full else None
