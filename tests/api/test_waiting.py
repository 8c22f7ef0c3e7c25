"""Requests that hold their answer back: `?wait` and `&until`."""

import asyncio

import pytest

from sluicegate_broker.app import waiting
from sluicegate_broker.store import reads, tables
from sluicegate_contracts import ParseRequest, ParseResult
from tests.api.shared_broker import listed
from tests.support.claims import report
from tests.support.lone_broker import REPLY, LoneBroker
from tests.support.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
KEY = {"Idempotency-Key": "one"}
ANSWER = {"workflow": "answer", "instruction": "Reply."}
SUPPORT = {"workflow": "support", "instruction": "Reply.", "record": "1"}
PINS = {"guests": ["eve@example.com"], "start": "2030-01-31T09:30", "seats": "4", "online": "true"}
MEETING = {"workflow": "meetings", "instruction": "Book.", "tools": {"book": {"pins": PINS}}}


@pytest.fixture
def asleep(monkeypatch):
    """Lists the waits that sleep now. Only a signal wakes one."""
    sleepers, sleep = [], waiting.Watch._next_change

    async def noting(self):
        sleepers.append(self)
        try:
            await sleep(self)
        finally:
            sleepers.remove(self)

    monkeypatch.setattr(waiting, "_LOOK_AGAIN_SECONDS", 300)
    monkeypatch.setattr(waiting.Watch, "_next_change", noting)
    return sleepers


async def held(asleep, api, method, path, **more):
    """Send a request, and return once the broker is holding its answer back."""
    before = len(asleep)
    request = asyncio.create_task(api.request(method, path, **more))
    await eventually(lambda: len(asleep) > before or request.done())
    assert not request.done(), request.result().body
    return asyncio.wait_for(request, 30)


def approval(action):
    return {"digest": action["digest"], "acknowledge": [w["code"] for w in action["warnings"]]}


async def test_wait_is_woken_by_the_commit(lone, ann, asleep):
    document = (await ann.try_upload()).body
    answer = await held(asleep, ann, "GET", f"/v1/documents/{document['id']}?wait=300")
    step_id = (await lone.next(ParseRequest)).step_id
    await lone.send("parser", ParseResult(step_id=step_id, passages=()))
    assert (await answer).body["state"] == "ready"

    task = await ann.start()
    await lone.extract()
    answer = await held(asleep, ann, "GET", f"/v1/tasks/{task['id']}?wait=300")
    await lone.draft()
    assert (await answer).body["state"] == "completed"


async def test_a_wait_that_runs_out_gives_the_present_state(ann):
    assert (await ann.task((await ann.start())["id"], wait=0.01))["state"] == "running"
    reply = await ann.request("POST", "/v1/tasks?wait=0.01", json=ANSWER)
    assert (reply.status, reply.body["state"]) == (202, "running")


async def test_a_stopping_broker_ends_a_wait_with_the_present_state(tmp_path, asleep):
    async with LoneBroker(tmp_path / "site", tmp_path / "test.db").running() as own:
        ann = own.user("ann", "agent")
        document = (await ann.try_upload()).body
        reading = await held(asleep, ann, "GET", f"/v1/documents/{document['id']}?wait=300")
        starting = await held(asleep, ann, "POST", "/v1/tasks?wait=300", json=ANSWER)
    assert (await reading).body["state"] == "parsing"
    assert (await starting).body["state"] == "running"


async def test_a_start_that_waits_reads_its_task_once(lone, ann, asleep, monkeypatch):
    looks, read = [], reads.task
    monkeypatch.setattr(reads, "task", lambda *given: looks.append(given) or read(*given))
    answer = await held(asleep, ann, "POST", "/v1/tasks?wait=300", json=ANSWER)
    await lone.extract()
    await lone.draft()
    reply = await answer
    assert (reply.status, reply.body["state"], len(looks)) == (202, "completed", 1)


async def test_a_repeated_start_waits_for_the_same_task(lone, ann, asleep):
    first = await ann.ok("POST", "/v1/tasks", headers=KEY, json=ANSWER)
    answer = await held(asleep, ann, "POST", "/v1/tasks?wait=300", headers=KEY, json=ANSWER)
    await lone.extract()
    await lone.draft()
    task = (await answer).body
    assert (task["id"], task["state"]) == (first["id"], "completed")


async def test_an_action_in_review_counts_as_settled(lone, ann, asleep):
    await ann.put_ticket("1")
    answer = await held(asleep, ann, "POST", "/v1/tasks?wait=300&until=settled", json=SUPPORT)
    await lone.extract()
    await lone.draft(REPLY)
    assert [each["state"] for each in (await answer).body["actions"]] == ["in_review"]


async def test_only_until_settled_waits_for_an_action_that_needs_no_review(lone, ann, asleep):
    start = {"headers": KEY, "json": MEETING}
    settled = await held(asleep, ann, "POST", "/v1/tasks?wait=300&until=settled", **start)
    ended = await held(asleep, ann, "POST", "/v1/tasks?wait=300", **start)
    await lone.extract()
    await lone.draft({"name": "book", "arguments": {}})
    (action,) = (await ended).body["actions"]
    assert action["state"] == "authorized"
    await eventually(lambda: len(asleep) == 1)
    read = await held(asleep, ann, "GET", f"/v1/tasks/{action['task']}?wait=300&until=settled")
    await report(lone, await lone.lease())
    for answer in (settled, read):
        assert [each["state"] for each in (await answer).body["actions"]] == ["done"]


async def test_an_approval_and_its_repeat_wait_for_the_outcome(lone, ann, asleep):
    action = await lone.held_reply(ann)
    path, sent = f"/v1/actions/{action['id']}/approve?wait=300", approval(action)
    answers = [await held(asleep, ann, "POST", path, headers=KEY, json=sent) for _ in range(2)]
    await report(lone, await lone.lease())
    answers.append(ann.request("POST", path, KEY, json=sent))
    for answer in answers:
        reply = await answer
        assert (reply.status, reply.body["state"]) == (200, "done")


@pytest.mark.parametrize("query", ["wait=301", "wait=soon", "wait=1&until=paid", "wiat=1"])
async def test_a_bad_query_stores_nothing(lone, ann, query):
    action = await lone.held_reply(ann)
    approve = f"actions/{action['id']}/approve"
    for path, sent in (("tasks", ANSWER), (approve, approval(action))):
        reply = await ann.request("POST", f"/v1/{path}?{query}", KEY, json=sent)
        assert reply.problem == (422, "invalid_request")
    assert await listed(ann, "tasks") == [action["task"]]
    assert await listed(ann, "actions", "state=in_review") == [action["id"]]
    assert not await lone.rows(tables.idempotency_keys)


async def test_a_user_who_is_revoked_while_waiting_is_told_nothing(lone, ann, bob, asleep):
    answer = await held(asleep, ann, "POST", "/v1/tasks?wait=300", json=ANSWER)
    await lone.extract()
    await bob.ok("PUT", "/v1/revocations/ann")
    await lone.draft()
    assert (await answer).problem == (403, "user_revoked")


async def test_a_record_that_closes_while_waiting_closes_the_answer(lone, ann, asleep):
    action = await lone.held_reply(ann)
    path = f"/v1/actions/{action['id']}/approve?wait=300"
    answer = await held(asleep, ann, "POST", path, json=approval(action))
    await ann.put_ticket("1", _readers=["user:bob"])
    assert (await answer).problem == (404, "not_found")


async def test_more_can_wait_than_there_are_connections(ann, asleep):
    path = f"/v1/tasks/{(await ann.start())['id']}?wait=300"
    waits = [asyncio.create_task(ann.request("GET", path)) for _ in range(40)]
    await eventually(lambda: len(asleep) == 40)
    await ann.put_ticket("1")
    for each in waits:
        each.cancel()
