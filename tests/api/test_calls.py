"""What the routes share: idempotency, paging and limits."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from sluicegate_broker.app import request_limits
from sluicegate_broker.store import tables
from tests.api.shared_broker import FILE_BYTES, listed, reject, start
from tests.support.api import CUSTOMER
from tests.support.lone_broker import REPLY, LoneBroker

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
KEY = {"Idempotency-Key": "one"}
REUSED = (422, "idempotency_key_reused")


async def test_racing_and_repeated_requests_with_one_key_make_one_thing(lone, ann):
    for table, send in (
        (tables.documents, lambda: ann.try_upload(headers={"Idempotency-Key": "upload"})),
        (tables.tasks, lambda: start(ann, headers=KEY)),
    ):
        replies = [*await asyncio.gather(*(send() for _ in range(6))), await send()]
        (row,) = await lone.rows(table)
        assert {(reply.status, reply.body["id"]) for reply in replies} == {(202, row.id)}


async def test_a_key_does_not_serve_other_content(lone, ann):
    await ann.put_ticket("1")
    await ann.try_upload(headers=KEY)
    for other in ({"content": "Other."}, {"name": "other.txt"}, {"record": "ticket/1"}):
        assert (await ann.try_upload(headers=KEY, **other)).problem == REUSED
    assert (await start(ann, headers=KEY)).problem == REUSED
    key = {"Idempotency-Key": "two"}
    await start(ann, headers=key)
    assert (await start(ann, headers=key, instruction="Other.")).problem == REUSED


async def test_a_stored_fingerprint_is_of_the_path_and_the_body_as_it_came(lone, ann):
    """Keys that an earlier release stored must still match."""
    await start(ann, headers=KEY, record=None)
    (row,) = await lone.rows(tables.idempotency_keys)
    asked = '["/v1/tasks", {"instruction": "Reply.", "record": null, "workflow": "answer"}]'
    assert row.fingerprint == lone.broker.pseudonym(lone.account, asked)
    assert row.key == lone.broker.pseudonym(lone.account, '["ann", "one"]')


async def test_a_key_belongs_to_one_user_of_one_account(lone, ann, bob):
    users = (ann, bob, lone.user("ann", "agent", account=f"other-{lone.account}"))
    assert len({(await start(api, headers=KEY)).body["id"] for api in users}) == 3


async def test_a_refused_request_does_not_use_up_its_key(ann):
    assert (await start(ann, "support", KEY, record="1")).problem == (404, "not_found")
    await ann.put_ticket("1")
    assert (await start(ann, "support", KEY, record="1")).status == 202


async def test_a_repeat_does_not_reopen_a_closed_ticket(ann):
    await ann.put_ticket("1")
    await start(ann, "support", KEY, record="1")
    await ann.put_ticket("1", _readers=["user:bob"])
    assert (await start(ann, "support", KEY, record="1")).problem == (404, "not_found")


async def test_a_review_with_a_key_can_be_repeated(lone, ann):
    first, second = await lone.held_reply(ann), await lone.held_reply(ann, "2")
    replies = await asyncio.gather(*(ann.try_approve(first, KEY) for _ in range(4)))
    assert {(reply.status, reply.body["state"]) for reply in replies} == {(200, "authorized")}
    assert (await ann.try_approve(second, KEY)).problem == REUSED
    for _ in range(2):
        assert (await reject(ann, second, {"Idempotency-Key": "two"})).body["state"] == "rejected"
    assert len(await lone.orders()) == 1


async def test_racing_pushes_each_get_a_version_and_an_old_one_is_refused(ann):
    pushed = await asyncio.gather(*(ann.put_ticket("1", subject=f"s{n}") for n in range(6)))
    assert sorted(each["version"] for each in pushed) == [1, 2, 3, 4, 5, 6]
    old = {"customer_email": CUSTOMER, "subject": "old", "_version": 5}
    reply = await ann.request("PUT", "/v1/records/ticket/1", json=old)
    assert reply.problem == (409, "stale_version")


async def test_pages_are_newest_first_and_hold_only_what_opens(ann, bob):
    ids = []
    for _ in range(5):
        ids.insert(0, (await ann.start())["id"])
        await bob.start()
    pages, query = [], ""
    while query is not None:
        page = await ann.ok("GET", f"/v1/tasks?limit=2{query}")
        pages.append([item["id"] for item in page["items"]])
        query = page["next"] and f"&before={page['next']}"
        await ann.start()
    assert pages == [ids[:2], ids[2:4], ids[4:]]


async def test_lists_filter_by_state(lone, ann):
    await ann.put_ticket("1")
    task = await lone.run_task(ann, "1", [REPLY, "{}"])
    held, denied = (action["id"] for action in task["actions"])
    running = await ann.start()
    assert await listed(ann, "tasks", "state=completed") == [task["id"]]
    assert await listed(ann, "tasks", "state=running") == [running["id"]]
    assert await listed(ann, "actions", "state=in_review") == [held]
    assert await listed(ann, "actions", "state=denied") == [denied]
    assert await listed(ann, "actions", f"before={denied}") == [held]


async def test_the_rate_is_limited_for_each_account(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    now = float(int(time.monotonic()))
    monkeypatch.setattr(request_limits, "time", clock)
    lone = LoneBroker(tmp_path / "site", tmp_path / "test.db")
    lone.configure("[limits]\nrequests_per_second = 2")
    async with lone.running():

        async def statuses(count, name="ann", account="acme"):
            api = lone.user(name, "agent", account=account)
            return [(await api.request("GET", "/v1/tasks")).status for _ in range(count)]

        assert await statuses(5) == [200] * 4 + [429]
        reply = await lone.user("bob", "agent").request("GET", "/v1/tasks")
        assert (reply.problem, reply.headers["Retry-After"]) == ((429, "rate_limited"), "1")
        assert await statuses(1, account="other") == [200]
        now += 1
        assert await statuses(3) == [200, 200, 429]
        now += 3_600
        assert await statuses(5) == [200] * 4 + [429]


async def test_the_file_limit(lone, ann):
    assert (await ann.try_upload(b"a" * FILE_BYTES)).status == 202
    for size in (FILE_BYTES + 1, 3 * FILE_BYTES):
        reply = await ann.try_upload(b"a" * size)
        assert reply.problem == (413, "file_too_large")
        assert "100,000" in reply.body["detail"]
    assert len(await lone.rows(tables.documents)) == 1


@pytest.mark.parametrize(
    ("path", "code"), [("documents", "file_too_large"), ("tasks", "body_too_large")]
)
async def test_a_chunked_body_is_refused_before_its_end(ann, path, code):
    async def never_ending():
        yield b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'
        yield b"a" * (1024 * 1024 + 1)
        await asyncio.Event().wait()

    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    sending = ann.request("POST", f"/v1/{path}", headers, data=never_ending())
    assert (await asyncio.wait_for(sending, 30)).problem == (413, code)


async def test_the_instruction_limit_counts_characters(ann):
    assert (await start(ann, instruction="🙂" * 8_000)).status == 202
    assert (await start(ann, instruction="a" * 8_001)).problem == (422, "instruction_too_long")


async def test_a_request_narrows_and_cannot_widen(lone, ann):
    await ann.put_ticket("1")
    task = await lone.run_task(ann, "1", [REPLY], tools={})
    assert task["actions"][0]["reasons"] == ["tool_not_granted"]
    tools = {"send_reply": {"pins": {"to": "thief@example.net"}}}
    assert (await start(ann, "support", record="1", tools=tools)).problem == (422, "cannot_widen")
