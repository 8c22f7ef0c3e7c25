"""Budgets: how often a tool may run, and how much money it may move."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from sluicegate_contracts._fields import Name

from .base import Value
from .values import DECIMAL, folded

Amount = Annotated[str, Field(pattern=DECIMAL)]
Currency = Annotated[str, Field(pattern=r"^[A-Z]{3}$")]
# A day is the last 24 hours in one account, so that midnight does not double it.
Scope = Literal["task", "record", "day"]
DAY_SECONDS = 86_400
_WHERE: dict[Scope, str] = {"task": "in one task", "record": "on one record", "day": "in 24 hours"}


class Budget(Value):
    """A `sum` holds for each currency by itself.

    Past it an action is denied. With `unreviewed`, it counts only what ran with no reviewer, and
    past it an action waits for one.
    """

    # By `value` it counts the actions on one record that have the same `argument`.
    per: Literal[Scope, "value"]
    argument: Name | None = Field(None, exclude_if=not_)
    count: Annotated[StrictInt, Field(ge=1)] | None = None
    sum: Amount | None = None
    unreviewed: StrictBool = False

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.count is None and self.sum is None:
            raise ValueError("a budget needs a `count` or a `sum`")
        if (self.per == "value") != bool(self.argument):
            raise ValueError('`per = "value"` and `argument` go together')
        return self


@dataclass(frozen=True)
class Cost:
    """What one action takes from its tool's budgets, besides a count of one."""

    amount: Decimal = Decimal(0)
    currency: str = ""
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Reserved:
    """Some authorized actions of one tool, which are not known to have come to nothing."""

    per: Scope | str  # For an action on another record, its `payee_key`.
    unreviewed: bool
    currency: str
    count: int
    sum: Decimal
    # Of a single action, where a budget counts by value. An erased one has none.
    arguments: Mapping[str, object] = field(default_factory=dict)


def taken_by(cost: Cost, unreviewed: bool = True) -> list[Reserved]:
    """What an action that may run reserves."""
    return [Reserved(p, unreviewed, cost.currency, 1, cost.amount, cost.arguments) for p in _WHERE]


def exceeded(
    budgets: Sequence[Budget], reserved: Sequence[Reserved], cost: Cost, unreviewed: bool
) -> str | None:
    """A sentence on the first budget of this kind that has no room for one more action."""
    for budget in (each for each in budgets if each.unreviewed == unreviewed):
        per = "record" if budget.per == "value" else budget.per
        used = [r for r in reserved if r.per == per and (r.unreviewed or not unreviewed)]
        how = f"{'unreviewed ' if unreviewed else ''}{_WHERE[per]}"
        if key := budget.argument:
            value = folded(str(cost.arguments[key]))
            used = [r for r in used if key in r.arguments if folded(str(r.arguments[key])) == value]
            how += f" for each `{key}`"
        if budget.count is not None and sum(each.count for each in used) >= budget.count:
            times = "once" if budget.count == 1 else f"{budget.count:,} times"
            return f"This tool may run {times} {how}, and that is used up."
        if budget.sum is not None and total(used, per, cost) > Decimal(budget.sum):
            return f"This tool may move {budget.sum} {cost.currency} {how}, and this would be more."
    return None


def cannot_compare(keys: Sequence[str], reserved: Sequence[Reserved]) -> str | None:
    """An argument that is counted by value, and that an earlier action no longer shows."""
    earlier = [each.arguments for each in reserved if each.per == "record"]
    return next((key for key in keys if any(key not in each for each in earlier)), None)


def total(reserved: Sequence[Reserved], per: Scope, cost: Cost) -> Decimal:
    """With this action. Thresholds are held against it, so that splitting a sum gains nothing."""
    return cost.amount + sum(r.sum for r in reserved if (r.per, r.currency) == (per, cost.currency))
