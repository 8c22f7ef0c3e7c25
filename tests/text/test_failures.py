"""What becomes of a task, an action and an edit when a child fails, with a real broker."""

import pytest

from sluicegate_broker.text import pool
from sluicegate_contracts import ExtractRequest
from tests.pipeline.test_screening import drafted, reply
from tests.support.lone_broker import LoneBroker

pytestmark = pytest.mark.slow
FAULTS = ["crash", "stall", "lie"]


@pytest.fixture
async def lone(taken_over, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "JOB_SECONDS", 1)
    async with LoneBroker(tmp_path / "site", tmp_path / "test.db").running() as lone:
        yield lone


@pytest.fixture
async def ann(lone):
    ann = lone.user("ann", "agent", "system")
    await ann.put_ticket("1")
    return ann


@pytest.mark.parametrize("word", [*(f"{each}InFilter" for each in FAULTS), "crashInFindLeaks"])
async def test_guarantee_11_a_draft_that_cannot_be_filtered_fails_its_task(lone, ann, word):
    task, *_ = await drafted(lone, ann, lambda _: ("Hello.", reply(word)))
    assert (task["state"], task["text"], task["actions"]) == ("failed", None, [])


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_draft_that_cannot_be_marked_has_a_red_warning(lone, ann, fault):
    text = f"We owe you $900, {fault}InMakeMarks."
    task, *_ = await drafted(lone, ann, lambda _: (text, reply(text)))
    assert (task["text"], [each["kind"] for each in task["marks"]]) == (text, ["unchecked"])
    (action,) = task["actions"]
    assert [(w["code"], w["level"]) for w in action["warnings"]] == [("text_not_checked", "red")]
    refused = await ann.try_approve(action, acknowledge=[])
    assert refused.problem == (409, "warnings_not_acknowledged")


async def test_an_edit_that_cannot_be_filtered_is_refused(lone, ann):
    task, *_ = await drafted(lone, ann, lambda _: ("Hello.", reply("Hello.")))
    (action,) = task["actions"]
    assert (await ann.try_edit(action, body="crashInFilter")).problem == (422, "invalid_argument")
    assert (await ann.action(action["id"], wait=0))["digest"] == action["digest"]


async def test_text_that_cannot_be_masked_reaches_no_model(lone, ann):
    task = await ann.run("1", "Reply, crashInFindPrivate.")
    assert task["state"] == "failed" and lone.inbox[ExtractRequest].empty()
