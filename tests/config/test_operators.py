"""Nobody can act on every account until the operator names an account."""

import tomllib
from pathlib import Path

import pytest

from sluicegate._demo.obedient_model import ObedientModel
from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace
from tests.support.api import Api

EVERYONES = [
    ("PUT", "/v1/pauses/everything"),
    ("DELETE", "/v1/pauses/everything"),
    ("GET", "/v1/dead-letters"),
    ("POST", f"/v1/dead-letters/dead_{'0' * 32}/redrive"),
]


@pytest.mark.slow
async def test_the_starter_has_no_operator_and_the_refusal_says_what_to_set(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.create()

    def admin(url, account):
        return Api(url, workspace.issuer().token(account, "ada", ["admin"]))

    async with embedded(workspace, model=ObedientModel()) as url:
        for account in ("acme", "tenant"):
            for method, path in EVERYONES:
                answer = await admin(url, account).request(method, path)
                assert answer.problem == (403, "operator_required")
                assert f'add "{account}" to `operator_accounts`' in answer.body["detail"]
            await admin(url, account).ok("PUT", "/v1/pauses/account")

    settings = tmp_path / "sluicegate.toml"
    named = settings.read_text().replace("operator_accounts = []", 'operator_accounts = ["acme"]')
    settings.write_text(named)
    async with embedded(workspace, model=ObedientModel()) as url:
        await admin(url, "acme").ok("PUT", "/v1/pauses/everything")
        assert (await admin(url, "tenant").request(*EVERYONES[1])).status == 403


def test_the_compose_stack_has_none():
    settings = Path(__file__).parents[2] / "infra/deploy/compose/sluicegate.toml"
    assert tomllib.loads(settings.read_text())["operator_accounts"] == []
