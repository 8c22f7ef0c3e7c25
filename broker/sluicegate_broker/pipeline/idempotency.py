"""An action's idempotency key. It is derived, so that it outlives this database's memory of it."""

import json
from collections.abc import Sequence
from itertools import count

from ..broker import Broker
from ..connectors.templates import KEY, names_sent
from ..core.approval import Action
from ..core.history import PastAction
from ..store import pipeline_queries, restore_notes
from ..store.tables import actions
from ..store.unit import Row, Unit


def _key(broker: Broker, account: str, *about: str) -> str:
    return broker.pseudonym(account, json.dumps(["idempotency", *about]))


def first_key(broker: Broker, account: str, record: str, tool: str) -> str:
    """Of a tool that runs once for a record."""
    return _key(broker, account, record, tool)


def runs_once(action: Action) -> bool:
    """On its record, or for one value there."""
    return action.tool.once_for(action.decision.arguments) is not None


def next_key(broker: Broker, row: Row, action: Action, history: Sequence[PastAction]) -> str:
    """The first key that is not spent, for an action that runs once. `row` is it or its task.

    The series is fixed, so a restored database goes through the same keys again.
    """
    spent = {each.spent_key for each in history}
    value = action.tool.once_for(action.decision.arguments) or ()
    about = (row.account, row.record, action.decision.name, *value)
    later = (_key(broker, *about, str(number)) for number in count(1))
    key = _key(broker, *about)
    while key in spent:
        key = next(later)
    return key


def key_of(
    broker: Broker, task: Row, action: Action, position: int, history: Sequence[PastAction]
) -> str:
    name = action.decision.name
    if action.decision.verdict == "deny":
        return _key(broker, task.account, action.id)
    if runs_once(action):
        return next_key(broker, task, action, history)
    # A model that is asked again may order its proposals otherwise.
    alone = action.tool.max_calls == 1 and not action.tool.lookup
    return _key(broker, task.account, task.id, name, "" if alone else str(position))


def as_sent(row: Row, action: Action) -> str | None:
    """The key, if the other end gets it. Looking there for any other would find nothing."""
    if action.decision.verdict == "deny" or row.lookup:
        return None
    return row.idempotency_key if KEY in names_sent(action.tool) else None


async def spend(unit: Unit, row: Row, action: Action) -> None:
    """For an action that the endpoint itself has refused, so that a later one takes the next key.

    An endpoint also refuses a key under which it has paid other values. It may have done so before
    a restore, or for an action that a person took for unsent. The next key would then pay again.
    """
    if not (runs_once(action) and row.attempts and (request := action.tool.request)):
        return
    restored_at = await restore_notes.restored_at(unit)
    in_doubt_at = max(
        restored_at, await pipeline_queries.settled_under_key(unit, row) or restored_at
    )
    if row.leased_at >= in_doubt_at + request.idempotency_hours * 3_600:
        unit.update(actions, row.id, key_spent=True)
