"""Reads the side effects that have been asked for on some records."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from ..core.history import LIVE, PastAction
from .tables import actions, documents, tasks
from .unit import Row, Unit

a = actions.c
_PLACES = sa.bindparam("places", expanding=True, type_=sa.Text)
_FILED_FOR = sa.select(documents.c.customer).where(documents.c.id == a.result_id).scalar_subquery()
_APPROVED = a.approvers != "[]"
# A person's word counts, whatever has become of the action since.
DECIDED = sa.or_(a.vetoed, _APPROVED)
_PAST = (
    sa.select(
        *a["id", "task_id", "record", "tool", "state", "vetoed", "key_spent", "idempotency_key"],
        sa.func.coalesce(a.leased_at, a.created_at).label("at"),
        _APPROVED.label("approved"),
        tasks.c.last_document,
        _FILED_FOR.label("customer"),
    )
    .join_from(actions, tasks)
    .where(a.account == sa.bindparam("owner"), ~a.lookup)
    .where(sa.or_(a.state.in_(sorted(LIVE | {"failed"})), DECIDED))
)
_ON_RECORDS = _PAST.where(a.record.in_(_PLACES))
_OF_TASKS = _PAST.where(a.task_id.in_(_PLACES))


def _place(row: Row) -> tuple[str, str]:
    """Of a task's row, or an action's."""
    return row.account, row.record or getattr(row, "task_id", row.id)


class Histories:
    """Read once for a batch, and kept true by whoever then adds an action in that batch."""

    def __init__(self) -> None:
        self._past: dict[tuple[str, str], list[PastAction]] = defaultdict(list)

    @classmethod
    async def around(cls, unit: Unit, rows: Iterable[Row]) -> "Histories":
        """`rows` are tasks or actions."""
        wanted: dict[tuple[str, bool], set[str]] = defaultdict(set)
        for row in rows:
            wanted[row.account, bool(row.record)].add(_place(row)[1])
        found = cls()
        reads = await unit.each(
            unit.rows(
                _ON_RECORDS if on_records else _OF_TASKS, {"owner": owner, "places": [*places]}
            )
            for (owner, on_records), places in wanted.items()
        )
        for (account, _), read in zip(wanted, reads, strict=True):
            for each in sorted(read, key=lambda each: each.id):
                spent = each.idempotency_key if each.key_spent and each.state not in LIVE else None
                found._past[account, each.record or each.task_id].append(
                    PastAction(
                        each.tool,
                        each.state,
                        each.id,
                        each.task_id,
                        each.vetoed,
                        each.approved,
                        spent,
                        each.at,
                        each.last_document,
                        each.customer,
                    )
                )
        return found

    def of(self, row: Row) -> list[PastAction]:
        """What a task meets, or an action besides itself. Oldest first."""
        return [each for each in self._past.get(_place(row), ()) if each.id != row.id]

    @property
    def shared(self) -> list[str]:
        """The ids of the actions that have a neighbour."""
        return [each.id for past in self._past.values() if past[1:] for each in past]

    def add(self, task: Row, action: PastAction) -> None:
        self._past[_place(task)].append(action)


def share_a_record(rows: Sequence[Row]) -> bool:
    """Or, where they have none, a task."""
    return len({*map(_place, rows)}) < len(rows)


async def lock(unit: Unit, *rows: Row) -> None:
    """Reviewers of one record take turns, so that the second is warned of what the first sent."""
    await unit.lock(*(json.dumps(["review", *_place(action)]) for action in rows))
