"""The broker cuts each quote from its own copy."""

import asyncio

import pytest

from sluicegate_broker.core.exposure import Excerpt
from sluicegate_broker.core.mentions import mentions
from sluicegate_broker.text.facts import MaskedPassage, cut_facts
from sluicegate_broker.text.pacing import Pace
from sluicegate_contracts import FactSpan

TEXT = "Café 🙂 refunds take five days. Shipping is free."


def cut(*spans, text=TEXT, max_facts=20, max_chars=600):
    passages = {"p1": MaskedPassage(document_id="doc", location="page 2", text=text)}
    spans = [FactSpan(handle=handle, start=start, end=end) for handle, start, end in spans]
    return tuple(asyncio.run(cut_facts(passages, spans, max_facts, max_chars, Pace())))


def test_a_fact_is_cut_by_code_points_and_keeps_its_place():
    expected = Excerpt(document_id="doc", location="page 2", text="refunds take five days.")
    assert cut(("p1", 6, 31)) == (expected,)


@pytest.mark.parametrize(
    "span",
    [("p2", 0, 4), ("p1", 0, len(TEXT) + 1), ("p1", 9, 9), ("p1", 9, 2), ("p1", 4, 5)],
    ids=["not given", "past the end", "empty", "backwards", "blank"],
)
def test_guarantee_4_a_bad_span_is_dropped_alone(span):
    assert [fact.text for fact in cut(span, ("p1", 0, 4))] == ["Café"]


def test_limits_keep_the_best_facts_and_repeats_take_no_place():
    spans = [("p1", 0, len(TEXT)), ("p1", 7, 14), ("p1", 7, 14), ("p1", 15, 19), ("p1", 20, 24)]
    assert [f.text for f in cut(*spans, max_facts=2, max_chars=7)] == ["refunds", "take"]


@pytest.mark.parametrize("token", ["1,500", "1 500", "500.25", "-500", "INV-500", "2,500,000.00"])
def test_guarantee_4_no_span_makes_evidence_of_part_of_a_number(token):
    text = f"Pay {token} now"
    for end in range(len(text) + 1):
        for start in range(end):
            for fact in cut(("p1", start, end), text=text):
                assert not any(mentions("money", "500", fact.text, None)), fact.text


@pytest.mark.parametrize(
    ("type_", "part", "text"),
    [
        ("url", "https://example.com/a", "See https://example.com/a?k=1 now"),
        ("url", "https://example.net/x", "See example.com/r?u=example.net/x now"),
        ("email", "ann@example.com", "Ask jo+ann@example.com now"),
        ("email", "ann@example.com", "\u8bf7\u95eejo+ann@example.com"),
    ],
)
def test_guarantee_4_no_span_makes_evidence_of_part_of_an_address(type_, part, text):
    for end in range(len(text) + 1):
        for start in range(end):
            for fact in cut(("p1", start, end), text=text):
                assert not any(mentions(type_, part, fact.text, None)), fact.text
