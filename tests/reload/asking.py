"""An operator at work on a LoneBroker's folder."""

import json

from sluicegate_broker.config.folder import Files
from sluicegate_broker.config.outline import Outline
from sluicegate_broker.store import tables

CLAIMS = "workflows/claims.toml"
TIGHTER = CLAIMS, 'sum = "25000"', 'sum = "100"'


def operator(lone):
    return lone.user("olga", "admin", account="ops")


async def try_reload(lone, **body):
    return await operator(lone).request("POST", "/v1/configuration/reload", json=body)


async def reload(lone):
    reply = await try_reload(lone)
    assert reply.status == 200, reply.body
    return reply.body


def outline(folder):
    return Outline.of(Files(folder)).model_dump(mode="json", exclude_unset=True)


async def preview(lone):
    return await operator(lone).ok("POST", "/v1/configuration/preview", json=outline(lone.folder))


def touched(impact):
    """By tool, the counts that are not zero."""
    return {
        item["tool"]: {key: n for key, n in item.items() if isinstance(n, int) and n}
        for item in impact["items"]
    }


async def replicas(lone):
    return (await operator(lone).ok("GET", "/v1/configuration/replicas"))["items"]


async def recorded(lone):
    rows = await lone.query(tables.ledger.select().order_by("id"))
    ours = (row for row in rows if row.event.startswith("configuration."))
    return [(r.account, r.event, r.subject, bool(r.actor), json.loads(r.detail)) for r in ours]
