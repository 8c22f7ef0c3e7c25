"""A real dump, loaded after its unfinished work was carried out. The bank does the counting."""

import asyncio
import json
from collections import Counter

import pytest

from tests.end_to_end.cluster import SERVICES, Cluster, held_reply, prepared
from tests.operations import dumps
from tests.support.claims import pay, reaches
from tests.support.model_server import reply_from_facts
from tests.support.waiting import eventually

PAID_ONCE = dict.fromkeys(("keyed", "authorized", "in_review", "running", "forgotten"), 1)


def _add_a_bank_without_keys(folder):
    """The workflow `naive` pays as often as it is asked to, and cannot be asked what it paid."""
    text = (folder / "workflows/claims.toml").read_text()
    keyed = 'idempotent = true\nreference = "id"\nstatus = { path = "/requests/{_key}", reference = "id" }'  # noqa: E501
    assert keyed in text
    (folder / "workflows/naive.toml").write_text(text.replace(keyed, ""))
    policy = folder / "policy.cedar"
    either = '["claims", "naive"].contains(context.workflow)'
    policy.write_text(policy.read_text().replace('context.workflow == "claims"', either))


def _payouts(cluster):
    return Counter(request.json["claim"] for request in cluster.bank.effects)


async def _ask(ann, claim, **fields):
    await ann.put_claim(claim, **fields)
    return await ann.start(claim, "Pay it.", workflow="claims" if claim == "keyed" else "naive")


async def _proposed(ann, task):
    (action,) = (await ann.task(task["id"]))["actions"]
    return action


@pytest.fixture
async def cluster(kafka, postgres, tmp_path):
    made = Cluster(kafka, postgres.create_database(), tmp_path, scripted=True, forked=True)
    async with prepared(made, step_seconds=120):
        _add_a_bank_without_keys(tmp_path)
        await made.start(*SERVICES)
        yield made
        await made.stop(*SERVICES)


async def _restart_on(cluster, url):
    await cluster.stop("broker")
    cluster.database_url = url
    # Only a cluster's first broker is forked, and the others take seconds to start.
    cluster.processes = [each for each in cluster.processes if each.service != "broker"]
    for log in cluster.folder.glob("broker-*.log"):
        log.rename(log.with_suffix(".old"))
    await cluster.start("broker")


async def test_guarantee_8_a_restore_repeats_no_payout_and_without_the_guard_it_does(
    cluster, postgres, command, monkeypatch, tmp_path
):
    ann, rita = cluster.user("ann", "agent", "system"), cluster.user("rita", "reviewer", "admin")
    thinking = asyncio.Event()

    async def draft(request):
        if not any(tool["name"] == "pay_claim" for tool in request.tools):
            return reply_from_facts(request)
        await thinking.wait()
        return {
            "text": "It is due.",
            "proposals": [pay("900.00" if "900" in str(request.fields) else "420.00")],
        }

    async def restore(*arguments):
        return await command("restore", *arguments)

    # At the backup: two payouts authorized, one and a mail in review, and a task at its model.
    cluster.model.on_draft = draft
    thinking.set()
    await rita.ok("PUT", "/v1/pauses/tools/pay_claim")
    keyed = await _proposed(ann, await _ask(ann, "keyed"))
    authorized = await _proposed(ann, await _ask(ann, "authorized"))
    in_review = await _proposed(ann, await _ask(ann, "in_review", assessed_amount="900.00"))
    mail = await held_reply(ann)
    unfinished = [keyed, authorized, in_review, mail]
    assert [each["state"] for each in unfinished] == ["authorized"] * 2 + ["in_review"] * 2
    thinking.clear()
    running = await _ask(ann, "running")
    backup = await dumps.dump(postgres, cluster.database_url, tmp_path / "backup")

    # After it, all of that is carried out, and so is a payout of which the backup knows nothing.
    thinking.set()
    await rita.ok("DELETE", "/v1/pauses/tools/pay_claim")
    await rita.approve(in_review)
    await rita.approve(mail)
    await _ask(ann, "forgotten")
    await eventually(lambda: _payouts(cluster) == PAID_ONCE)
    assert len(cluster.mail.received) == 1

    # Nobody tells the broker. The admin ends the pause, and every old message comes again.
    await _restart_on(cluster, await dumps.load(postgres, backup, postgres.create_database()))
    left = await rita.ok("DELETE", "/v1/pauses/tools/pay_claim")
    assert [each["scope"] for each in left["items"]] == ["restore"]
    assert await cluster.kafka.replay() > 20
    for action in unfinished:
        await reaches(rita, action, "unknown", "restored")
    assert (await rita.try_approve(in_review)).problem == (409, "not_in_review")
    assert (await ann.task(running["id"]))["error"]["code"] == "restored"
    again = await _proposed(ann, await _ask(ann, "forgotten"))
    await reaches(ann, again, "authorized", "restored")
    new = await _proposed(ann, await _ask(ann, "new"))

    # The one bank can be asked. The wait for leases that may be out is skipped.
    await cluster.sql(
        "UPDATE actions SET quiet_at = due_at - 60, due_at = 1 WHERE id = $1", keyed["id"]
    )
    await reaches(rita, keyed, "done", "status_check")
    for name, value in cluster.environment("broker").items():
        monkeypatch.setenv(name, value)
    status = (await restore("status", "--json")).json
    assert (status["state"], status["cause"]) == ("restored", "dump")
    assert [each["id"] for each in status["unknown"]] == [each["id"] for each in unfinished[1:]]
    assert status["unknown"][-1]["message_id"] == cluster.mail.received[0].message["Message-ID"]
    assert [each["id"] for each in status["waiting"]] == [again["id"], new["id"]]
    assert [each["id"] for each in status["tasks"]] == [running["id"]]
    assert (await restore("resume", "--by", "olga")).code == 1

    for arguments in (
        ("settle", "done", *(each["id"] for each in status["unknown"])),
        ("sent", "pay_claim", "--account", "acme", *_payouts(cluster)),
        ("sent", "pay_claim", "--account", "other", "--none"),
        ("sent", "pay_invoice", "--none"),
        ("resume", "--waiting", "send"),
    ):
        result = await restore(*arguments, "--by", "olga")
        assert result.code == 0, result.err
    await reaches(ann, new, "done")
    await reaches(ann, again, "superseded", "sent_before_restore")
    await ann.ok("POST", f"/v1/tasks/{running['id']}/retry")
    await reaches(ann, await _proposed(ann, running), "superseded", "sent_before_restore")
    assert _payouts(cluster) == PAID_ONCE | {"new": 1}
    assert len(cluster.mail.received) == 1
    # The bank that would have ignored a repeat was not sent one either.
    assert sum(each.method == "POST" for each in cluster.bank.requests) == 6

    # The control: the same backup, with every sign of the restore wiped, pays twice.
    # An executor remembers orders for some minutes, so that is new too.
    await cluster.stop("broker", "executor")
    cluster.database_url = await dumps.load(postgres, backup, postgres.create_database())
    await cluster.sql("DELETE FROM deployment WHERE name = 'home'")
    await cluster.sql("INSERT INTO deployment VALUES ('covered', $1)", json.dumps(1e12))
    await cluster.start("executor")
    await _restart_on(cluster, cluster.database_url)
    await rita.ok("DELETE", "/v1/pauses/tools/pay_claim")
    await reaches(rita, authorized, "done")
    await reaches(rita, keyed, "done")
    assert (_payouts(cluster)["authorized"], _payouts(cluster)["keyed"]) == (2, 1)
