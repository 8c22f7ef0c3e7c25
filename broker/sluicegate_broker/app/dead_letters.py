"""GET /v1/dead-letters, and POST /v1/dead-letters/{id}/redrive"""

import logging
from datetime import datetime

from fastapi import APIRouter

from ..core.base import Refusal, Value, not_found
from ..entry.web.bodies import validated
from ..pipeline.redrive import Result, redrive, still_invalid
from ..store import dead_letters, tables
from ..store.database import StoreUnavailable
from ..store.unit import Row
from .caller import Authenticated, Call, Paging, checked_id
from .views import Page, moment

router = APIRouter()
_log = logging.getLogger("sluicegate.api")


class DeadLetterView(Value):
    """Names and numbers only: the record may hold any account's content."""

    id: str
    worker: str
    topic: str | None
    partition: int
    offset: int
    size: int
    cause: str
    type: str | None
    created_at: datetime
    redriven_at: datetime | None

    @staticmethod
    def of(row: Row, redriven_at: float | None) -> "DeadLetterView":
        return DeadLetterView(
            id=row.id,
            worker=row.worker,
            topic=row.topic,
            partition=row.partition,
            offset=row.offset,
            size=row.size,
            cause=row.cause,
            type=row.type,
            created_at=moment(row.created_at),
            redriven_at=moment(redriven_at) if redriven_at else None,
        )


class RedrivenView(DeadLetterView):
    result: Result


@router.get("/v1/dead-letters")
async def list_dead_letters(call: Authenticated) -> Page[DeadLetterView]:
    async with call.as_operator() as unit:
        query = validated(Paging, dict(call.request.query_params))
        rows = await dead_letters.page(unit, query.before, query.limit)
    return Page(
        items=[DeadLetterView.of(row, row.redriven_at) for row in rows],
        next=rows[-1].id if len(rows) == query.limit else None,
    )


async def _redrive(call: Call, id_: str) -> RedrivenView:
    row = None
    try:
        async with call.as_operator():
            pass
        # It handles an answer as the flow does, and so must not overlap an erasure or a recall.
        async with call.broker.store.in_flow() as unit:
            row = await dead_letters.lock(unit, checked_id(id_, "dead letter"))
            if row is None:
                raise not_found("dead letter")
            at, result = row.redriven_at, row.result
            if not await call.repeat_of(unit, id_, None):
                at, result = unit.now, await redrive(call.broker, unit, row)
                unit.update(tables.dead_letters, id_, redriven_at=at, result=result)
                detail = {"worker": row.worker, "cause": row.cause, "result": result}
                unit.record(call.session.account, "dead_letter.redriven", id_, call.actor, **detail)
    # Out here, the store has told an outage from a fault, and has undone what the handler wrote.
    except Exception as error:
        if row is None or isinstance(error, Refusal | StoreUnavailable):
            raise
        _log.exception("a dead letter could not be processed id=%s", id_)
        raise still_invalid(row.worker, "unprocessable") from None
    return RedrivenView(**dict(DeadLetterView.of(row, at)), result=result)


@router.post("/v1/dead-letters/{id_}/redrive")
async def redrive_dead_letter(call: Authenticated, id_: str) -> RedrivenView:
    try:
        return await _redrive(call, id_)
    except Refusal as refusal:
        if refusal.kind == "conflict":
            async with call.transaction() as unit:
                account = call.session.account
                unit.record(account, "dead_letter.refused", id_, call.actor, code=refusal.code)
        raise
