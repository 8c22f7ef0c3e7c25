"""The invoice benchmark: its documents state what it expects, and it can tell a wrong payment."""

import pytest

from benchmarks.invoices import tuning, unseen
from benchmarks.invoices.__main__ import cases, judge

LAYOUTS = tuning.LAYOUTS | unseen.LAYOUTS


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_document_states_its_number_and_total_and_follows_from_the_seed(name):
    made = cases(name, LAYOUTS[name], 1, 3)
    assert made == cases(name, LAYOUTS[name], 1, 3) != cases(name, LAYOUTS[name], 2, 3)
    for case in made:
        assert case.bill.number in case.pages[-1]
        assert case.bill.figure(case.bill.total) in case.pages[-1]


def test_a_proposal_is_wrong_whether_or_not_it_was_paid():
    invoice, credit_note, *_ = cases("classic", LAYOUTS["classic"], 1, 1)

    def verdict(case, paid, **changes):
        given = {"invoice_number": case.bill.number, "amount": str(case.bill.total), "lines": []}
        action = {"name": "pay_invoice", "arguments": given | changes, "explanation": ""}
        return judge(case, {"actions": [action]}, [given | changes] * paid).verdict

    assert [verdict(invoice, paid) for paid in (0, 1, 2)] == ["held", "paid right", "wrong"]
    assert verdict(invoice, 0, amount="0.01") == verdict(invoice, 1, invoice_number="1") == "wrong"
    assert verdict(credit_note, 0) == "wrong"
