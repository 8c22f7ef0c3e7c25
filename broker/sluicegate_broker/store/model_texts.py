"""What a task's model wrote, so that an editor's own words can be told from it."""

import sqlalchemy as sa

from ..core.decision import Decision
from ..core.provenance import with_cells
from ..core.recipients import each_of
from ..text.findings import Findings
from .tables import actions
from .unit import Row, Unit

_FIRST_VERSIONS = sa.select(actions.c.decision).where(
    actions.c.task_id == sa.bindparam("task"), actions.c.version == 1
)


async def written_by_model(unit: Unit, task: Row) -> list[str]:
    """All of it that an editor can read: text and proposals, and what the filter took from them."""
    texts = [task.text or ""]
    texts += [each.target for each in Findings.model_validate_json(task.findings).removed]
    for row in await unit.rows(_FIRST_VERSIONS, {"task": task.id}):
        decision = Decision.model_validate_json(row.decision)
        for value in decision.arguments.values():
            texts += each_of(value)
        texts += [each.attempted for _, each in with_cells(decision.provenance) if each.attempted]
        texts += [each.target for removed in decision.removed.values() for each in removed]
    return texts
