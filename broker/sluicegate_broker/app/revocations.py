"""GET /v1/revocations, and PUT and DELETE of /v1/revocations/{user}."""

import json
from datetime import datetime

import sqlalchemy as sa
from fastapi import APIRouter

from ..core.access import Identifier
from ..core.approval import REVOKED
from ..core.base import Refusal, Value
from ..entry.web.bodies import validated
from ..pipeline import actions
from ..store import pipeline_queries
from ..store.tables import revocations
from ..store.unit import Row, Unit
from .caller import Authenticated, Call
from .views import Page, moment

router = APIRouter()


class _User(Value):
    user: Identifier


class RevocationView(Value):
    user: str
    since: datetime


def _stands_on(row: Row, user: str) -> bool:
    approvers = (each.user for each in actions.APPROVERS.validate_json(row.approvers))
    return user in (row.requester, *json.loads(row.editors), *approvers)


async def _void_their_actions(unit: Unit, account: str, user: str) -> None:
    """Now, so that taking the user off the list again brings no approval back."""
    theirs = (
        row.id
        for row in await pipeline_queries.pending_people(unit, account)
        if _stands_on(row, user)
    )
    for row in (await pipeline_queries.lock_actions(unit, theirs)).values():
        if row.state in ("in_review", "authorized"):
            actions.void(unit, row, REVOKED)


def _checked(call: Call, user: str) -> tuple[str, str]:
    """The account, and the user's name in its ledger."""
    call.session.require("admin")
    account = call.session.account
    return account, call.broker.pseudonym(account, validated(_User, {"user": user}).user)


@router.get("/v1/revocations")
async def list_revocations(call: Authenticated) -> Page[RevocationView]:
    call.session.require("admin", "auditor")
    query = sa.select(revocations).filter_by(account=call.session.account)
    async with call.transaction() as unit:
        rows = await unit.rows(query.order_by(revocations.c.created_at.desc()))
    items = [RevocationView(user=row.user_id, since=moment(row.created_at)) for row in rows]
    return Page(items=items, next=None)


@router.put("/v1/revocations/{user:path}")
async def revoke(call: Authenticated, user: str) -> Page[RevocationView]:
    account, subject = _checked(call, user)
    if user == call.session.user:
        raise Refusal("invalid", "own_revocation", "Another admin must revoke you.")
    async with call.transaction() as unit:
        if await unit.insert_if_new(
            revocations, account=account, user_id=user, created_at=unit.now
        ):
            unit.record(account, "user.revoked", subject, call.actor)
            await _void_their_actions(unit, account, user)
    return await list_revocations(call)


@router.delete("/v1/revocations/{user:path}")
async def reinstate(call: Authenticated, user: str) -> Page[RevocationView]:
    account, subject = _checked(call, user)
    async with call.transaction() as unit:
        ended = await unit.execute(revocations.delete().filter_by(account=account, user_id=user))
        if ended.rowcount:
            unit.record(account, "user.reinstated", subject, call.actor)
    return await list_revocations(call)
