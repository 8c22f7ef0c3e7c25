"""Listing dead letters, and handling one again."""

import logging
from datetime import datetime

from ..core.base import Refusal, Value, not_found
from ..pipeline.redrive import Result, prepare_redrive, still_invalid
from ..store import dead_letters, tables
from ..store.database import StoreUnavailable
from ..store.unit import Row
from .caller import Caller
from .inputs import Paging, checked_id
from .views import Page, moment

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


async def page(caller: Caller, query: Paging) -> Page[DeadLetterView]:
    async with caller.as_operator() as unit:
        rows = await dead_letters.page(unit, query.before, query.limit)
    return Page(
        items=[DeadLetterView.of(row, row.redriven_at) for row in rows],
        next=rows[-1].id if len(rows) == query.limit else None,
    )


async def _redrive(caller: Caller, id_: str) -> RedrivenView:
    row = None
    try:
        async with caller.as_operator() as unit:
            row = await dead_letters.lock(unit, checked_id(id_, "dead letter"))
        if row is None:
            raise not_found("dead letter")
        redrive = await prepare_redrive(caller.broker, row)
        # It handles an answer as the pipeline does, and so must not overlap an erasure or a recall.
        async with caller.broker.store.in_pipeline() as unit:
            row = await dead_letters.lock(unit, checked_id(id_, "dead letter"))
            if row is None:
                raise not_found("dead letter")
            at, result = row.redriven_at, row.result
            if not await caller.repeat_of(unit, id_, None):
                at, result = unit.now, await redrive(unit)
                unit.update(tables.dead_letters, id_, redriven_at=at, result=result)
                detail = {"worker": row.worker, "cause": row.cause, "result": result}
                unit.record(
                    caller.session.account, "dead_letter.redriven", id_, caller.actor, **detail
                )
    # Out here, the store has told an outage from a fault, and has undone what the handler wrote.
    except Exception as error:
        if row is None or isinstance(error, Refusal | StoreUnavailable):
            raise
        _log.exception("a dead letter could not be processed id=%s", id_)
        raise still_invalid(row.worker, "unprocessable") from None
    return RedrivenView(**dict(DeadLetterView.of(row, at)), result=result)


async def redrive_one(caller: Caller, id_: str) -> RedrivenView:
    try:
        return await _redrive(caller, id_)
    except Refusal as refusal:
        if refusal.kind == "conflict":
            async with caller.transaction() as unit:
                account = caller.session.account
                unit.record(account, "dead_letter.refused", id_, caller.actor, code=refusal.code)
        raise
