"""A pool of workers sees and settles only its own accounts' work."""

import asyncio
import copy
import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import pytest
import sqlalchemy as sa

from sluicegate_broker.pipeline import loops
from sluicegate_broker.store import tables
from sluicegate_contracts import (
    DeadLetter,
    DraftRequest,
    DraftResult,
    ExtractRequest,
    Lease,
    Order,
    Outcome,
    StepFailed,
)
from sluicegate_contracts._topics import WORKERS, Layout
from sluicegate_contracts._wire import KeyRing, encode
from sluicegate_infra.bus import Bus
from sluicegate_infra.transport import BusUnavailable
from tests.notices.announcing_broker import AnnouncingBroker, said, target
from tests.pipeline.test_steps import miss_deadline, no_facts
from tests.support import lone_broker
from tests.support.lone_broker import MODEL
from tests.support.migrated import migrated_database
from tests.support.waiting import eventually
from tests.usage.spending import answer, used

LAYOUT = Layout(pool_of={"bigbank": "bank"})
POSTGRES = pytest.param("postgres", marks=pytest.mark.servers)


@pytest.fixture(params=["sqlite", POSTGRES])
def shared(request, tmp_path, monkeypatch):
    """The broker, and the test as its shared workers."""
    monkeypatch.setattr(lone_broker, "Bus", partial(Bus, layout=LAYOUT))
    lone = AnnouncingBroker(tmp_path / "site", migrated_database(request, tmp_path))
    lone._keys |= {f"bank-{w}": KeyRing({"k1": secrets.token_bytes(32)}) for w in WORKERS}
    return lone


@asynccontextmanager
async def pool_beside(shared):
    """Runs the broker, and gives the test as the pool's workers."""
    async with shared.running(), AsyncExitStack() as stack:
        pool = copy.copy(shared)
        pool.bus, pool.inbox = shared.bus.of("bank"), {k: asyncio.Queue() for k in shared.inbox}

        async def collect(batch):
            for received in batch:
                if hasattr(received.message, "texts"):
                    await pool.embed(received.message)
                else:
                    pool.inbox[type(received.message)].put_nowait(received.message)

        for topic in LAYOUT.topics("bank"):
            if topic.reader != "broker":
                await stack.enter_async_context(pool.bus.subscribe(topic, collect))
        yield pool


def users(shared):
    roles = ("agent", "system", "reviewer")
    return shared.user("ann", *roles), shared.user("bo", *roles, account="bigbank")


def ignored(caplog, count):
    said_so = (r for r in caplog.records if "another pool's" in r.message)
    return len(list(said_so)) == count


def done(leased):
    return Outcome(step_id=leased.step_id, status="done", code="accepted")


async def test_a_pooled_accounts_messages_travel_only_on_its_topics(shared, monkeypatch):
    shared.configure(target("desk", "bigbank"))
    sent, send = [], shared.transport.send

    async def watched(frames):
        sent.extend(frame.topic for frame in frames)
        await send(frames)

    monkeypatch.setattr(shared.transport, "send", watched)
    async with pool_beside(shared) as pool:
        _, bo = users(shared)
        (action,) = await pool.hold(bo)
        assert await pool.deliver_all() == [("desk", "held", [action["id"]])]
        await bo.try_approve(action)
        await pool.send("executor", done(await pool.lease()))
        assert (await bo.action(action["id"]))["state"] == "done"
    working = {topic.name for topic in LAYOUT.topics("bank") if topic.purpose != "dead-letters"}
    assert set(sent) - {feed.name for feed in LAYOUT.feeds} == working


async def test_the_tokens_of_a_failure_after_a_cancel_count_in_a_pool_too(shared):
    async with pool_beside(shared) as pool:
        _, bo = users(shared)
        task = await bo.start()
        step_id = (await pool.next(ExtractRequest)).step_id
        await bo.ok("POST", f"/v1/tasks/{task['id']}/cancel", json={})
        failure = StepFailed(step_id=step_id, code="timeout", detail="", tokens=used(70))
        await answer(shared, "extractor", failure, "bank")
        assert (await bo.task(task["id"]))["usage"]["input_tokens"] == 70


@pytest.mark.parametrize("pooled", [True, False], ids=["the pool's step", "a shared step"])
async def test_guarantee_3_a_step_id_is_worth_nothing_in_another_pool(shared, caplog, pooled):
    async with pool_beside(shared) as pool:
        own, other, api = (
            (pool, shared, users(shared)[1]) if pooled else (shared, pool, users(shared)[0])
        )
        task = await api.start()
        await own.extract()
        step = await own.next(DraftRequest)
        forged = DraftResult(step_id=step.step_id, text="Forged.", model=MODEL)
        failed = StepFailed(step_id=step.step_id, code="model_refused", detail="No.")
        await other.send("drafter", forged, failed)
        await eventually(lambda: ignored(caplog, 2))
        await own.send("drafter", forged.model_copy(update={"text": "True."}))
        assert (await api.task(task["id"]))["text"] == "True."

        action = await own.held_reply(api)
        await api.try_approve(action)
        order = await own.next(Order)
        await other.claim(order)
        await eventually(lambda: ignored(caplog, 3))
        key = await own.claim(order)
        leased = (await own.next(Lease)).open(key)
        await other.send("executor", done(leased))
        await eventually(lambda: ignored(caplog, 4))
        assert (await api.action(action["id"], wait=0))["state"] == "executing"
        assert other.inbox[Lease].empty()


@pytest.mark.parametrize("pooled", [True, False], ids=["the pool", "the shared workers"])
async def test_stopped_workers_use_up_no_other_pools_window_or_attempts(shared, pooled):
    shared.configure("[delivery]\nwindow = 1\nattempts = 1")
    async with pool_beside(shared) as pool:
        ann, bo = users(shared)
        stopped, waits, working, goes_on = (
            (pool, bo, shared, ann) if pooled else (shared, ann, pool, bo)
        )
        task = await waits.start()
        unanswered = await stopped.next(ExtractRequest)
        assert (await working.run_task(goes_on))["state"] == "completed"

        await miss_deadline(shared, unanswered)
        assert (await stopped.next(ExtractRequest)).step_id == unanswered.step_id
        await stopped.send("extractor", no_facts(unanswered))
        await stopped.draft()
        assert (await waits.task(task["id"]))["state"] == "completed"


@pytest.mark.parametrize("shared", [POSTGRES], indirect=True)
async def test_a_pool_whose_topic_stalls_holds_up_no_other_and_loses_nothing(shared, monkeypatch):
    send, tries, mended = shared.transport.send, [], asyncio.Event()

    async def stalling(frames):
        if frames[0].topic == "sluicegate.pool.bank.drafter.requests":
            tries.append(frames)
            if len(tries) <= 2:
                raise BusUnavailable
            await mended.wait()
        await send(frames)

    monkeypatch.setattr(shared.transport, "send", stalling)
    async with pool_beside(shared) as pool:
        ann, bo = users(shared)
        task = await bo.start()
        await pool.extract()
        await eventually(lambda: len(tries) == 3)
        assert (await shared.run_task(ann))["state"] == "completed"

        mended.set()
        await pool.draft()
        assert (await bo.task(task["id"]))["state"] == "completed"
        assert (await pool.run_task(bo))["state"] == "completed"


async def test_a_broker_that_stops_sends_the_lease_of_a_pool_that_had_failed(shared, monkeypatch):
    send, last, refused, sent = shared.transport.send, loops._send_last_leases, [], []
    mended = asyncio.Event()

    async def failing(frames):
        if frames[0].topic == "sluicegate.pool.bank.executor.leases":
            if not mended.is_set():
                refused.append(frames)
                raise BusUnavailable
            sent.extend(frames)
        await send(frames)

    async def mend_once_the_loops_have_ended(*arguments):
        mended.set()
        await last(*arguments)

    monkeypatch.setattr(shared.transport, "send", failing)
    monkeypatch.setattr(loops, "_send_last_leases", mend_once_the_loops_have_ended)
    async with pool_beside(shared) as pool:
        _, bo = users(shared)
        await bo.try_approve(await pool.held_reply(bo))
        await pool.claim(await pool.next(Order))
        await eventually(lambda: len(refused) >= 2)
    assert len(sent) == 1


async def test_a_stopped_pool_holds_up_no_other_accounts_notices(shared):
    shared.configure(target("desk", 'acme", "bigbank'))
    async with pool_beside(shared) as pool:
        ann, bo = users(shared)
        await pool.hold(bo)
        await pool.let_go()
        await pool.next(Order)
        (action,) = await shared.hold(ann)
        await shared.let_go()
        assert said(await shared.lease()) == ("desk", "held", [action["id"]])


async def test_a_dead_letter_stays_in_its_pool_and_settles_only_its_steps(shared):
    async with pool_beside(shared) as pool:
        admin = shared.user("op", "admin", account="acme")
        steps = []
        for workers, api in zip((shared, pool), users(shared), strict=True):
            await api.start()
            await workers.extract()
            steps.append(await workers.next(DraftRequest))
        results = pool.bus.topic("drafter", DraftResult)
        for step in steps:
            answer = DraftResult(step_id=step.step_id, text="Late.", model=MODEL)
            (frame,) = encode(results, answer, shared._keys["bank-drafter"])
            await pool.bus.dead_letter("drafter", [(frame, "unknown_key")])

        async def both_kept():
            return len(await shared.query(sa.select(tables.dead_letters.c.id))) == 2

        await eventually(both_kept)
        listed = (await admin.ok("GET", "/v1/dead-letters"))["items"]
        driven = [await admin.ok("POST", f"/v1/dead-letters/{d['id']}/redrive") for d in listed]
        assert [(d["worker"], d["topic"], d["result"]) for d in driven] == [
            ("bank-drafter", "sluicegate.pool.bank.drafter.results", "handled"),
            ("bank-drafter", "sluicegate.pool.bank.drafter.results", "stale"),
        ]
        assert shared.inbox[DeadLetter].empty()
