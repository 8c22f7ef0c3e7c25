"""A long document is stored a slice at a time."""

import pytest
import sqlalchemy as sa

from sluicegate_broker.pipeline import ingestion
from sluicegate_broker.store import tables
from sluicegate_contracts import DeadLetter, ParseRequest, ParseResult, Passage, StepFailed

STORED = sa.select(tables.passages.c.text).order_by(tables.passages.c.position)


@pytest.fixture(autouse=True)
def short_slices(monkeypatch):
    monkeypatch.setattr(ingestion, "_PASSAGES_A_SLICE", 3)


def parsed(request, word, count):
    passages = tuple(Passage(text=f"{word} {n}", location="p") for n in range(count))
    return ParseResult(step_id=request.step_id, passages=passages)


async def store(lone, handler, results):
    async with lone.broker.store.in_pipeline() as unit:
        await handler(lone.broker, unit, results)


async def begun(lone, api):
    """A document of which one slice is stored, its parse request, and the slices to come."""
    document = await api.upload(wait=0)
    request = await lone.next(ParseRequest)
    first, *rest = ingestion.slices([parsed(request, "old", 8)])
    await store(lone, *first)
    return f"/v1/documents/{document['id']}", request, rest


async def test_nothing_shows_until_the_last_slice_is_stored(lone, ann):
    path, _, rest = await begun(lone, ann)
    assert len(await lone.query(STORED)) == 3
    assert (await ann.ok("GET", f"{path}/passages"))["items"] == []
    for each in rest:
        await store(lone, *each)
    assert (await ann.ok("GET", f"{path}?wait=30"))["state"] == "ready"
    shown = (await ann.ok("GET", f"{path}/passages"))["items"]
    assert [each["text"] for each in shown] == [f"old {n}" for n in range(8)]


@pytest.mark.parametrize("count", [2, 7])
async def test_a_second_answer_replaces_the_slices_of_one_that_broke_off(lone, ann, count):
    path, request, rest = await begun(lone, ann)
    first, *others = ingestion.slices([parsed(request, "new", count)])
    for each in (first, *rest, *others):
        await store(lone, *each)
    assert (await ann.ok("GET", f"{path}?wait=30"))["state"] == "ready"
    assert await lone.query(STORED) == [(f"new {n}",) for n in range(count)]


async def test_a_document_that_then_fails_keeps_no_slice(lone, ann):
    path, request, _ = await begun(lone, ann)
    await lone.send("parser", StepFailed(step_id=request.step_id, code="over_limit", detail="No."))
    assert (await ann.ok("GET", f"{path}?wait=30"))["state"] == "failed"
    assert await lone.query(STORED) == []


async def test_short_and_long_answers_in_one_batch_are_each_stored_once(lone, ann):
    documents = [await ann.upload(f"Text {n}.", wait=0) for n in range(3)]
    requests = [await lone.next(ParseRequest) for _ in documents]
    answers = [parsed(each, "text", count) for each, count in zip(requests, (2, 7, 2), strict=True)]
    await lone.send("parser", *answers, answers[1])
    for document in documents:
        assert (await ann.ok("GET", f"/v1/documents/{document['id']}?wait=30"))["state"] == "ready"
    assert len(await lone.query(STORED)) == 11
    assert lone.inbox[DeadLetter].empty()
