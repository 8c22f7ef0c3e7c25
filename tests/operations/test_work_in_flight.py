"""Today's broker finishes the work that the release at commit 6a4343b left at every stage.

The archives in stored/in_flight/ were made once, by that release's own code and requirements:

    git archive 6a4343b | tar -x -C OLD && cd OLD
    export PYTHONPATH=.:broker:cli:contracts:infra:services
    python -P NEW/tests/operations/leaving_work.py 6a4343b

Each holds the release's starter configuration, its database, and what its workers had in hand.
"""

import json
from collections import Counter

import pytest
import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

import sluicegate_contracts
from sluicegate_broker.store import tables
from sluicegate_contracts import (
    DraftRequest,
    DraftResult,
    EmbedRequest,
    Lease,
    LeasedAction,
    Order,
    ParseRequest,
)
from tests.operations import releases
from tests.operations.leaving_work import PHONE
from tests.support.claims import body, key, lease_now, reaches, report
from tests.support.lone_broker import DATABASES, MODEL
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(params=DATABASES)
async def upgraded(request, tmp_path):
    lone, left = await releases.unpack("in_flight/6a4343b", request, tmp_path)
    # Kafka keeps what the release sent. The embedded bus loses it, so the broker sends it again.
    for name, message in left["sent"] if request.param == "postgresql" else ():
        kind = getattr(sluicegate_contracts, name)
        lone.inbox[kind].put_nowait(kind.model_validate_json(message))
    async with lone.running():
        yield lone, left


async def finish_payouts(lone, ann, left):
    actions = left["actions"]
    executing = LeasedAction.model_validate_json(left["lease"])
    executor_key = X25519PrivateKey.from_private_bytes(bytes.fromhex(left["executor_key"]))
    late = (await lone.next(Lease)).open(executor_key)
    authorized = await lone.lease()
    # With the digest that the release showed.
    await lone.user("rita", "reviewer").approve(actions["in_review"], wait=0)
    approved = await lone.lease()
    # This lease ran out on the shelf. Its next attempt must be the same request.
    await report(lone, late, "failed", "lease_expired", retryable=True)
    await reaches(ann, actions["leased"], "authorized")
    again = await lease_now(lone, actions["leased"])
    assert (key(again), body(again)) == (key(late), body(late))

    leases = {"executing": executing, "authorized": authorized, "in_review": approved}
    for name, leased in (leases | {"leased": again}).items():
        assert leased.action_id == actions[name]["id"]
        assert key(leased) == actions[name]["idempotency_key"]
        # Twice, as the bus may deliver it.
        await report(lone, leased)
        await report(lone, leased)
        await reaches(ann, actions[name], "done")


async def finish_tasks(lone, ann, left):
    """Each task's reply quotes all that its drafter was given. Gives the mails, by stage."""
    while not lone.inbox[EmbedRequest].empty():
        await lone.embed(await lone.next(EmbedRequest))
    await lone.parse(await lone.next(ParseRequest))
    for _ in ("extract", "query", "retrieve"):
        await lone.extract()
    for _ in left["tasks"]:
        request = await lone.next(DraftRequest)
        quoted = " ".join(fact.quote for fact in request.facts)
        assert PHONE not in quoted
        reply = json.dumps({"name": "send_reply", "arguments": {"body": quoted}})
        result = DraftResult(step_id=request.step_id, text="A", proposals=(reply,), model=MODEL)
        await lone.send("drafter", result, result)
    mails = {}
    for stage, id_ in left["tasks"].items():
        (action,) = (await ann.task(id_))["actions"]
        await lone.user("rita", "reviewer").approve(action, wait=0)
        leased = await lone.lease()
        assert leased.action_id == action["id"]
        await report(lone, leased)
        await reaches(ann, action, "done")
        mails[stage] = leased.request.body
    return mails


async def test_each_piece_of_work_ends_with_one_effect(upgraded, command, tmp_path, monkeypatch):
    lone, left = upgraded
    ann = releases.reader(lone)
    await finish_payouts(lone, ann, left)
    mails = await finish_tasks(lone, ann, left)

    assert all("5 business days" in mail for mail in mails.values()) and len(mails) == 4
    # The release masked it, and stored what its placeholder stands for.
    assert PHONE in mails["draft"]
    assert "My parcel is late." in mails["retrieve"]

    async def no_step_is_left():
        return not await lone.query(tables.steps.select())

    await eventually(no_step_is_left)
    assert lone.inbox[Order].empty() and lone.inbox[Lease].empty()
    assert not await lone.query(tables.dead_letters.select())
    (article,) = await lone.query(
        sa.select(tables.documents.c.vectors).filter_by(id=left["documents"]["embed"])
    )
    assert article.vectors == "done"

    monkeypatch.setenv("SLUICEGATE_URL", lone.url)
    monkeypatch.setenv("SLUICEGATE_TOKEN", ann.headers["Authorization"].split()[1])
    export = (await command("audit", "export")).out
    rows = [json.loads(line) for line in export.splitlines()[1:]]
    assert len(rows) > left["checkpoint"]["sequence"] + left["unsealed"] and left["unsealed"]
    for event, count in (("action.done", 8), ("task.completed", 8)):
        subjects = Counter(row["subject"] for row in rows if row["event"] == event)
        assert list(subjects.values()) == [1] * count
    (tmp_path / "export").write_text(export)
    (tmp_path / "ledger.pem").write_text(left["ledger_key"])
    (tmp_path / "checkpoint.json").write_text(json.dumps(left["checkpoint"]))
    kept = ("--key", tmp_path / "ledger.pem", "--checkpoint", tmp_path / "checkpoint.json")
    verified = await command("audit", "verify", tmp_path / "export", *kept)
    assert verified.code == 0, verified.out
