"""The trace that `make phoenix` checks in Phoenix, checked at a plain OTLP receiver."""

import time

import pytest

from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace
from sluicegate_infra.telemetry import tracing
from tests.support.api import Api
from tests.support.model_server import ModelServer
from tests.telemetry.payout import assert_leads_to_its_documents, held_payout, propose_the_payout

pytestmark = pytest.mark.slow


async def test_a_payout_leads_to_its_documents_across_review_and_a_restart(
    otlp, tmp_path, monkeypatch
):
    workspace = Workspace(tmp_path / "site")
    workspace.create()

    def user(url, name, *roles):
        return Api(url, workspace.issuer().token("acme", name, roles, ()))

    async with ModelServer() as model:
        model.on_draft = propose_the_payout
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        with tracing("before"):
            async with embedded(workspace) as url:
                task, document_ids = await held_payout(user(url, "ann", "agent", "system"))
        stopped = time.time()
        with tracing("after"):
            async with embedded(workspace) as url:
                away = stopped, time.time()
                paid = await user(url, "rita", "reviewer").approve(task["actions"][0])
    assert paid["state"] == "done"

    def trace(id_):
        return [span for span in otlp.spans if span.trace_id == id_]

    assert_leads_to_its_documents(trace, task, document_ids, away)
    assert {span.service for span in trace(task["trace_id"])} == {"before", "after"}
