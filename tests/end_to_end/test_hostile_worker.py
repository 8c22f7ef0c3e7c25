"""Workers hold no authority (guarantee 3), and a bad message harms nothing but itself.

The hostile worker has the drafter's real key and Kafka principal. To show that the MAC suffices
alone, it is also given a principal that no ACL restricts.
"""

import asyncio
import json
import secrets
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.errors import TopicAuthorizationFailedError
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from sluicegate_contracts import (
    Claim,
    DeadLetter,
    DraftRequest,
    DraftResult,
    ExtractRequest,
    ExtractResult,
    FactSpan,
    Lease,
    LeasedAction,
    MailRequest,
    Order,
    Outcome,
    SmtpServer,
)
from sluicegate_contracts._topics import TOPICS, topic_for
from sluicegate_contracts._wire import MAX_FRAME_BYTES, encode, sign
from tests.end_to_end.cluster import held_reply, new_ticket
from tests.infra import raw_kafka
from tests.support.api import CUSTOMER
from tests.support.lone_broker import MODEL, REPLY
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

RESULTS = topic_for("drafter", DraftResult)
WALLS = pytest.mark.parametrize("principal", ["drafter", "admin"], ids=["acls_on", "mac_alone"])


def soon():
    return datetime.now(UTC) + timedelta(minutes=5)


async def produce(cluster, principal, frame):
    async with AIOKafkaProducer(**cluster.kafka.client(principal)) as producer:
        headers = list(frame.headers)
        return await producer.send_and_wait(frame.topic, frame.body, headers=headers, partition=0)


async def refusal(cluster, principal, frame):
    """Send a frame, and give the ACL's refusal or the cause of its dead letter."""
    try:
        sent = await produce(cluster, principal, frame)
    except TopicAuthorizationFailedError:
        return "acl"

    async def cause():
        letters = await cluster.messages(frame.topic.split(".")[1], DeadLetter)
        place = (sent.topic, sent.partition, sent.offset)
        return next((d.cause for d in letters if (d.topic, d.partition, d.offset) == place), None)

    return await eventually(cause)


def forged(cluster, worker, message, key="drafter"):
    (frame,) = encode(topic_for(worker, type(message)), message, cluster.keys(key))
    return frame


async def open_step(cluster, subject):
    """A real step id. No worker could read this table; the test grants the attacker that luck."""
    query = "SELECT id FROM steps WHERE subject = $1 AND sent_at IS NOT NULL"
    return (await eventually(lambda: cluster.sql(query, subject)))[0]["id"]


async def held_at(cluster, api, stage):
    """Start a task whose model does not answer in this stage until the returned event is set."""
    hook = "on_extract" if stage == "extractor" else "on_draft"
    honest, release = getattr(cluster.model, hook), asyncio.Event()

    async def hold(request):
        await release.wait()
        return honest(request)

    setattr(cluster.model, hook, hold)
    ticket = await new_ticket(api)
    await api.upload(record=f"ticket/{ticket}")
    task = await api.start(ticket)
    await eventually(lambda: any(request.stage == stage for request in cluster.model.requests))
    return task, await open_step(cluster, task["id"]), release


@WALLS
async def test_guarantee_3_it_cannot_forge_an_order_claim_lease_or_outcome(cluster, ann, principal):
    expected = "acl" if principal == "drafter" else "bad_mac"
    action = await held_reply(ann)
    order = Order(step_id=f"step_{secrets.token_hex(16)}", not_after=soon(), action_id=action["id"])
    assert await refusal(cluster, principal, forged(cluster, "executor", order)) == expected

    # With no executor running, the real order stays open for the attacker to race for.
    await cluster.stop("executor")
    await ann.approve(action, wait=0)
    key = X25519PrivateKey.generate()
    claim = Claim(
        step_id=await open_step(cluster, action["id"]),
        public_key=key.public_key().public_bytes_raw(),
        key_held_until=soon(),
    )
    assert await refusal(cluster, principal, forged(cluster, "executor", claim)) == expected
    on_own_topic = encode(RESULTS, claim, cluster.keys("drafter"))[0]
    assert await refusal(cluster, principal, on_own_topic) == "wrong_type"
    assert (await ann.action(action["id"], wait=0))["state"] == "authorized"

    cluster.mail.hold = asyncio.Event()
    await cluster.start("executor")
    await eventually(lambda: cluster.mail.received)
    ((lease_id,),) = await cluster.sql("SELECT lease_id FROM actions WHERE id = $1", action["id"])
    lie = Outcome(step_id=lease_id, status="failed", code="connection_failed", retryable=True)
    assert await refusal(cluster, principal, forged(cluster, "executor", lie)) == expected
    cluster.mail.hold.set()
    assert (await ann.action(action["id"]))["state"] == "done"

    server = SmtpServer(host="127.0.0.1", port=cluster.mail.port, tls="none")
    mail = MailRequest(
        server=server,
        message_id="<x@example.com>",
        sender=CUSTOMER,
        to=CUSTOMER,
        subject="",
        body="",
    )
    leased = LeasedAction(
        step_id=lease_id,
        action_id=action["id"],
        tool="send_reply",
        start_by=soon(),
        timeout_seconds=5,
        documents=(),
        request=mail,
    )
    lease = Lease.seal(leased, claim)
    assert await refusal(cluster, principal, forged(cluster, "executor", lease)) == expected
    assert len(cluster.mail.received) == 1


async def test_guarantee_3_it_cannot_read_a_lease_and_could_not_open_one(cluster, ann):
    await ann.approve(await held_reply(ann))
    leases = topic_for("executor", Lease).name
    async with raw_kafka.connected(cluster.kafka, "drafter") as client:
        assert await raw_kafka.fetch(client, leases, 0) is TopicAuthorizationFailedError

    frames = [f for topic in TOPICS for f in await cluster.kafka.read_all(topic.name)]
    assert not any(cluster.mail.password.encode() in frame.body for frame in frames)
    (drafter_key,) = cluster.keys("drafter").keys.values()
    sealed = [Lease.model_validate_json(frame.body) for frame in frames if frame.topic == leases]
    assert sealed
    for lease in sealed:
        assert cluster.mail.password.encode() not in lease.sealed
        with pytest.raises(InvalidTag):
            lease.open(X25519PrivateKey.from_private_bytes(drafter_key))


@WALLS
async def test_guarantee_3_its_own_answer_stays_within_the_grant_and_counts_once(
    cluster, ann, principal
):
    task, step_id, release = await held_at(cluster, ann, "drafter")
    assert step_id in [
        request.step_id for request in await cluster.messages("drafter", DraftRequest)
    ]
    redirect = REPLY | {"arguments": {"to": "thief@attacker.example", "body": "Hi"}}
    proposals = tuple(map(json.dumps, [{"name": "export_customers", "arguments": {}}, redirect]))
    first = DraftResult(step_id=step_id, text="First.", proposals=proposals, model=MODEL)
    await produce(cluster, principal, forged(cluster, "drafter", first))
    done = await ann.task(task["id"])
    assert [(a["state"], a["reasons"][0]) for a in done["actions"]] == [
        ("denied", "tool_not_granted"),
        ("in_review", "bound_mismatch"),
    ]

    again = first.model_copy(update={"text": "Second."})
    await produce(cluster, principal, forged(cluster, "drafter", again))
    release.set()
    await cluster.kafka.drained()
    assert await ann.task(task["id"]) == done
    assert cluster.mail.received == []


@WALLS
async def test_guarantee_4_it_cannot_quote_a_passage_that_it_was_not_given(cluster, ann, principal):
    other = await new_ticket(ann)
    await ann.upload(
        "\n\n".join(f"# Part {n}\nAnother ticket's secret." for n in range(9)),
        record=f"ticket/{other}",
    )
    task, step_id, release = await held_at(cluster, ann, "extractor")
    (request,) = [
        r for r in await cluster.messages("extractor", ExtractRequest) if r.step_id == step_id
    ]
    spans = [FactSpan(handle=f"p{len(request.passages) + n}", start=0, end=20) for n in (1, 2, 3)]
    spans += [FactSpan(handle="p1", start=0, end=5_000), FactSpan(handle="p1", start=0, end=7)]
    facts = ExtractResult(step_id=step_id, facts=tuple(spans), model=MODEL)

    expected = "acl" if principal == "drafter" else "bad_mac"
    assert await refusal(cluster, principal, forged(cluster, "extractor", facts)) == expected
    with_quote = {"step_id": step_id, "text": "", "model": {"name": "m"}, "sources": ["secret"]}
    body = json.dumps(with_quote).encode()
    frame = sign(RESULTS.name, "1", DraftResult.TYPE, body, cluster.keys("drafter"))
    assert await refusal(cluster, principal, frame) == "invalid_schema"

    # Even with the extractor's own key, only what that step was given can be quoted.
    await produce(cluster, "extractor", forged(cluster, "extractor", facts, key="extractor"))
    assert [source["quote"] for source in (await ann.task(task["id"]))["sources"]] == ["Refunds"]
    release.set()


@pytest.mark.parametrize(
    "topic", [t for t in TOPICS if t.purpose != "dead-letters"], ids=lambda topic: topic.name
)
async def test_bad_messages_are_dead_lettered_and_the_next_is_handled(cluster, ann, topic):
    def signed(body):
        return sign(topic.name, "1", topic.messages[0].TYPE, body, cluster.keys(topic.worker))

    bad = {
        "malformed": signed(b'{"step_id": \xff'),
        "duplicate_key": signed(b'{"step_id": "a", "step_id": "b"}'),
        "invalid_schema": signed(b'{"account": "other"}'),
        "oversized": signed(b" " * (MAX_FRAME_BYTES + 1)),
        "unsigned": replace(signed(b"{}"), headers=()),
        "bad_mac": replace(signed(b"{}"), body=b"[]"),
    }
    writer = topic.writers[0]
    causes = await asyncio.gather(*(refusal(cluster, writer, frame) for frame in bad.values()))
    assert causes == list(bad)

    action = await held_reply(ann)
    assert (await ann.approve(action))["state"] == "done"
    assert len(cluster.mail.received) == 1
    await cluster.kafka.drained()
