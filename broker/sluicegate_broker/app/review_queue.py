"""The actions that wait for a person, and which of them comes next."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from sluicegate_contracts._fields import Id, Line, Name

from ..core.access import serves
from ..core.approval import Action
from ..core.base import Refusal, Value
from ..pipeline.actions import load
from ..store import lists, reads, review_audiences
from ..store.unit import Row, Unit
from .caller import Caller
from .review import Review
from .views import ActionView

_PAGE = 25


class Filters(Value):
    """They follow a reviewer from the queue to each action, and on to the next."""

    model_config = ConfigDict(extra="ignore")

    state: Literal["in_review", "unknown"] = "in_review"
    tool: Name | None = None
    record: Annotated[Line, Field(max_length=200)] | None = None
    requester: Annotated[Line, Field(max_length=256)] | None = None

    @property
    def query(self) -> dict[str, str]:
        return self.model_dump(exclude_defaults=True)


class QueuePaging(Value):
    after: Id | None = None


@dataclass(frozen=True)
class Queued:
    view: ActionView
    action: Action
    # Whether it is this person's to decide.
    mine: bool
    # When its task began. A new version, as after an edit or a restart, does not end the wait.
    asked_at: float


@dataclass(frozen=True)
class QueuePage:
    """Oldest first. The counts are of the whole queue, and None if there are too many to count."""

    items: list[Queued]
    more: bool
    in_review: int | None
    unknown: int | None
    now: float


def _queue(filters: Filters, opened: list[str] | None) -> lists.Queue:
    return lists.Queue(**filters.model_dump(), audiences=opened)


def _awaits(caller: Caller, unit: Unit, row: Row, action: Action) -> bool:
    """Whether it is this person's to decide. Its details also look at the budgets."""
    review = Review(caller.broker, unit, caller.session, row, action)
    try:
        review.check_settler() if row.state == "unknown" else review.with_approval(())
    except Refusal:
        return False
    return True


async def _count(caller: Caller, unit: Unit, queue: lists.Queue) -> int | None:
    count = await lists.count(unit, caller.session, queue)
    return count if count < lists.MOST_COUNTED else None


def tools(caller: Caller) -> list[str]:
    """Those whose actions can be in the account's queue."""
    workflows = caller.broker.config.workflows.values()
    open_ = (each for each in workflows if serves(each.accounts, caller.session.account))
    return sorted({name for each in open_ for name, tool in each.tools.items() if not tool.lookup})


async def page(caller: Caller, filters: Filters, paging: QueuePaging) -> QueuePage:
    session = caller.session
    async with caller.transaction() as unit:
        opened = await review_audiences.open_to(unit, session)
        rows = await lists.waiting(unit, session, _queue(filters, opened), paging.after, _PAGE + 1)
        since = await reads.since(unit, session, rows, rows)
        in_review = await _count(caller, unit, _queue(Filters(), opened))
        unknown = await _count(caller, unit, lists.Queue("unknown"))
    items = []
    for row in rows[:_PAGE]:
        action, view = load(row), ActionView.of(row, row, unit.now, since)
        items.append(Queued(view, action, _awaits(caller, unit, row, action), row.asked_at))
    return QueuePage(items, len(rows) > _PAGE, in_review, unknown, unit.now)


async def next_after(caller: Caller, filters: Filters, id_: str) -> str | None:
    """The next that this person can decide, going round to those that they passed over."""
    async with caller.transaction() as unit:
        wanted = _queue(filters, await review_audiences.open_to(unit, caller.session))
        for after in (id_, None):
            for row in await lists.waiting(unit, caller.session, wanted, after, 50):
                if row.id != id_ and _awaits(caller, unit, row, load(row)):
                    return str(row.id)
    return None
