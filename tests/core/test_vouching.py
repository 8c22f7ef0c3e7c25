"""The customer's own addresses stay only in what goes to the customer alone."""

import pytest

from tests.core.scene import (
    CUSTOMER,
    EITHER,
    PARTNER,
    STRANGER,
    TEXT,
    decided,
    grant,
    masker,
    outlet,
    tool,
)


@pytest.mark.parametrize(("to", "gets"), [(CUSTOMER, "kims.shop"), (PARTNER, "kims[.]shop")])
def test_the_customer_vouches_to_nobody_else(to, gets):
    granted = grant(tool({"to": EITHER, "body": TEXT}))
    vouching = outlet(by_customer="kims.shop")
    decision = decided(granted, arguments={"to": to, "body": "kims.shop"}, outlet=vouching)
    assert decision.arguments["body"] == gets


def test_an_address_that_is_defused_costs_no_other_value():
    task = masker()
    text = f"Card 4111 1111 1111 1111, ask {STRANGER}."
    released = outlet(task).release(task.mask(text, "record"))
    assert released.text == "Card 4111 1111 1111 1111, ask thief[@]example[.]net."
    assert ([each.target for each in released.removed], released.withheld) == ([STRANGER], ())


def test_an_address_that_is_withheld_is_not_listed():
    task = masker()
    text = f"{task.mask(STRANGER, 'staff')} {task.mask('4111 1111 1111 1111', 'record')}"
    assert "thief" not in repr(outlet(task).release(text, frozenset({"record"})))


def test_a_denied_proposal_names_its_destination_whole():
    decision = decided(arguments={"to": STRANGER})
    assert (decision.verdict, decision.arguments) == ("deny", {"to": STRANGER})
