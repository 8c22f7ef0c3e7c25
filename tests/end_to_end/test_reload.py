"""Two broker processes on PostgreSQL and Kafka, whose folders get new files at different times."""

import asyncio
import os
import shutil
import signal
import sys

import pytest

from sluicegate_broker.config.folder import revision_of
from tests.servers.process import free_ports
from tests.support.api import Api
from tests.support.claims import pay, reaches, standing
from tests.support.operators import name_operators
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")
SOURCE = """
[sources.lost]
topic = "no.such.topic"
format = "json"
account = "acme"
user = "svc-core"
roles = ["system"]
records = ["ticket"]

[sources.lost.on."*"]
record.kind = "ticket"
record.id = "/id"
record.version = "/changed"
record.fields = { customer_email = "/to", subject = "/subject" }
"""


def tighten(folder):
    path = folder / "workflows/claims.toml"
    path.write_text(path.read_text().replace('sum = "25000"', 'sum = "1000"'))


async def test_a_reload_reaches_both_brokers_and_says_so_truthfully(cluster, ann, tmp_path):
    async def command(*arguments):
        olga = {"SLUICEGATE_URL": ann.url, "SLUICEGATE_TOKEN": cluster.identity.token("o", "admin")}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "sluicegate", *arguments),
            env=os.environ | olga,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        printed = (await process.communicate())[0].decode()
        return process.returncode, printed

    async def payout(claim):
        await ann.put_claim(claim)
        (action,) = (await ann.run(claim, "Pay it.", workflow="claims"))["actions"]
        return action

    cluster.model.on_draft = lambda _: {"text": "Paid.", "proposals": [pay()]}
    code, printed = await command("reload")
    assert code == 1 and "operator_accounts" in printed
    name_operators(cluster.folder, "acme")
    (first,) = cluster.running("broker")
    first._process.send_signal(signal.SIGHUP)
    await eventually(lambda: "is reloaded" in first.log.read_text())

    other, (port,) = tmp_path / "other", free_ports(1)
    shutil.copytree(cluster.folder, other)
    await cluster.start("broker", SLUICEGATE_CONFIG=str(other), SLUICEGATE_PORT=str(port))
    old = revision_of(other)
    tighten(cluster.folder)
    new = revision_of(cluster.folder)
    code, printed = await command("reload", "--wait", "2")
    assert code == 4 and f"has revision {new}" in printed and f"has revision {old}" in printed

    # Either broker may get a claim, and the one that is behind must leave it to the other.
    for claim in ("1", "2"):
        assert (await reaches(ann, await payout(claim), "done"))["version"] == 1
    assert len(await cluster.sql("SELECT id FROM actions")) == 2

    tighten(other)
    code, printed = await command("reload")
    assert code == 0 and f"Revision {new} is in force on all 2 brokers." in printed
    ann = Api(f"http://127.0.0.1:{port}", cluster.identity.token("ann", "agent", "system"))
    assert standing(await payout("3")) == ("in_review", "over_unreviewed_budget")
    assert [each.path for each in cluster.bank.requests].count("/payouts") == 2

    with (other / "sluicegate.toml").open("a") as main:
        main.write(SOURCE)
    code, printed = await command("reload")
    assert code == 2 and "sources.lost: Kafka" in printed and f"{new} stays in force" in printed
    assert len(cluster.running("broker")) == 2
