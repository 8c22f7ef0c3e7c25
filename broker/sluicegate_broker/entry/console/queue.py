"""The review queue, and which action in it comes next."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import ConfigDict, Field

from sluicegate_contracts._fields import Id, Line, Name

from ...app.inputs import checked_id, validated
from ...app.review import Review
from ...app.views import ActionView
from ...core.access import serves
from ...core.approval import Action
from ...core.base import Refusal, Value
from ...pipeline.actions import load
from ...store import lists, reads, review_audiences
from ...store.unit import Row, Unit
from . import values
from .visit import Visit, Visitor

router = APIRouter()
_PAGE = 25


class Filters(Value):
    """They follow a reviewer from the queue to each action, and on to the next."""

    model_config = ConfigDict(extra="ignore")

    state: Literal["in_review", "unknown"] = "in_review"
    tool: Name | None = None
    record: Annotated[Line, Field(max_length=200)] | None = None
    requester: Annotated[Line, Field(max_length=256)] | None = None

    def queue(self, opened: list[str] | None) -> lists.Queue:
        return lists.Queue(**self.model_dump(), circles=opened)

    @property
    def query(self) -> dict[str, str]:
        return self.model_dump(exclude_defaults=True)


class _Paging(Value):
    after: Id | None = None


@dataclass(frozen=True)
class Item:
    view: ActionView
    requester: str
    amount: str | None
    recipients: list[str]
    mine: bool


def filters_of(visit: Visit) -> Filters:
    return validated(Filters, {name: value.strip() for name, value in visit.query.items()})


def _awaits(visit: Visit, unit: Unit, row: Row, action: Action) -> bool:
    """Whether it is this person's to decide. Its own screen also looks at the budgets."""
    review = Review(visit.caller.broker, unit, visit.session, row, action)
    try:
        review.check_settler() if row.state == "unknown" else review.with_approval(())
    except Refusal:
        return False
    return True


async def next_after(visit: Visit, unit: Unit, id_: str) -> str | None:
    """The next that this person can decide, going round to those that they passed over."""
    wanted = filters_of(visit).queue(await review_audiences.open_to(unit, visit.session))
    for after in (id_, None):
        for row in await lists.waiting(unit, visit.session, wanted, after, 50):
            if row.id != id_ and _awaits(visit, unit, row, load(row)):
                return str(row.id)
    return None


async def just_decided(visit: Visit, unit: Unit) -> ActionView | None:
    """The action that the reviewer has come from, as it is now."""
    if (id_ := visit.query.get("from")) is None:
        return None
    try:
        row = await reads.action(unit, visit.session, checked_id(id_, "action"))
    except Refusal:
        return None
    return ActionView.of(row, row, unit.now, await reads.since(unit, visit.session, [row]))


def _tools(visit: Visit) -> list[str]:
    workflows = visit.caller.broker.config.workflows.values()
    open_ = (each for each in workflows if serves(each.accounts, visit.session.account))
    return sorted({name for each in open_ for name, tool in each.tools.items() if not tool.lookup})


@router.get("/review")
async def queue(visit: Visitor) -> Response:
    session, filters = visit.session, filters_of(visit)
    after = validated(_Paging, {"after": visit.query.get("after")}).after
    async with visit.caller.transaction() as unit:
        opened = await review_audiences.open_to(unit, session)
        rows = await lists.waiting(unit, session, filters.queue(opened), after, _PAGE + 1)
        since = await reads.since(unit, session, rows)
        held = await lists.count(unit, session, lists.Queue("in_review", circles=opened))
        unknown = await lists.count(unit, session, lists.Queue("unknown"))
        decided = await just_decided(visit, unit)
    items = []
    for row in rows[:_PAGE]:
        action, view = load(row), ActionView.of(row, row, unit.now, since)
        items.append(
            Item(
                view,
                action.grant.session.user,
                values.amount(action),
                values.recipients(action),
                _awaits(visit, unit, row, action),
            )
        )
    return visit.page(
        "review/queue.html",
        items=items,
        filters=filters,
        tools=_tools(visit),
        counts=["99+" if n >= lists.MOST_COUNTED else n for n in (held, unknown)],
        paged=after is not None,
        more=len(rows) > _PAGE,
        decided=decided,
        now=unit.now,
    )
