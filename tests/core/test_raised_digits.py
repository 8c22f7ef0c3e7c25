import pytest

from sluicegate_broker.core.mentions import mentions
from sluicegate_broker.text.mark import Statement
from sluicegate_broker.text.marks.checker import Checker

NEVER = {
    "$85^2": ("852", "2"),
    "$85\u00b2": ("852", "2"),
    "$19^99": ("1999", "99", "19"),
    "$19.\u2079\u2079": ("1999", "99", "19"),
    "$1\u00bd": ("1", "11", "112", "5.5"),
    "$1\u2153": ("1", "11"),
}


@pytest.mark.parametrize("written", NEVER)
def test_raised_digits_and_fractions_give_no_other_amount(written):
    text = f"The fee is {written} in all."
    checker = Checker([Statement(text=text, trusted=True, document_id="d", name="a")], ["US"])
    for wrong in NEVER[written]:
        assert not list(mentions("money", wrong, text, "USD"))
        assert "backed" not in [mark.status for mark in checker.mark(f"The fee is ${wrong}.")]
    assert {mark.status for mark in checker.mark(text)} == {"backed"}


@pytest.mark.parametrize(("text", "amount"), [("$85^2", "85"), ("19^99 USD", "19.99")])
def test_the_likely_reading_is_evidence_that_a_person_must_look_at(text, amount):
    (mention,) = mentions("money", amount, text, "USD")
    assert mention.ambiguous and mention.own_currency


def test_a_footnote_is_no_value_and_spoils_no_id():
    assert not list(mentions("money", "2", "the fee^2", "USD"))
    assert list(mentions("id", "INV-500", "See INV-500^1.", None))
