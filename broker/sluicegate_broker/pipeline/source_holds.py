"""Holds side effects while a waiting source may have a change of their record still unread."""

from collections.abc import Sequence

from ..config.checked import Config
from ..core.approval import Action
from ..store import source_waits
from ..store.unit import Row, Unit
from . import actions

_SOONEST_SECONDS, _LATEST_SECONDS = 2, 20


async def held_among(
    config: Config, unit: Unit, batch: Sequence[tuple[Row, Action]]
) -> dict[str, str]:
    """By action, the name of the source that it waits for. It reads nothing if none could."""
    # Running tasks need their lookups, and must end to make room. A desk must be able to answer.
    effects = [
        (row.id, row.account, action.grant.record.kind)
        for row, action in batch
        if action.grant.record and not (row.lookup or (action.is_reply and action.approvers))
    ]
    kinds = {(account, kind) for _, account, kind in effects}
    pushing = [
        (name, source.account, source.topic, rule.record.kind)
        for name, source in config.sources.items()
        for rule in source.on.values()
        if rule.record and rule.pushes and (source.account, rule.record.kind) in kinds
    ]
    until = await source_waits.until(unit, {(account, topic) for _, account, topic, _ in pushing})
    behind = {
        (account, kind): name
        for name, account, topic, kind in pushing
        if until.get((account, topic), 0) > unit.now
    }
    return {id_: behind[of, kind] for id_, of, kind in effects if (of, kind) in behind}


def hold(unit: Unit, row: Row, source: str, parent: str) -> None:
    sentence = f"It waits until the source {source} has caught up, which may change its record."
    actions.explain(unit, row, "awaits_source", sentence)
    # Most waits are short, and in a long one many actions gather.
    delay = min(max((unit.now - row.created_at) / 4, _SOONEST_SECONDS), _LATEST_SECONDS)
    actions.order(unit, row, parent, delay)
