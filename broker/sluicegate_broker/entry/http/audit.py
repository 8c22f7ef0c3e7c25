"""/v1/alerts, /v1/usage and /v1/ledger"""

from starlette.requests import Request

from ...app import alerts, ledger, usage_totals
from ...app.caller import Caller
from .routing import Routes, body, query

routes = Routes()


@routes.add("GET /v1/alerts")
async def list_alerts(caller: Caller, request: Request) -> alerts.AlertPage:
    alerts.page.check(caller)
    return await alerts.page(caller, query(request, alerts.AlertQuery))


@routes.add("GET /v1/usage")
async def get_usage(caller: Caller, request: Request) -> usage_totals.UsageTotals:
    usage_totals.totals.check(caller)
    return await usage_totals.totals(caller, query(request, usage_totals.UsageQuery))


@routes.add("GET /v1/ledger")
async def list_rows(caller: Caller, request: Request) -> ledger.LedgerPage:
    ledger.page.check(caller)
    return await ledger.page(caller, query(request, ledger.LedgerQuery))


@routes.add("GET /v1/ledger/key")
async def get_key(caller: Caller, _: Request) -> ledger.KeyView:
    return await ledger.key(caller)


@routes.add("POST /v1/ledger/replay")
async def replay(caller: Caller, request: Request) -> ledger.ReplayPage:
    ledger.replay.check(caller)
    return await ledger.replay(caller, await body(request, ledger.Replay))
