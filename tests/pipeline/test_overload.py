"""A flood gets 429s, and costs other accounts nothing."""

import asyncio
from contextlib import ExitStack, suppress

import pytest
import sqlalchemy as sa

from sluicegate_broker.app import request_limits
from sluicegate_broker.app.capacity import Capacity
from sluicegate_broker.core.base import Refusal
from sluicegate_broker.entry.web import bodies
from sluicegate_broker.store import tables
from tests.support.waiting import eventually

ASKED = {"workflow": "answer", "instruction": "How long?"}


async def test_past_its_open_tasks_an_account_is_refused_until_one_ends(stopped):
    stopped.configure("[limits]\nopen_tasks = 2")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent")
        first, _ = await ann.start(), await ann.start()
        key = {"Idempotency-Key": "third"}
        refused = await ann.request("POST", "/v1/tasks", key, json=ASKED)
        assert refused.problem == (429, "too_many_open_tasks")
        assert refused.headers["Retry-After"] == "1"
        assert len(await lone.query(sa.select(tables.tasks))) == 2

        await lone.extract()
        await lone.draft()
        assert (await ann.task(first["id"]))["state"] == "completed"
        assert (await ann.request("POST", "/v1/tasks", key, json=ASKED)).status == 202
        # A repeat starts nothing, so it needs no room.
        assert (await ann.request("POST", "/v1/tasks", key, json=ASKED)).status == 202
        assert (await ann.request("POST", "/v1/tasks", json=ASKED)).status == 429
        assert (await lone.user("bob", "agent", account="other").start())["state"] == "running"


async def test_waiting_requests_are_bounded_and_never_keep_an_admin_from_pausing(
    stopped, monkeypatch
):
    monkeypatch.setattr(request_limits, "_REQUESTS", 8)
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "admin")
        path = f"/v1/tasks/{(await ann.start())['id']}?wait=60"
        waiting = [asyncio.create_task(ann.request("GET", path)) for _ in range(10)]
        await eventually(lambda: sum(each.done() for each in waiting) == 7)
        assert {each.result().problem for each in waiting if each.done()} == {(429, "overloaded")}
        await lone.user("bob", "agent", account="other").ok("GET", "/v1/tasks")
        await ann.ok("GET", "/v1/pauses")

        await lone.extract()
        await lone.draft()
        assert [each.status for each in await asyncio.gather(*waiting)].count(200) == 3
        await ann.ok("GET", "/v1/tasks")


def upload_head(user, length):
    return (
        f"POST /v1/documents HTTP/1.1\r\nHost: x\r\nAuthorization: {user.headers['Authorization']}"
        f"\r\nContent-Type: multipart/form-data; boundary=b\r\n{length}\r\n\r\n"
    ).encode()


@pytest.mark.parametrize("length", ["Content-Length: 26000000", "Transfer-Encoding: chunked"])
async def test_uploads_that_would_fill_memory_are_refused_unread(lone, ann, length):
    streams = [await asyncio.open_connection(*lone.url[7:].split(":")) for _ in range(8)]
    for _, writer in streams:
        writer.write(upload_head(ann, length))
    answers = [asyncio.create_task(reader.readline()) for reader, _ in streams]
    await eventually(lambda: sum(each.done() for each in answers) >= 3)
    assert {each.result().split()[1] for each in answers if each.done()} == {b"429"}
    assert (await lone.user("bob", "agent", account="other").try_upload()).status == 202
    for (_, writer), answer in zip(streams, answers, strict=True):
        answer.cancel()
        writer.close()

    async def has_room_again():
        return (await ann.try_upload(b"x" * 10_000_000)).status == 202

    await eventually(has_room_again)


async def test_a_silent_upload_gives_its_room_back(lone, ann, monkeypatch):
    monkeypatch.setattr(bodies, "_SILENT_SECONDS", 0.05)
    reader, writer = await asyncio.open_connection(*lone.url[7:].split(":"))
    writer.write(upload_head(ann, "Content-Length: 99999") + b"--b")
    assert (await reader.readuntil(b"incomplete_body")).split()[1] == b"400"
    writer.close()


async def test_with_no_room_for_uploads_a_task_still_starts(stopped, monkeypatch):
    monkeypatch.setattr(request_limits, "_BODY_BYTES", 0)
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent")
        assert (await ann.try_upload(b"x" * 20_000)).problem == (429, "overloaded")
        assert (await ann.start())["state"] == "running"


async def test_a_small_body_of_very_many_values_is_refused_unparsed(ann):
    refused = await ann.request("POST", "/v1/tasks", json={"x": [{}] * 100_000})
    assert refused.problem == (413, "body_too_large")
    assert "10,000 values" in refused.body["detail"]


def test_however_many_accounts_flood_the_room_is_never_overfilled():
    room, held = Capacity(3_000, "requests"), []
    with ExitStack() as stack:
        for account in "abcdefgh":
            held.append(0)
            with suppress(Refusal):
                while True:
                    stack.enter_context(room.taken(account, 1))
                    held[-1] += 1
    assert held[0] == 1_000
    assert held[-1] > 50
    assert sum(held) < 3_000
