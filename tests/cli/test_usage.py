"""Cancelling, tokens and the daily cap from the terminal and the client, with a model server."""

import asyncio
import os
from decimal import Decimal

import pytest

from sluicegate import Client, SluicegateError
from sluicegate._embedded.services import embedded
from sluicegate._inputs.files import SAMPLES
from tests.models.test_token_tally import counted

pytestmark = pytest.mark.slow
USAGE = """
[usage]
currency = "EUR"
daily_cap.tokens = 100_000
prices.test-model = { input = "2.00", output = "0" }
"""


@pytest.fixture
def client(cli, workspace, model, background, sign_in):
    with (workspace.folder / "sluicegate.toml").open("a") as config:
        config.write(USAGE)
    sign_in(workspace, background(embedded(workspace)), roles=("agent", "system", "auditor"))
    assert cli("upload", SAMPLES / "guide.md").code == 0
    with Client(os.environ["SLUICEGATE_URL"], os.environ["SLUICEGATE_TOKEN"]) as opened:
        yield opened


def test_the_figures_are_those_that_the_model_server_counted(cli, client, model):
    task = client.start_task("answer", "How long does a refund take?", wait=25)
    read = sum(len(each.raw) // 3 for each in model.requests)
    assert (task.usage.input_tokens, task.usage.cost) == (read, Decimal(2 * read) / 1_000_000)
    figures = f"{read:,} in, {task.usage.output_tokens:,} out, {task.usage.cost} EUR"
    assert f"tokens test-model: {figures}" in cli("show", task.id).prose
    totals = cli("usage", "--by-day").prose
    row = f"answer {read:,} {task.usage.output_tokens:,} {task.usage.cost} EUR"
    assert totals.count(row) == 2 and "The daily cap is 100,000 tokens." in totals
    assert "since: must be a date" in cli("usage", "--since", "May").err

    model.on_draft = lambda _: counted('{"text": "Soon."}', 100_000)
    client.start_task("answer", "And an exchange?", wait=25)
    with pytest.raises(SluicegateError, match="There is room again") as refused:
        client.start_task("answer", "And a repair?")
    assert refused.value.code == "daily_cap_reached"
    assert "There is room again" in cli("usage").prose


def test_a_task_is_cancelled(cli, client, model):
    model.on_extract = lambda _: asyncio.sleep(3, {"facts": []})
    first, second = (client.start_task("answer", "Refunds?") for _ in range(2))
    assert client.cancel_task(first.id).outcome == "cancelled"
    said = cli("cancel", second.id, "--reason", "A slip.")
    assert f"Task {second.id}: cancelled" in said.out and "Cancelled by ann. A slip." in said.prose
    assert "retry" not in cli("show", second.id).out
    assert cli("cancel", "doc_1").code == 2
