"""What each tool has used of its budgets. An action's own row is its reservation."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

import sqlalchemy as sa

from ..core import budgets
from ..core.approval import Action
from ..core.budgets import Reserved, Scope
from ..core.decision import Decision
from ..core.grant import Grant
from ..core.payees import payee_key
from . import day_totals
from .tables import actions
from .unit import Unit

_SCALE = 4
a = actions.c
_HELD = sa.select(a.id, a.tool, a.unreviewed, a.currency, a.amount).where(
    a.reserved_at.is_not(None)
)
_IF_BY_VALUE = sa.case((a.tool.in_(sa.bindparam("by_value", expanding=True)), a.decision))
_OF_TASKS_AND_RECORDS = sa.union_all(
    _HELD.add_columns(sa.literal_column("'task'"), a.task_id, sa.cast(sa.null(), sa.Text)).where(
        a.task_id.in_(sa.bindparam("tasks", expanding=True))
    ),
    _HELD.add_columns(sa.literal_column("'record'"), a.record, _IF_BY_VALUE).where(
        a.account == sa.bindparam("owner"), a.record.in_(sa.bindparam("keys", expanding=True))
    ),
)
_OF_PAYEES = _HELD.add_columns(a.payee_key, a.record).where(
    a.account == sa.bindparam("owner"), a.payee_key.in_(sa.bindparam("keys", expanding=True))
)


# Each with its task's id. A task has several once one of its actions has outlived a change.
TaskGrants = Collection[tuple[str, Grant]]


def stored(amount: Decimal) -> int:
    return int(amount.scaleb(_SCALE))


def key_of(grant: Grant, decision: Decision) -> str | None:
    granted = grant.tools.get(decision.name)
    return payee_key(granted.spec, decision.arguments) if granted else None


def _reserved(
    per: Scope | str,
    unreviewed: bool,
    currency: str,
    count: int,
    amount: int,
    decision: str | None = None,
) -> Reserved:
    total = Decimal(amount).scaleb(-_SCALE)
    arguments = json.loads(decision or "{}").get("arguments") or {}
    return Reserved(per, unreviewed, currency, int(count), total, arguments)


def _counted(grant: Grant) -> list[str]:
    return [name for name, tool in grant.tools.items() if tool.spec.budgets or tool.spec.amount]


def _with_budget(grants: TaskGrants, per: str) -> set[str]:
    tools = (each for _, grant in grants for each in grant.tools.items())
    return {name for name, tool in tools if any(b.per == per for b in tool.spec.budgets)}


def _places(task_id: str, grant: Grant) -> dict[str, str]:
    return {"task": task_id, "record": grant.record.key if grant.record else "", "day": ""}


class Reservations:
    """Read once for a batch, and kept true by whoever then reserves or releases in that batch."""

    def __init__(self) -> None:
        # By account, tool, scope, and the task or record; then by action.
        self._held: dict[tuple[str, str, str, str], dict[str, Reserved]] = defaultdict(dict)
        # Those with a `payee_key`, by account and tool; then by action, and with their record.
        self._to_payees: dict[tuple[str, str], dict[str, tuple[str, Reserved]]] = defaultdict(dict)
        self._released: set[str] = set()

    async def _load_payees(self, unit: Unit, account: str, keys: list[str]) -> None:
        rows = await unit.rows(_OF_PAYEES, {"owner": account, "keys": keys}) if keys else ()
        for id_, tool, unreviewed, currency, amount, key, record in rows:
            paid = _reserved(key, unreviewed, currency, 1, amount)
            self._to_payees[account, tool][id_] = record, paid

    async def _load(self, unit: Unit, account: str, grants: TaskGrants, day: bool) -> None:
        keys = {grant.record.key for _, grant in grants if grant.record}
        values = {"owner": account, "tasks": list(dict(grants)), "keys": list(keys)}
        values["by_value"] = list(_with_budget(grants, "value"))
        tools = _with_budget(grants, "day") if day else set()
        held, totals = await unit.together(
            unit.rows(_OF_TASKS_AND_RECORDS, values), day_totals.read(unit, account, tools)
        )
        for id_, tool, unreviewed, currency, amount, per, place, decision in held:
            self._held[account, tool, per, place][id_] = _reserved(
                per, unreviewed, currency, 1, amount, decision
            )
        for number, (tool, *total) in enumerate(totals):
            self._held[account, tool, "day", ""][f"total {number}"] = _reserved("day", *total)

    @classmethod
    async def of_tasks(
        cls, unit: Unit, grants: TaskGrants, day: bool = True, payee_keys: Iterable[str | None] = ()
    ) -> "Reservations":
        """What this transaction has not flushed is left out.

        Of other records, it reads only the actions that have one of the `payee_keys`.
        """
        by_account: dict[str, list[tuple[str, Grant]]] = defaultdict(list)
        for task_id, grant in grants:
            if _counted(grant):
                by_account[grant.session.account].append((task_id, grant))
        found, keys = cls(), [key for key in payee_keys if key]
        await unit.together(
            unit.each(found._load(unit, account, own, day) for account, own in by_account.items()),
            unit.each(found._load_payees(unit, account, keys) for account in by_account),
        )
        return found

    def seen_by(self, task_id: str, grant: Grant, without: str = "") -> dict[str, list[Reserved]]:
        """By tool. `without` is an action that is not to count against itself."""
        found: dict[str, list[Reserved]] = defaultdict(list)
        for tool in _counted(grant):
            for per, place in _places(task_id, grant).items():
                held = self._held.get((grant.session.account, tool, per, place), {})
                found[tool] += (
                    each
                    for id_, each in held.items()
                    if id_ != without and id_ not in self._released
                )
            here = _places(task_id, grant)["record"]
            paid = self._to_payees.get((grant.session.account, tool), {})
            found[tool] += (each for record, each in paid.values() if record != here)
        return found

    def on_record(self, action: Action) -> Mapping[str, Reserved]:
        """What its tool holds on an action's record, by action."""
        grant, place = action.grant, _places("", action.grant)["record"]
        return self._held.get((grant.session.account, action.decision.name, "record", place), {})

    def reserve(self, task_id: str, action: Action) -> None:
        grant, places = action.grant, _places(task_id, action.grant)
        cost = action.tool.cost(action.decision.arguments)
        for each in budgets.taken_by(cost, unreviewed=not action.approvers):
            if grant.record or each.per != "record":
                where = grant.session.account, action.decision.name, each.per, places[each.per]
                self._held[where][action.id] = each
        if key := key_of(grant, action.decision):
            paid = (
                places["record"],
                Reserved(key, not action.approvers, cost.currency, 1, cost.amount),
            )
            self._to_payees[grant.session.account, action.decision.name][action.id] = paid

    def release(self, action_id: str) -> None:
        self._released.add(action_id)


async def lock(unit: Unit, grants: Iterable[Grant], only: Collection[str] | None = None) -> None:
    """Whoever authorizes an action holds this from reading the budgets until the commit."""
    tools = (
        (g.session.account, t) for g in grants for t in _counted(g) if only is None or t in only
    )
    await unit.lock(*(json.dumps(["budget", *each]) for each in tools))


async def read(unit: Unit, task_id: str, grant: Grant) -> dict[str, list[Reserved]]:
    """What one task meets, by tool."""
    return (await Reservations.of_tasks(unit, [(task_id, grant)])).seen_by(task_id, grant)
