"""An account's daily cap."""

import time

import pytest

from sluicegate_broker.pipeline import outbox
from sluicegate_broker.store import tables
from sluicegate_contracts import DraftRequest, ExtractRequest, StepFailed
from tests.api.shared_broker import start
from tests.support.browser import signed_in
from tests.support.waiting import eventually
from tests.usage.spending import answer, draft, edit, extract, next_day, on_sqlite, spend, used

FULL = (429, "daily_cap_reached")


async def sent(lone, stage, count):
    """How many of the `count` steps of this stage the broker is willing to send."""

    async def steps():
        rows = await lone.query(tables.steps.select().filter_by(stage=stage))
        return rows if len(rows) == count else None

    await eventually(steps)
    while await outbox.publish(lone.broker, lone.bus, stage):
        pass
    return sum(step.sent_at is not None for step in await steps())


@on_sqlite
@pytest.mark.parametrize(
    ("cap", "words"), [("tokens = 10_000", "10,000 tokens"), ('cost = "0.03"', "0.03 USD")]
)
async def test_past_it_no_way_starts_a_task_and_a_reply_by_hand_works(stopped, cap, words):
    stopped.configure(f"daily_cap.{cap}")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "system")
        await ann.put_ticket("1")
        await spend(lone, ann, used(9_999))
        task = await ann.start("1")
        step = await lone.next(ExtractRequest)
        failure = StepFailed(step_id=step.step_id, code="model_refused", detail="", tokens=used(1))
        await answer(lone, "extractor", failure)

        refused = await start(ann)
        assert refused.problem == FULL
        assert f"{words}. There is room again at 00:00 UTC on " in refused.body["detail"]
        seconds = int(refused.headers["Retry-After"])
        assert seconds == pytest.approx(86_400 - time.time() % 86_400, abs=60)
        for verb in ("retry", "redraft"):
            path = f"/v1/tasks/{task['id']}/{verb}"
            assert (await ann.request("POST", path, json={})).problem == FULL
        console = await signed_in(lone, "ann", "agent")
        page = await console.post("/work", workflow="answer", instruction="Hours?")
        assert page.status == 429 and words in page.text
        assert words in (await console.get("/attention")).text

        reply = {"workflow": "support", "record": "1", "text": "Hello."}
        assert (await ann.ok("POST", "/v1/replies", json=reply))["outcome"] == "waiting"
        assert (await start(lone.user("oz", "agent", account="other"))).status == 202
        await next_day(lone)
        assert (await start(ann)).status == 202


@on_sqlite
async def test_a_named_account_has_its_own_cap_or_none(stopped):
    stopped.configure("daily_cap.tokens = 1\naccount_caps = { large.tokens = 200, free = {} }")
    async with stopped.running() as lone:
        for account, answers in {"acme": 1, "large": 2}.items():
            api = lone.user("ann", "agent", account=account)
            for _ in range(answers):
                await spend(lone, api, used(100))
            assert (await start(api)).problem == FULL
        free = lone.user("ann", "agent", account="free")
        await spend(lone, free, used(100_000))
        assert (await start(free)).status == 202


@on_sqlite
async def test_a_running_task_waits_says_why_and_goes_on_when_there_is_room(stopped):
    stopped.configure("daily_cap.tokens = 5_000")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent")
        task = await ann.start()
        await extract(lone, used(5_000))
        assert await sent(lone, "draft", 1) == 0 and lone.inbox[DraftRequest].empty()
        view = await ann.ok("GET", f"/v1/tasks/{task['id']}")
        assert (view["state"], view["error"]["code"]) == ("running", "daily_cap_reached")
        await spend(lone, lone.user("oz", "agent", account="other"), used(1))
        await next_day(lone)
        await draft(lone)
        view = await ann.task(task["id"])
        assert (view["state"], view["error"]) == ("completed", None)


@pytest.mark.parametrize("cap", ["tokens = 9_000", 'cost = "0.06"'])
async def test_a_burst_cannot_run_past_it_even_by_cancelling(stopped, cap):
    stopped.configure(f"daily_cap.{cap}")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent")
        for _ in range(10):
            await ann.start()
        assert await sent(lone, "extract", 10) == 3
        for step in await lone.query(tables.steps.select().where(tables.steps.c.tries > 0)):
            await ann.ok("POST", f"/v1/tasks/{step.subject}/cancel", json={})
        assert await sent(lone, "extract", 7) == 0
        for _ in range(3):
            await extract(lone, used(1))
        assert await sent(lone, "extract", 7) == 3


@on_sqlite
async def test_a_model_with_no_price_stops_an_account_with_a_cap_on_cost(stopped):
    stopped.configure('daily_cap.cost = "100"')
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent")
        await ann.start()
        await extract(lone, used(10, model="new"))
        refused = await start(ann)
        assert refused.problem == (429, "model_not_priced") and "'new'" in refused.body["detail"]
        assert await sent(lone, "draft", 1) == 0
    edit(stopped, "prices.small", "prices.new")
    async with stopped.running() as lone:
        await draft(lone)
        assert (await start(lone.user("ann", "agent"))).status == 202
