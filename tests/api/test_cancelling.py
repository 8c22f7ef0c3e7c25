"""Cancelling a running task."""

import asyncio
import json

import pytest
import sqlalchemy as sa

from sluicegate_broker.events.making import frame_of
from sluicegate_broker.pipeline import answers
from sluicegate_broker.store import tables
from sluicegate_contracts import (
    Content,
    DraftRequest,
    DraftResult,
    ExtractRequest,
    Lease,
    Order,
    TaskChanged,
)
from tests.api.test_lookups import drafted, read
from tests.support.browser import signed_in
from tests.support.claims import pay, reaches, report, standing
from tests.support.lone_broker import MODEL
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")
BLOCKED = sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")


def cancel(api, task, **body):
    return api.request("POST", f"/v1/tasks/{task['id']}/cancel", json=body)


async def answer_draft(lone, step, *proposals):
    """Returns once the broker has handled the answer."""
    raw = tuple(map(json.dumps, proposals))
    result = DraftResult(step_id=step.step_id, text="Done.", proposals=raw, model=MODEL)
    await answers.take(lone.broker, "drafter", None, [result], reject=None)


async def claim_task(lone, ann):
    await ann.put_claim("1")
    return await ann.start("1", "Pay it.", workflow="claims")


async def test_a_draft_that_comes_after_the_cancel_stores_nothing(lone, ann):
    task = await claim_task(lone, ann)
    await lone.extract()
    step = await lone.next(DraftRequest)
    waiting = asyncio.create_task(ann.task(task["id"]))
    view = (await cancel(ann, task, reason="Wrong claim.")).body
    assert (view["state"], view["outcome"]) == ("failed", "cancelled")
    assert view["error"] == {"code": "cancelled", "detail": "Cancelled by ann. Wrong claim."}
    await answer_draft(lone, step, pay())
    assert await waiting == (await cancel(ann, task)).body == view
    assert await lone.rows(tables.actions) == await lone.rows(tables.steps) == []
    assert (await lone.ledger(task["id"]))[-1] == ("task.cancelled", {"code": "cancelled"})


async def test_its_event_is_one_that_released_readers_know(lone, ann):
    task = await ann.start()
    await cancel(ann, task)

    async def sealed():
        rows = await lone.rows(tables.ledger, event="task.cancelled")
        return rows[0].link and rows[0]

    beginning = {task["id"]: (await lone.ledger(task["id"]))[0][1]}
    event = TaskChanged.model_validate_json(frame_of(await eventually(sealed), beginning).body)
    assert (event.state, event.code) == ("failed", "cancelled")


async def test_who_may_cancel_and_until_when(lone, ann, rita, bob):
    own = await ann.start()
    assert (await cancel(bob, own)).problem == (404, "not_found")
    await lone.extract()
    await lone.draft()
    await ann.task(own["id"])
    assert (await cancel(ann, own)).problem == (409, "not_running")
    for canceller in (rita, lone.user("ada", "admin")):
        task = await claim_task(lone, ann)
        assert (await cancel(lone.user("al", "agent"), task)).problem == (403, "not_permitted")
        assert (await cancel(canceller, task)).body["outcome"] == "cancelled"


async def test_a_customers_task_needs_attention_and_is_redrafted_but_never_retried(lone, ann):
    await ann.put_ticket("1")
    task = await ann.start("1")
    await cancel(ann, task)
    await cancel(ann, await ann.start())
    (item,) = (await ann.ok("GET", "/v1/attention"))["items"]
    assert (item["code"], item["task"]) == ("task_cancelled", task["id"])
    path = f"/v1/tasks/{task['id']}"
    assert (await ann.request("POST", f"{path}/retry")).problem == (409, "cancelled")
    assert (await ann.ok("POST", f"{path}/redraft", json={}))["state"] == "running"
    assert (await ann.ok("GET", "/v1/attention"))["items"] == []


async def test_a_lookup_that_waits_is_never_leased(lone, ann):
    task = await drafted(lone, ann, read())
    order = await lone.next(Order)
    (lookup,) = (await cancel(ann, task)).body["actions"]
    assert (lookup["state"], lookup["cause"]["code"]) == ("rejected", "cancelled")
    await lone.claim(order)

    async def no_step_is_left():
        return not await lone.rows(tables.steps)

    await eventually(no_step_is_left)
    assert lone.inbox[Lease].empty() and await lone.rows(tables.leases) == []


async def test_what_was_leased_ends_truly_and_the_task_does_not_go_on(lone, ann):
    task = await drafted(lone, ann, read())
    leased = await lone.lease()
    (lookup,) = (await cancel(ann, task)).body["actions"]
    assert standing(lookup) == ("executing", "lookup")
    await report(lone, leased, content=Content(media_type="text/plain", body=b"A note."))
    await reaches(ann, lookup, "done")
    assert (await ann.task(task["id"]))["outcome"] == "cancelled"
    assert await lone.rows(tables.steps, subject=task["id"]) == []


async def test_what_was_leased_gets_no_further_attempt(lone, ann):
    task = await drafted(lone, ann, read())
    leased = await lone.lease()
    (lookup,) = (await cancel(ann, task)).body["actions"]
    await report(lone, leased, "failed", "connection_failed", retryable=True)
    await lone.claim(await lone.next(Order))
    await reaches(ann, lookup, "rejected", "cancelled")
    assert lone.inbox[Lease].empty()


@pytest.mark.parametrize(("first", "states"), [("cancel", []), ("draft", ["rejected"])])
async def test_a_draft_and_a_cancel_that_meet_in_the_database(lone, ann, first, states):
    if not lone.broker.store.postgres:
        pytest.skip("SQLite's transactions take turns.")
    task = await ann.start(None, "Read the note.", workflow="notes")
    await lone.extract()
    step = await lone.next(DraftRequest)
    racers = {"cancel": cancel(ann, task), "draft": answer_draft(lone, step, read())}
    started = []

    async def all_wait():
        return (await lone.query(BLOCKED))[0][0] >= len(started)

    async with lone.broker.store.transaction() as unit:
        await unit.execute(tables.tasks.select().filter_by(id=task["id"]).with_for_update())
        for name in sorted(racers, key=lambda name: name != first):
            started.append(asyncio.create_task(racers[name]))
            await eventually(all_wait)
    await asyncio.gather(*started)
    view = await ann.task(task["id"])
    assert (view["outcome"], [each["state"] for each in view["actions"]]) == ("cancelled", states)
    assert await lone.rows(tables.steps, subject=task["id"]) == []


async def test_the_task_page_has_a_button_for_those_who_may(lone, ann):
    task = await claim_task(lone, ann)
    await lone.next(ExtractRequest)
    path = f"/tasks/{task['id']}"
    own, other = await signed_in(lone, "ann", "agent"), await signed_in(lone, "al", "agent")
    assert "Cancel the task" in (await own.get(path)).text
    assert "Cancel the task" not in (await other.get(path)).text
    assert (await own.post(f"{path}/cancel")).location == path
    page = (await own.get(path)).text
    assert "Cancelled by ann." in page and "Try again" not in page and "Cancel the task" not in page
