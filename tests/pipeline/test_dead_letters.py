"""Dead letters are listed and driven again, and stored bytes are never signed."""

import asyncio
import secrets
from dataclasses import replace

import pytest
import sqlalchemy as sa

from sluicegate_broker.pipeline import endings
from sluicegate_broker.store import dead_letters, tables
from sluicegate_broker.store.database import StoreUnavailable
from sluicegate_contracts import (
    DeadLetter,
    DraftRequest,
    DraftResult,
    ExtractRequest,
    Lease,
    Order,
    Outcome,
    ParseResult,
    Passage,
)
from sluicegate_contracts._topics import CHECKPOINTS, topic_for
from sluicegate_contracts._wire import Frame, KeyRing, encode, sign
from tests.contracts import samples
from tests.support.lone_broker import MODEL, LoneBroker
from tests.support.operators import name_operators
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
REQUESTS = topic_for("drafter", DraftRequest)
RESULTS = topic_for("drafter", DraftResult)
NEW_KEY = KeyRing({"k2": b"n" * 32})
REPLY = '{"name": "send_reply", "arguments": {"body": "Within 5 business days."}}'
MARKER = "zq7marker"


@pytest.fixture
async def lone(tmp_path):
    """On SQLite alone, which is quick. A test that takes `stopped` runs on PostgreSQL too."""
    async with LoneBroker(tmp_path / "site", tmp_path / "test.db").running() as running:
        yield running


def admin(lone):
    return lone.user("root", "admin", account="ops")


async def listed(lone, query=""):
    return (await admin(lone).ok("GET", f"/v1/dead-letters{query}"))["items"]


async def kept(lone, sending):
    """Await what makes one dead letter, and give that letter once it is listed."""
    before = {each["id"] for each in await listed(lone)}
    await sending

    async def new():
        return [each for each in await listed(lone) if each["id"] not in before]

    (letter,) = await eventually(new)
    return letter


async def set_aside(lone, worker, frame, cause="unknown_key"):
    """As a worker does, which may say this of any frame."""
    return await kept(lone, lone.bus.dead_letter(worker, [(frame, cause)]))


async def redrive(lone, letter, headers=None):
    return await admin(lone).request("POST", f"/v1/dead-letters/{letter['id']}/redrive", headers)


async def result_of(lone, letter, headers=None):
    reply = await redrive(lone, letter, headers)
    assert reply.status == 200, reply.body
    return reply.body["result"]


def frames_of(lone, worker, message, ring=None):
    return encode(topic_for(worker, type(message)), message, ring or lone._keys[worker])


def add_key(lone, worker):
    lone._keys[worker] = KeyRing(lone._keys[worker].keys | NEW_KEY.keys)


def watch_bus(lone, monkeypatch):
    """Every frame that anyone sends from now on, but the checkpoints, which a timer sends."""
    sent, send = [], lone.transport.send

    async def noting(frames):
        sent.extend(each for each in frames if each.topic != CHECKPOINTS.name)
        await send(frames)

    monkeypatch.setattr(lone.transport, "send", noting)
    return sent


async def awaiting_draft(lone, api):
    await api.put_ticket("1")
    task = await api.start("1")
    await lone.extract()
    request = await lone.next(DraftRequest)
    draft = DraftResult(step_id=request.step_id, text="A draft.", proposals=(REPLY,), model=MODEL)
    return task, request, draft


def junk(offset=0, topic=RESULTS.name):
    return Frame(topic, None, (), b"junk", offset=offset)


async def test_a_draft_counts_once_when_its_key_has_been_added(stopped):
    async with stopped.running() as lone:
        task, _, draft = await awaiting_draft(lone, lone.user("ann", "agent", "system"))
        frames = frames_of(lone, "drafter", draft, NEW_KEY)
        letter = await kept(lone, lone.transport.send(frames))
        assert (await redrive(lone, letter)).problem == (409, "not_authentic")
        assert await listed(lone) == [letter]

        add_key(lone, "drafter")
        results = await asyncio.gather(*(result_of(lone, letter) for _ in range(3)))

        assert sorted(results) == ["handled", "stale", "stale"]
        view = await lone.user("ann", "agent").task(task["id"], wait=0)
        assert (view["state"], view["text"]) == ("completed", "A draft.")
        assert [row.state for row in await lone.query(tables.actions.select())] == ["in_review"]
        assert (letter["redriven_at"], bool((await listed(lone))[0]["redriven_at"])) == (None, True)
        about = {"worker": "drafter", "cause": "unknown_key"}
        assert await lone.ledger(letter["id"]) == [
            ("dead_letter.refused", {"code": "not_authentic"}),
            *(("dead_letter.redriven", about | {"result": each}) for each in sorted(results)),
        ]
        who = sa.select(tables.ledger.c.account, tables.ledger.c.actor).distinct()
        rows = await lone.query(who.filter_by(subject=letter["id"]))
        assert rows == [("ops", lone.broker.pseudonym("ops", "root"))]


async def test_a_fault_undoes_its_redrive_and_once_mended_the_answer_counts(lone, ann, monkeypatch):
    task, _, draft = await awaiting_draft(lone, ann)
    end, once = endings.after_draft, {"Idempotency-Key": "a"}

    def faulty(*arguments):
        end(*arguments)
        raise RuntimeError(MARKER)

    with monkeypatch.context() as patched:
        patched.setattr(endings, "after_draft", faulty)
        letter = await kept(lone, lone.send("drafter", draft))
        reply = await redrive(lone, letter, once)
    assert (letter["cause"], reply.problem) == ("unprocessable", (409, "still_invalid"))
    assert MARKER not in reply.body["detail"]
    assert await lone.query(tables.actions.select()) == []

    results = [await result_of(lone, letter, headers) for headers in (once, once, None)]
    assert results == ["handled", "handled", "stale"]
    assert len((await ann.task(task["id"], wait=0))["actions"]) == 1


async def test_an_outcome_driven_twice_makes_no_second_effect(lone, ann):
    action = await lone.held_reply(ann)
    await ann.approve(action, wait=0)
    done = Outcome(step_id=(await lone.lease()).step_id, status="done", code="accepted")
    letter = await kept(lone, lone.transport.send(frames_of(lone, "executor", done, NEW_KEY)))
    before = await ann.action(action["id"], wait=0)
    add_key(lone, "executor")

    assert [await result_of(lone, letter) for _ in range(2)] == ["handled", "stale"]

    after = await ann.action(action["id"], wait=0)
    assert (before["state"], after["state"], after["attempts"]) == ("executing", "done", 1)
    assert after["idempotency_key"] == before["idempotency_key"]
    assert [event for event, _ in await lone.ledger(action["id"])].count("action.done") == 1
    assert await lone.query(tables.steps.select().filter_by(subject=action["id"])) == []
    assert lone.inbox[Order].empty() and lone.inbox[Lease].empty()


async def test_an_order_is_sent_again_until_it_is_claimed_and_a_lease_never(lone, ann, monkeypatch):
    action = await lone.held_reply(ann)
    await ann.approve(action, wait=0)
    order = await lone.next(Order)
    letter = await set_aside(lone, "executor", *frames_of(lone, "executor", order))
    assert await result_of(lone, letter) == "resent"
    again = await lone.next(Order)
    assert (again.step_id, again.action_id) == (order.step_id, action["id"])

    await lone.claim(again)
    lease = await set_aside(lone, "executor", *frames_of(lone, "executor", await lone.next(Lease)))
    sent = watch_bus(lone, monkeypatch)
    assert await result_of(lone, letter) == "stale"
    reply = await redrive(lone, lease)
    assert reply.problem == (409, "lease")
    assert "becomes unknown" in reply.body["detail"]
    assert (await lone.query(tables.steps.select()), sent) == ([], [])


async def test_a_request_is_built_from_the_brokers_state_and_not_from_the_letter(stopped):
    async with stopped.running() as lone:
        _, request, _ = await awaiting_draft(lone, lone.user("ann", "agent", "system"))
        altered = request.model_copy(update={"instruction": MARKER})
        letter = await set_aside(lone, "drafter", *frames_of(lone, "drafter", altered))

        assert await result_of(lone, letter) == "resent"

        again = await lone.next(DraftRequest)
        assert again == request.model_copy(update={"not_after": again.not_after})
        assert [step.attempts for step in await lone.query(tables.steps.select())] == [0]


async def test_a_letter_reaches_no_step_of_another_worker(lone, ann):
    await ann.start()
    theirs = await lone.next(ExtractRequest)
    before = await lone.query(tables.steps.select())
    assert before[0].sent_at
    for kind in (DraftRequest, DraftResult):
        message = samples.one_of_each()[kind].model_copy(update={"step_id": theirs.step_id})
        letter = await set_aside(lone, "drafter", *frames_of(lone, "drafter", message))
        assert await result_of(lone, letter) == "stale"
    letter = await set_aside(lone, "drafter", *frames_of(lone, "extractor", theirs))
    assert (letter["topic"], (await redrive(lone, letter)).problem) == (None, (409, "wrong_topic"))
    assert await lone.query(tables.steps.select()) == before


async def test_nothing_is_published_or_changed_for_a_record_that_fails_a_check(
    lone, ann, monkeypatch
):
    _, request, draft = await awaiting_draft(lone, ann)
    ring, wrong = lone._keys["drafter"], KeyRing({"k1": secrets.token_bytes(32)})
    (good,) = frames_of(lone, "drafter", draft)
    passages = (Passage(text="x" * 2_000, location=""),) * 500
    first, last = frames_of(lone, "parser", ParseResult(step_id=draft.step_id, passages=passages))
    cases = [
        (*frames_of(lone, "drafter", request, wrong), "not_authentic", "bad_mac"),
        (*frames_of(lone, "drafter", draft, wrong), "not_authentic", "bad_mac"),
        (replace(good, body=good.body.replace(b"5 bus", b"9 bus")), "not_authentic", "bad_mac"),
        (replace(good, topic=REQUESTS.name), "not_authentic", "bad_mac"),
        (replace(good, headers=()), "not_authentic", "unsigned"),
        (sign(RESULTS.name, "1", draft.TYPE, b"{}", ring), "still_invalid", "invalid_schema"),
        (sign(RESULTS.name, "1", request.TYPE, b"{}", ring), "still_invalid", "wrong_type"),
        (first, "cut_short", "start"),
        (last, "one_part", "part"),
    ]
    # The cause that a letter gives is not believed.
    letters = [await set_aside(lone, f.topic.split(".")[1], f, "unprocessable") for f, *_ in cases]
    before, sent = await lone.query(tables.steps.select()), watch_bus(lone, monkeypatch)

    for letter, (_, code, why) in zip(letters, cases, strict=True):
        reply = await redrive(lone, letter)
        assert reply.problem == (409, code)
        assert why in reply.body["detail"] and "at its deadline" in reply.body["detail"]

    assert (await lone.query(tables.steps.select()), sent) == (before, [])
    assert await lone.query(tables.actions.select()) == []


async def test_the_list_is_paged_and_shows_no_text_of_the_record(lone, caplog):
    marked = Frame(MARKER, None, (("ce_type", MARKER.encode()),), MARKER.encode(), 2, 7)
    known = sign(RESULTS.name, MARKER, DraftResult.TYPE, MARKER.encode(), NEW_KEY)
    letters = [await set_aside(lone, "drafter", frame) for frame in (marked, known)]
    caplog.clear()

    same = {"worker": "drafter", "size": 9, "cause": "unknown_key", "redriven_at": None}
    assert [{k: v for k, v in e.items() if k not in ("id", "created_at")} for e in letters] == [
        same | {"topic": None, "type": None, "partition": 2, "offset": 7},
        same | {"topic": RESULTS.name, "type": DraftResult.TYPE, "partition": 0, "offset": 0},
    ]
    page = await admin(lone).ok("GET", "/v1/dead-letters?limit=1")
    assert page["items"] + await listed(lone, f"?before={page['next']}") == letters[::-1]
    replies = [(await redrive(lone, letter)).body for letter in letters]
    assert MARKER not in f"{replies} {await lone.query(tables.ledger.select())} {caplog.text}"


async def test_only_an_operators_admin_lists_or_drives(tmp_path):
    lone = LoneBroker(tmp_path / "site", tmp_path / "test.db")
    name_operators(lone.folder, "ops")
    async with lone.running():
        letter = await set_aside(lone, "drafter", junk())
        for method, path in (("GET", ""), ("POST", f"/{letter['id']}/redrive")):
            path = f"/v1/dead-letters{path}"
            reply = await lone.user("root", "admin").request(method, path)
            assert reply.problem == (403, "operator_required")
            reply = await lone.user("al", "auditor", account="ops").request(method, path)
            assert (reply.status, "admin" in reply.body["detail"]) == (403, True)
        for id_ in (f"dead_{'0' * 32}", "%00"):
            assert (await redrive(lone, {"id": id_})).problem == (404, "not_found")
        assert await lone.ledger(letter["id"]) == []


async def test_letters_are_kept_once_and_within_bounds(stopped, monkeypatch):
    monkeypatch.setattr(dead_letters, "MOST", 3)
    async with stopped.running() as lone:
        old = await set_aside(lone, "parser", junk())
        offsets = [*range(20), 19, 2**63, -1, 19, 2**63 - 1]
        await lone.bus.dead_letter("drafter", [(junk(n), "unsigned") for n in offsets])

        async def holds(*expected):
            return [(e["worker"], e["offset"]) for e in await listed(lone)] == list(expected)

        flood = [("drafter", n) for n in (2**63 - 1, 19, 18)]
        await eventually(lambda: holds(*flood, ("parser", 0)))

        aged = tables.dead_letters.c.created_at - dead_letters.KEPT_SECONDS
        await lone.query(
            tables.dead_letters.update().filter_by(id=old["id"]).values(created_at=aged)
        )
        await eventually(lambda: holds(*flood))


async def test_a_bad_record_on_a_dead_letter_topic_makes_no_letter(lone, monkeypatch, caplog):
    topic, sent = topic_for("drafter", DeadLetter), watch_bus(lone, monkeypatch)
    invalid = sign(topic.name, "1", DeadLetter.TYPE, b"{}", lone._keys["drafter"])
    await lone.transport.send([junk(topic=topic.name), invalid])
    letter = await set_aside(lone, "drafter", junk())
    assert (await listed(lone), len(sent)) == ([letter], 3)
    assert "failed=unsigned" in caplog.text and "failed=invalid_schema" in caplog.text


async def test_the_apis_database_role_cannot_read_them(postgres, tmp_path):
    async with LoneBroker(tmp_path, postgres.create_database()).running() as lone:
        with pytest.raises(StoreUnavailable) as refused:
            async with lone.broker.store.transaction("ops") as unit:
                await unit.execute(tables.dead_letters.select())
    assert refused.value.__cause__.sqlstate == "42501"
