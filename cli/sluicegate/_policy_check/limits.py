"""How often a tool can run and how much it can move: checks 5, 11, 22 and 23. None is no limit."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from sluicegate_broker.config.policy.question import Fields, possible_values
from sluicegate_broker.config.policy.ranges import Case, Range, least
from sluicegate_broker.core.budgets import Budget, Scope
from sluicegate_broker.core.workflow import Tool

# A task has one record, but reviews can spread either over many days.
_HELD_BY: dict[Scope, tuple[Scope, ...]] = {
    "task": ("task", "record"),
    "record": ("record",),
    "day": ("day",),
}


def _budgets(tool: Tool, reviewed: bool, scope: Scope) -> list[Budget]:
    return [b for b in tool.budgets if b.per in _HELD_BY[scope] and not (reviewed and b.unreviewed)]


def most_runs(tool: Tool, reviewed: bool) -> dict[Scope, int | None]:
    counts = {}
    for scope in _HELD_BY:
        limits = [budget.count for budget in _budgets(tool, reviewed, scope) if budget.count]
        counts[scope] = min([*limits, tool.max_calls] if scope == "task" else limits, default=None)
    return counts


def _threshold(when: Sequence[Case], *subjects: str) -> Decimal | None:
    """The highest that the policy lets through, of subjects that each bound the amount."""
    tops = [least(*(case.get(each, Range()).at_most for each in subjects)) for case in when]
    return None if None in tops else max(top for top in tops if top is not None)


def most_money(
    tool: Tool,
    reviewed: bool,
    fields: Fields,
    when: Sequence[Case],
    amount_subject: str | None,
    has_record: bool,
) -> dict[Literal["each", Scope], Decimal | None]:
    """Budgets and thresholds see a tool's one amount, so with several nothing limits them."""
    if not (tool.amount and amount_subject):
        return {"each": None, "task": None, "record": None, "day": None}
    above = None if reviewed else tool.second_reviewer_above
    total = least(_threshold(when, "context.total"), None if above is None else Decimal(above))
    sums = {
        scope: least(*(Decimal(b.sum) for b in _budgets(tool, reviewed, scope) if b.sum))
        for scope in _HELD_BY
    }
    listed = map(Decimal, possible_values(tool.arguments[tool.amount], fields))
    by_policy = _threshold(when, "context.total", amount_subject)
    each = least(by_policy, total, max(listed, default=None), *sums.values())
    money: dict[Literal["each", Scope], Decimal | None] = {"each": each}
    for scope, count in most_runs(tool, reviewed).items():
        totalled = scope == "task" or (scope == "record" and has_record)
        by_count = None if count is None or each is None else count * each
        money[scope] = least(sums[scope], total if totalled else None, by_count)
    return money
