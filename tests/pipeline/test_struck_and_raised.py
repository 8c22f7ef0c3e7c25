"""What a passage strikes out, raises or leaves unticked, whatever the extractor does with it."""

import pytest

from sluicegate_contracts import ExtractRequest, ExtractResult, FactSpan
from tests.pipeline.showing import PUBLIC, shown
from tests.support.claims import pay, propose, standing
from tests.support.lone_broker import MODEL


async def test_no_model_is_shown_struck_text(lone, ann):
    text = (
        "The fee is ~~$900~~ $640.\n\n~~It is due in May. Late payers owe $50.~~\n\n"
        f"~~{'We once paid 777.00 for this. ' * 20}Not now.~~ Nothing else changed."
    )
    await lone.add_document(ann, text)
    assert await shown(lone, ann) == ["The fee is $640.", "Nothing else changed."]


@pytest.mark.parametrize(
    ("written", "wrong", "right"),
    [("~~900.00~~ 640.00", "900.00", "640.00"), ("19^99", "99.00", "19.99")],
)
async def test_an_amount_that_does_not_stand_is_no_evidence(lone, ann, written, wrong, right):
    await ann.put_claim("1")
    await lone.add_document(ann, f"The repair costs {written} EUR.", record="claim/1")
    (denied,) = await propose(lone, ann, pay(wrong))
    assert standing(denied) == ("denied", "no_evidence")
    (held,) = await propose(lone, ann, pay(right))
    assert held["state"] == "in_review"


async def test_struck_wording_backs_no_mark(lone, ann, cara):
    text = "~~The deposit is $900.\nIt is held for a year.~~\nThe deposit is $640."
    await lone.add_document(cara, text, **PUBLIC)
    task = await ann.start(None, "What is the deposit?")
    await lone.extract()
    await lone.draft(text="The deposit is $900. The deposit is $640.")
    marks = (await ann.task(task["id"]))["marks"]
    amounts = {mark["text"]: mark["status"] for mark in marks if mark["kind"] == "amount"}
    assert amounts == {"$900": "unsupported", "$640": "backed"}


@pytest.mark.parametrize(
    ("text", "cut", "quote"),
    [
        ("[x] Repair\n[ ] Refund in full", "Refund in full", "[ ] Refund in full"),
        ("[x] Repair\n[ ] Refund in full", "] Refund", "[ ] Refund"),
        ("Repair: [x]; Refund: [ ]", "Refund", "Refund: [ ]"),
        ("It costs $19^99 now.", "costs $19", "costs $19^99"),
        ("It takes 1\u00bd days.", "takes 1", "takes 1\u00bd"),
    ],
)
async def test_a_quote_cannot_cut_off_what_changes_its_meaning(lone, ann, text, cut, quote):
    await lone.add_document(ann, text)
    await ann.start(None, "What is wanted?")
    request = await lone.next(ExtractRequest)
    start = request.passages[0].text.index(cut)
    span = FactSpan(handle=request.passages[0].handle, start=start, end=start + len(cut))
    await lone.send("extractor", ExtractResult(step_id=request.step_id, facts=(span,), model=MODEL))
    assert [fact.quote for fact in (await lone.draft()).facts] == [quote]
