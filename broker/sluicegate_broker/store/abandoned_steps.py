"""Model steps that were sent, and whose answer the broker no longer awaits. Their tokens count."""

from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from .tables import abandoned_steps, steps
from .unit import Row, Stage, Unit

MODEL_STAGES: tuple[Stage, ...] = ("embed", "query", "extract", "draft")
_KEPT_SECONDS = 86_400
b, s = abandoned_steps.c, steps.c
# What `keep` reads of a step.
COLUMNS = (s.id, s.account, s.stage, s.subject, s.size, s.due_at, s.tries)
_ONE_FOR_EACH = (
    sa.select(sa.func.min(b.id))
    .where(b.step_id.in_(sa.bindparam("ids", expanding=True)))
    .group_by(b.step_id)
)
_TAKE = abandoned_steps.delete().where(b.id.in_(_ONE_FOR_EACH)).returning(abandoned_steps)
_FORGET = abandoned_steps.delete().where(b.due_at < sa.bindparam("before"))


def keep(unit: Unit, dropped: Iterable[Row]) -> None:
    """For steps that are deleted unanswered, or sent again."""
    for step in dropped:
        if step.tries and step.stage in MODEL_STAGES:
            kept = {key: getattr(step, key) for key in ("account", "stage", "subject", "size")}
            unit.insert(abandoned_steps, step_id=step.id, due_at=step.due_at, **kept)


async def take(unit: Unit, step_ids: Collection[str]) -> Sequence[Row]:
    """Each row can be taken once, so a replayed answer counts for nothing."""
    return await unit.rows(_TAKE, {"ids": list(step_ids)}) if step_ids else ()


async def forget_old(unit: Unit) -> None:
    await unit.execute(_FORGET, {"before": unit.now - _KEPT_SECONDS})
