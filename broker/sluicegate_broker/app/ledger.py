"""GET /v1/ledger, GET /v1/ledger/key and POST /v1/ledger/replay"""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from sluicegate_contracts._fields import Id

from ..core.base import Refusal, Value
from ..entry.web.bodies import json_object, validated
from ..ledger import chain, reading, replaying, sealing
from .caller import Authenticated

router = APIRouter()

_MAX_POLICY_CHARS = 200_000
_MAX_REPLAYS = 2
# The accounts for which this replica has a child process at work.
_replaying: set[str] = set()


class _LedgerQuery(Value):
    after: Annotated[int, Field(ge=0, lt=2**53)] = 0
    limit: Annotated[int, Field(ge=1, le=reading.PAGE)] = reading.PAGE


class _Replay(Value):
    policy: Annotated[str, Field(max_length=_MAX_POLICY_CHARS)]
    before: Id | None = None
    limit: Annotated[int, Field(ge=1, le=replaying.PAGE)] = replaying.PAGE


class KeyView(Value):
    id: str
    public_key: str


@router.get("/v1/ledger")
async def list_rows(call: Authenticated) -> reading.LedgerPage:
    call.session.require("auditor", "admin")
    query = validated(_LedgerQuery, dict(call.request.query_params))
    account = call.session.account

    async def look() -> reading.Status:
        async with call.transaction() as unit:
            return await reading.status(unit, account)

    if query.after == 0:
        await sealing.hurry(call.broker.store, look)
    async with call.transaction() as unit:
        return await reading.page(unit, account, query.after, query.limit)


@router.get("/v1/ledger/key")
async def get_key(call: Authenticated) -> KeyView:
    call.session.require("auditor", "admin")
    # It reads nothing, and turns a revoked user away.
    async with call.transaction():
        key = chain.signing_key(call.broker.ledger_key).public_key()
    return KeyView(id=chain.key_id(key), public_key=chain.as_pem(key))


@router.post("/v1/ledger/replay")
async def replay(call: Authenticated) -> replaying.ReplayPage:
    session = call.session
    session.require("auditor", "admin")
    asked = validated(_Replay, await json_object(call.request))
    if session.account in _replaying or len(_replaying) >= _MAX_REPLAYS:
        raise Refusal("too_many", "replay_busy", "Another replay is running. Try again soon.")
    _replaying.add(session.account)
    try:
        async with call.transaction() as unit:
            found = await replaying.past(unit, session, asked.before, asked.limit)
        return await replaying.replay(call.broker.config, session, asked.policy, found)
    finally:
        _replaying.discard(session.account)
