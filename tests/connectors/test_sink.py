"""Embedded mode's HTTP sink, reached through the starter's own connectors and tools."""

import asyncio
import json
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from sluicegate._embedded.http_sink import http_sink
from sluicegate._embedded.workspace import Workspace
from sluicegate_broker.config import folder
from tests.connectors.making import KEY, connector, request, send, sinks, tool

PAYOUT = {"claim": "7", "payee": "DE02 1203", "amount": "120.50", "currency": "EUR"}


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.create()
    return workspace


class Starter:
    def __init__(self, workspace, url):
        self.url = url
        self.config = folder.load(workspace.folder, sinks(url))

    def request(self, workflow, name, arguments, **more):
        spec = self.config.tool("acme", workflow, name)
        return request(self.config.connectors[spec.connector], spec, arguments, **more)

    def payout(self, **more):
        return self.request("claims", "pay_claim", PAYOUT, **more)

    def get(self, path):
        made = self.request("notes", "read_note", {"id": "onboarding"})
        return send(made.model_copy(update={"url": self.url + path}))


@asynccontextmanager
async def running(workspace):
    async with http_sink(workspace.outbox, workspace.lookups) as url:
        yield Starter(workspace, url)


def written(workspace):
    return [json.loads(path.read_text()) for path in sorted(workspace.outbox.glob("*.json"))]


async def test_one_key_is_written_once_even_in_a_race_and_after_a_restart(workspace):
    async with running(workspace) as starter:
        assert (await send(starter.payout(status_check=True)))[0] == 404
        (answer,) = set(await asyncio.gather(*(send(starter.payout()) for _ in range(10))))
    async with running(workspace) as starter:
        assert await send(starter.payout()) == answer
        assert await send(starter.payout(status_check=True)) == answer
        assert written(workspace) == [
            {
                "id": json.loads(answer[2])["id"],
                "method": "POST",
                "path": "/payouts",
                "idempotency_key": KEY,
                "body": PAYOUT,
            }
        ]
        assert await send(starter.payout(key="cd" * 32)) != answer
        assert len(written(workspace)) == 2


async def test_with_no_key_each_request_is_written_with_its_digits_and_no_credential(workspace):
    pay = tool('method = "PUT", path = "/p", body = { n = "{amount:number}" }', "amount")
    async with running(workspace) as starter:
        via = connector(
            'credential = { type = "bearer", secret_file = "absent" }', sink=sinks(starter.url)
        )
        made = request(via, pay, {"amount": "0.10"})
        assert made.credential is None
        assert await send(made) != await send(made)
    texts = [path.read_text() for path in workspace.outbox.glob("*.json")]
    assert ['"body": {"n":0.10}' in text for text in texts] == [True, True]


async def test_the_sink_gets_the_key_whatever_the_real_endpoint_calls_it(workspace):
    pay = tool('method = "POST", path = "/p", encoding = "form", idempotent = true', "a")
    async with running(workspace) as starter:
        via = connector('idempotency_header = "Request-Id"', sink=sinks(starter.url))
        for _ in range(2):
            await send(request(via, pay, {"a": "x y"}))
    assert [(r["idempotency_key"], r["body"]) for r in written(workspace)] == [(KEY, "a=x%20y")]


async def test_lookups_are_served_from_their_folder_and_from_nowhere_else(workspace):
    (workspace.lookups / "a b.json").write_text("{}")
    (workspace.lookups / "link.txt").symlink_to(workspace.keys / "broker.env")
    (workspace.lookups / "loop").symlink_to("loop")
    note = (workspace.lookups / "notes/onboarding.md").read_bytes()
    async with running(workspace) as starter:
        assert await starter.get("/notes/onboarding") == (200, "text/markdown", note)
        assert await starter.get("/a%20b?x=1") == (200, "application/json", b"{}")
        outside = (
            "/../keys/broker.env",
            "/..%2Fkeys%2Fbroker.env",
            f"/{workspace.keys}/broker.env",
        )
        for path in (*outside, "/link", "/loop", "/notes", "/", "/no", "/%00", "/" + "x" * 999):
            assert (await starter.get(path))[::2] == (404, b""), path
    assert written(workspace) == []


async def test_without_the_prefix_nothing_is_read_or_written(workspace):
    async with running(workspace) as starter:
        prefix = urlsplit(starter.url).path
        for made in (starter.payout(), starter.request("notes", "read_note", {"id": "onboarding"})):
            for guess in ("", "/" + "0" * 32, prefix[:-1], prefix + "0"):
                guessed = made.model_copy(update={"url": made.url.replace(prefix, guess)})
                assert (await send(guessed))[0] == 404
        assert prefix not in repr(starter.config)
    assert written(workspace) == []


async def test_a_restart_changes_the_sinks_url_and_no_revision(workspace):
    async with running(workspace) as one, running(workspace) as other:
        assert urlsplit(one.url).path != urlsplit(other.url).path
        payments = [each.config.connectors["payments"] for each in (one, other)]
        assert payments[0].revision("acme") == payments[1].revision("acme")
