"""What a source stores, and that it stores it once."""

import asyncio
import base64
import shutil
from dataclasses import replace

import pytest

from sluicegate_broker.app import tasks
from sluicegate_broker.app.caller import Caller
from sluicegate_broker.entry.kafka import taking
from sluicegate_broker.store import tables
from sluicegate_contracts import (
    ActionChanged,
    MessageAccepted,
    MessageRefused,
    ParseRequest,
    TaskChanged,
)
from tests.erasure.erasing import erase, places_with
from tests.sources.company import (
    CLAIM,
    CLAIMS,
    frame,
    hashed,
    on_postgresql,
    on_sqlite,
    ticket,
)
from tests.support import claims
from tests.support.lone_broker import REPLY
from tests.support.waiting import eventually

MARKER = "zq7marker"


async def caught_up(company):
    """All that was sent before has been handled, once this is."""
    (last,) = await company.send("")

    def refused():
        return any(e.message.offset == last.offset for e in company.events(MessageRefused))

    await eventually(refused)


def taker(lone, name="helpdesk"):
    source = lone.broker.config.sources[name]
    return taking.Taker(Caller(lone.broker, source.session), name, source)


async def test_one_message_gives_a_record_its_documents_and_a_task_that_sees_them(lone, company):
    guide = base64.b64encode(b"A refund takes 5 days.").decode()
    await company.send(ticket(attachments=[{"name": "guide.txt", "content": guide}]))
    for _ in range(2):
        await lone.parse(await lone.next(ParseRequest))
    shown = {passage.text for passage in (await lone.extract()).passages}
    assert shown == {"How long does a refund take?", "A refund takes 5 days."}
    await lone.draft(REPLY)

    (accepted,) = await company.told(MessageAccepted)
    assert (accepted.record_version, accepted.message.id_sha256) == (1, hashed("e-1001"))
    task = await lone.user("rita", "reviewer").task(accepted.task_id)
    (action,) = task["actions"]
    assert (task["requester"], action["state"]) == ("svc-helpdesk", "in_review")
    assert action["arguments"]["to"] == "customer@example.com"
    rows = await lone.query(tables.documents.select().order_by("number"))
    assert [(r.id, r.name, r.from_customer) for r in rows] == [
        (accepted.document_ids[0], "message.txt", True),
        (accepted.document_ids[1], "guide.txt", False),
    ]


@on_postgresql
async def test_guarantee_1_a_payload_picks_no_account_identity_audience_or_origin(lone, company):
    picks = {"account": "other", "user": "boss", "roles": ["curator"], "workflow": "claims"}
    picks |= {"audience": "public", "publish": True, "origin": "approved", "_readers": ["user:x"]}
    headers = [(f"ce_{name}", b"other") for name in picks]
    await company.send(ticket(**picks) | picks, headers=headers)
    (accepted,) = await company.told(MessageAccepted)
    (document,) = await lone.query(tables.documents.select())
    assert (document.account, document.uploader) == ("acme", "svc-helpdesk")
    assert (document.audience, document.origin) == ("record", "unverified")
    assert await lone.query(tables.record_readers.select()) == []
    path = f"/v1/tasks/{accepted.task_id}"
    assert (await lone.user("ann", "agent").ok("GET", path))["workflow"] == "support"
    assert (await lone.user("boss", "agent", account="other").request("GET", path)).status == 404


@on_sqlite
async def test_a_token_for_its_user_neither_approves_nor_publishes(lone, company):
    await company.send(ticket())
    await lone.parse(await lone.next(ParseRequest))
    await lone.extract()
    await lone.draft(REPLY)
    (held,) = await company.told(ActionChanged)
    same = lone.user("svc-helpdesk", "agent", "reviewer", "curator")
    action = await same.action(held.action_id, wait=0)
    assert (await same.try_approve(action)).problem == (403, "source_cannot_review")
    assert (await same.try_upload(publish="true")).problem == (403, "source_cannot_publish")


async def test_bad_messages_leave_nothing_and_hold_up_no_other(lone, company, caplog):
    await company.send(
        ticket("first", version=2),
        f"{MARKER} is not JSON",
        ticket("older", version=1, body=MARKER),
        ticket("first", version=3, body=MARKER),
        ticket("address", id=43, email=MARKER),
        ticket("not-ours") | {"type": "ticket.closed"},
        ticket("last", id=44),
    )
    await company.told(MessageAccepted, 2)
    assert [
        (e.message.offset, e.message.id_sha256, e.code, e.pointer)
        for e in company.events(MessageRefused)
    ] == [
        (1, None, "invalid_json", None),
        (2, hashed("older"), "stale_version", None),
        (3, hashed("first"), "id_reused", None),
        (4, hashed("address"), "invalid_field", "/data/email"),
    ]
    assert await company.stored() == (2, 2, 2)
    assert await places_with(lone, MARKER) == set()
    assert MARKER not in caplog.text
    assert not any(MARKER.encode() in each.body for each in company.frames)


async def test_a_fault_at_the_task_undoes_the_record_and_the_document(lone, company, monkeypatch):
    async def broken(*_, **__):
        raise RuntimeError(MARKER)

    with monkeypatch.context() as patch:
        patch.setattr(tasks, "add_task", broken)
        sent = await company.send(ticket())
        assert [e.code for e in await company.told(MessageRefused)] == ["unprocessable"]
    assert await company.stored() == (0, 0, 0)
    await company.deliver(*sent)
    await company.told(MessageAccepted)
    assert await company.stored() == (1, 1, 1)


async def test_a_replay_starts_nothing_and_brings_back_nothing_that_was_erased(lone, company):
    message = ticket(body=MARKER, email=f"{MARKER}@example.com")
    sent = await company.send(message, message | {"time": "2030-01-31T09:30:00Z"})
    await company.told(MessageAccepted)
    assert await company.stored() == (1, 1, 1)
    receipt = await erase(lone.user("ada", "admin"), record="ticket/42")
    assert "source_topics" in {each["what"] for each in receipt["remains"]}
    await lone.query(tables.idempotency_keys.delete())

    await company.deliver(*sent)
    await replace(taker(lone), name="renamed").take(sent)
    await caught_up(company)
    assert await company.stored() == (1, 1, 1)
    assert await places_with(lone, MARKER) == set()
    assert [e.code for e in company.events(MessageRefused)] == ["empty"]


@on_postgresql
async def test_brokers_that_are_given_the_same_messages_take_each_once(lone, company):
    frames = [frame(ticket(f"e-{n}", id=n % 5, version=n), offset=n) for n in range(1, 21)]
    await asyncio.gather(*(taker(lone).take(frames) for _ in range(3)))
    await caught_up(company)
    assert await company.stored() == (5, 20, 20)
    assert len(company.events(MessageAccepted)) == 20
    assert [e.code for e in company.events(MessageRefused)] == ["empty"]


@on_sqlite
async def test_after_a_restore_a_task_has_its_id_and_its_requests_their_keys(stopped, company):
    stopped.configure(CLAIMS.format(account="acme"))
    backup = shutil.copy(stopped.database, stopped.folder / "backup")
    sent = frame(CLAIM, "core.claims", timestamp=1_700_000_000_000)
    approval = {"name": "approve_claim", "arguments": {}}
    runs = []
    for proposals in ([claims.pay("420.10"), approval], [approval, claims.pay("420.10")]):
        async with stopped.running() as lone:
            rita = lone.user("rita", "reviewer")
            await taker(lone, "core").take([sent])
            await lone.extract()
            await lone.draft(*proposals)
            (task,) = await lone.query(tables.tasks.select())
            (held,) = (
                a for a in (await rita.task(task.id))["actions"] if a["state"] == "in_review"
            )
            payout = await lone.lease()
            await rita.approve(held, wait=0)
            runs.append((task.id, claims.key(payout), claims.key(await lone.lease())))
        shutil.copy(backup, stopped.database)
    assert runs[0] == runs[1]
    assert len(set(runs[0])) == 3
    assert claims.body(payout)["amount"] == "420.10"


@on_sqlite
async def test_a_list_has_a_sources_task_at_the_time_of_its_message(lone, company):
    ann = lone.user("ann", "agent")
    await company.deliver(frame(ticket("far-ahead", id=1), timestamp=2**62))
    await company.deliver(frame(ticket("old", id=2), timestamp=1_700_000_000_000))
    ahead, old = (each.task_id for each in await company.told(MessageAccepted, 2))
    new = (await ann.start())["id"]
    assert [task["id"] for task in (await ann.ok("GET", "/v1/tasks"))["items"]] == [new, ahead, old]


@pytest.mark.parametrize("limit", ["open_documents"])
@on_postgresql
async def test_a_full_account_waits_and_another_goes_on(stopped, company, limit, caplog):
    stopped.configure(f"[limits]\n{limit} = 1\n{CLAIMS.format(account='other')}")
    async with stopped.running() as lone:
        await company.send(ticket("a", id=1), ticket("b", id=2))
        await eventually(lambda: "waiting source=helpdesk cause=too_many" in caplog.text)
        await company.send(CLAIM, topic="core.claims")
        await company.told(MessageAccepted, account="other")
        await lone.extract()
        await lone.draft()
        assert await company.stored() == (2, 1, 2)

        await lone.parse(await lone.next(ParseRequest))
        await lone.extract()
        await lone.draft()
        await company.told(MessageAccepted, 2, account="acme")
    assert company.events(MessageRefused) == []


async def test_an_upload_past_the_limit_gets_a_429_unless_it_is_a_repeat(stopped):
    stopped.configure("[limits]\nopen_documents = 1")
    async with stopped.running() as lone:
        ann, key = lone.user("ann", "agent"), {"Idempotency-Key": "one"}
        first = await ann.try_upload(headers=key)
        assert (await ann.try_upload()).problem == (429, "too_many_open_documents")
        assert (await ann.try_upload(headers=key)).body["id"] == first.body["id"]
        assert (await lone.user("bob", "agent", account="other").try_upload()).status == 202
        await lone.parse(await lone.next(ParseRequest))
        await ann.ok("GET", f"/v1/documents/{first.body['id']}?wait=30")
        assert (await ann.try_upload()).status == 202


@on_sqlite
async def test_a_revoked_source_waits(lone, company, caplog):
    ada = lone.user("ada", "admin")
    await ada.ok("PUT", "/v1/revocations/svc-helpdesk")
    await company.send(ticket())
    await eventually(lambda: "cause=user_revoked" in caplog.text)
    assert await company.stored() == (0, 0, 0)
    await ada.ok("DELETE", "/v1/revocations/svc-helpdesk")
    await company.told(TaskChanged, state="running")


@on_postgresql
async def test_a_database_outage_refuses_nothing(lone, company, postgres, caplog):
    await asyncio.to_thread(postgres.stop)
    try:
        await company.send(ticket("a", id=1), ticket("b", id=2))
        await eventually(lambda: "cause=database_unavailable" in caplog.text)
    finally:
        await asyncio.to_thread(postgres.start)
    await company.told(MessageAccepted, 2)
    assert company.events(MessageRefused) == []


@on_sqlite
async def test_a_source_asks_for_the_end_only_at_its_first_start(stopped, monkeypatch):
    settings, listen, starts = stopped.folder / "sluicegate.toml", stopped.transport.listen, []
    heading = "\n[sources.helpdesk]\n"
    settings.write_text(settings.read_text().replace(heading, heading + 'start = "latest"\n'))

    def noting(topic, handler):
        starts.append(getattr(topic, "start", None))
        return listen(topic, handler)

    monkeypatch.setattr(stopped.transport, "listen", noting)
    for _ in range(2):
        async with stopped.running():
            pass
    assert [each for each in starts if each] == ["latest", "earliest"]
