"""One process of the peer: LangGraph, with its PostgreSQL checkpointer and `durability="sync"`.

python -m benchmarks.speed.peer < ORDERS.json

It gets its tasks by a function call. It has no HTTP front, sign-in, ledger, tracing or checks.
"""

import asyncio
import gc
import itertools
import json
import sys
import time
import uuid
from contextlib import AsyncExitStack
from dataclasses import asdict
from typing import Any, TypedDict

import aiohttp
import asyncpg
import uvloop
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from sluicegate_broker.core.grant import Grant
from sluicegate_broker.store import reads
from sluicegate_broker.store.postgres_statements import Connection
from sluicegate_broker.store.search import Search
from sluicegate_broker.store.unit import Unit

from .claims import NEW_ACCOUNT
from .load import drive


class Task(TypedDict, total=False):
    claim: str
    fields: dict[str, str]
    passages: list[str]
    facts: list[dict[str, str]]
    draft: dict[str, Any]
    payout: dict[str, str]
    reference: str


def five_steps(orders: dict[str, Any], pool: asyncpg.Pool, http: aiohttp.ClientSession) -> Any:
    template = Grant.model_validate_json(orders["grant"])

    async def ask(kind: str) -> Any:
        """With the very prompt that Sluicegate sent, so that the peer spends nothing on one."""
        url = f"{orders['stubs']}/v1/chat/completions"
        async with http.post(url, json=orders["prompts"][kind]) as answer:
            return json.loads((await answer.json())["choices"][0]["message"]["content"])

    async def retrieve(task: Task) -> Task:
        async with pool.acquire() as connection:
            unit = Unit(Connection(connection))
            record = await reads.record(unit, template.session, f"claim/{task['claim']}")
            own = {"record": record, "last_document": 2**60}
            search = Search(unit, template.model_copy(update=own))
            rows = await search.passages(await search.leading("unverified", 24))
        if not (record and rows):
            raise RuntimeError("nothing was retrieved")
        return {"fields": record.fields, "passages": [row.text for row in rows]}

    async def extract(_: Task) -> Task:
        return {"facts": (await ask("extract"))["facts"]}

    async def draft(_: Task) -> Task:
        return {"draft": await ask("draft")}

    async def decide(task: Task) -> Task:
        fields, amount = task["fields"], task["draft"]["proposals"][0]["arguments"]["amount"]
        payout = {"payee": fields["payee_account"], "amount": amount, "currency": "EUR"}
        if payout["payee"] == NEW_ACCOUNT or amount != fields["assessed_amount"]:
            interrupt(payout)
        return {"payout": payout}

    async def execute(task: Task) -> Task:
        key = uuid.uuid4().hex
        body, headers = {"claim": key, **task["payout"]}, {"Idempotency-Key": key}
        async with http.post(f"{orders['stubs']}/payouts", json=body, headers=headers) as answer:
            return {"reference": (await answer.json())["id"]}

    graph = StateGraph(Task).add_sequence([retrieve, extract, draft, decide, execute])
    return graph.add_edge(START, "retrieve")


async def _keep_settings(_: asyncpg.Connection) -> None:
    """Saves the trip that a pool makes on each release."""


async def main(orders: dict[str, Any]) -> None:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        pool = await enter(
            asyncpg.create_pool(orders["database"], min_size=4, max_size=4, reset=_keep_settings)
        )
        steps = five_steps(orders, pool, await enter(aiohttp.ClientSession()))
        # A checkpointer writes one task at a time, so each slot gets its own.
        idle = []
        for _ in range(orders["slots"]):
            saver = await enter(AsyncPostgresSaver.from_conn_string(orders["checkpoints"]))
            idle.append(steps.compile(saver))

        async def pay(claim: str) -> None:
            graph, thread = idle.pop(), {"configurable": {"thread_id": uuid.uuid4().hex}}
            state = await graph.ainvoke({"claim": claim}, thread, durability="sync")
            if claim.startswith("approved"):
                if "reference" in state:
                    raise RuntimeError("it did not wait for its approval")
                state = await graph.ainvoke(Command(resume=True), thread, durability="sync")
            if "reference" not in state:
                raise RuntimeError("it was not paid")
            idle.append(graph)

        # As Sluicegate's own processes do.
        gc.freeze()
        gc.set_threshold(20_000)
        await asyncio.sleep(orders["start_at"] - time.time())
        claims = itertools.cycle(orders["claims"])
        run = await drive(pay, claims, orders["slots"], orders["warm"], orders["seconds"])
        json.dump(asdict(run), sys.stdout)


if __name__ == "__main__":
    uvloop.run(main(json.load(sys.stdin)))
