"""`sluicegate reload`, `check --against` and SIGHUP, as an operator meets them under `up`."""

import asyncio
import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager

import pytest

from sluicegate._embedded.services import embedded
from sluicegate_broker.config.folder import revision_of
from tests.cli.conftest import background, cli, model, workspace  # noqa: F401
from tests.cli.harness import requests
from tests.pipeline.test_reconfiguration import rewrite
from tests.support.api import PAYEE, Api
from tests.support.claims import reaches, standing
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
# ruff: noqa: F811
PING = """
accounts = ["*"]
roles = ["agent"]

[tools.ping]
description = "Tell the pager."
connector = "pager"
audience = "staff"
arguments.who = { source = "bound", value = "session.user" }
request = { method = "POST", path = "/pings" }
"""


@pytest.fixture(autouse=True)
def _no_broker_is_named(monkeypatch):
    for name in ("SLUICEGATE_URL", "SLUICEGATE_TOKEN"):
        monkeypatch.delenv(name, raising=False)


def test_the_folder_s_owner_previews_and_reloads_with_no_token(cli, background, workspace, model):
    url = background(embedded(workspace))
    ann = Api(url, workspace.issuer().token("acme", "ann", ["agent", "system"]))

    async def draft():
        await ann.put_ticket("1")
        await ann.upload(record="ticket/1")
        await ann.run("1")

    asyncio.run(draft())
    rewrite(workspace, "sluicegate.toml", '"Support"', '"The desk"')
    counts = [
        "1 of 1 pending action and 0 of 0 running tasks.",
        "  send_reply in support",
        "    1 action: carried over, and held for review again",
    ]
    checked = cli("check", workspace.folder, "--against", url)
    assert checked.out.removeprefix("The change would touch ").splitlines()[:3] == counts
    assert checked.code == 0 and "pay_claim" in checked.out

    revision = revision_of(workspace.folder)
    reloaded = cli("reload", workspace.folder)
    assert reloaded.code == 0
    assert reloaded.out.removeprefix("The change touches ").splitlines() == [
        *counts,
        f"Revision {revision} is in force.",
    ]

    rewrite(workspace, "policy.cedar", '"pay_claim"', '"pay_claims"')
    refused = cli("reload", workspace.folder)
    assert refused.code == 2 and "policy.cedar:" in refused.err
    assert f"has revision {revision}" in cli("reload", workspace.folder, "--status").out


def test_a_new_connector_with_no_url_sends_to_the_sink(cli, background, workspace, model):
    model.on_draft = lambda _: {"text": "Done.", "proposals": [{"name": "ping", "arguments": {}}]}
    url = background(embedded(workspace))
    with (workspace.folder / "sluicegate.toml").open("a") as main:
        main.write('\n[connectors.pager]\ntype = "http"\naccounts = ["*"]\n')
    (workspace.folder / "workflows/page.toml").write_text(PING)
    assert cli("reload", workspace.folder).code == 0
    ann = Api(url, workspace.issuer().token("acme", "ann", ["agent", "reviewer"]))

    async def ping():
        return await ann.approve((await ann.run(workflow="page"))["actions"][0])

    assert asyncio.run(ping())["state"] == "done"
    assert [each["body"] for each in requests(workspace.outbox)] == [{"who": "ann"}]


def test_an_invoice_s_payment_outlives_a_tighter_budget(cli, background, workspace, model):
    lines = [{"description": "Hoses", "amount": "900.00"}]
    payment = {"invoice_number": "R-17", "amount": "900.00", "lines": lines}
    calls = iter([("goods_receipt", {}), ("pay_invoice", payment)])

    def next_call(_):
        name, arguments = next(calls)
        return {"text": "Done.", "proposals": [{"name": name, "arguments": arguments}]}

    model.on_draft = next_call
    (receipt := workspace.lookups / "orders/PO-9/receipt.json").parent.mkdir(parents=True)
    receipt.write_text('{"received": "500.00", "currency": "EUR"}')
    url = background(embedded(workspace))
    ann = Api(url, workspace.issuer().token("acme", "ann", ["agent", "system"]))

    async def held():
        order = {"supplier": "Alder", "supplier_iban": PAYEE, "total": "900.00"}
        order |= {"currency": "EUR", "status": "open"}
        await ann.ok("PUT", "/v1/records/purchase_order/PO-9", json=order)
        await ann.upload("Invoice R-17. Hoses: 900.00 EUR.", record="purchase_order/PO-9")
        return (await ann.run("PO-9", "Pay it.", workflow="invoices"))["actions"][1]

    old = asyncio.run(held())
    assert standing(old) == ("in_review", "over_limit")
    rewrite(workspace, "workflows/invoices.toml", 'sum = "50000"', 'sum = "40000"')
    (counts,) = cli("reload", workspace.folder, "--json").json["impact"]["items"]
    assert (counts["tool"], counts["held_again"]) == ("pay_invoice", 1)
    new = asyncio.run(ann.action(asyncio.run(reaches(ann, old, "superseded"))["replaced_by"]))
    assert new["arguments"] == old["arguments"]
    assert {*new["reasons"]} == {"over_limit", "changed"}


@contextmanager
def up_in_a_terminal(workspace, log):
    """Its terminal is its own, and what it prints goes to `log`."""
    ours, its = pty.openpty()
    with log.open("wb") as out, os.fdopen(ours, "rb") as terminal:
        process = subprocess.Popen(
            [sys.executable, "-m", "sluicegate", "up", workspace.folder, "--port", "0"],
            stdin=its,
            stdout=out,
            stderr=out,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(its)
        try:
            yield process, terminal
        finally:
            process.kill()
            process.wait()


def children_of(pid):
    listed = subprocess.run(["ps", "-A", "-o", "ppid=,pid="], capture_output=True, text=True)
    return {child for parent, child in map(str.split, listed.stdout.splitlines()) if parent == pid}


async def test_sighup_reloads_up_and_closing_its_terminal_ends_it(workspace, tmp_path):
    log = tmp_path / "log"
    with up_in_a_terminal(workspace, log) as (process, terminal):
        await eventually(lambda: "Ctrl-C" in log.read_text(), 120)
        children = children_of(str(process.pid))
        rewrite(workspace, "sluicegate.toml", '"Support"', '"The desk"')
        os.killpg(process.pid, signal.SIGHUP)
        await eventually(lambda: f"{revision_of(workspace.folder)} is in force" in log.read_text())
        assert children and children <= children_of(str(process.pid))

        terminal.close()
        await eventually(lambda: process.poll() is not None, 60)
        assert process.returncode == 0 and "Stopped." in log.read_text()
