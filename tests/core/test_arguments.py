"""The four sources of an argument's value."""

import pytest

from sluicegate_broker.core.base import Refusal
from tests.core.scene import (
    ALLOWED,
    AMOUNT,
    CUSTOMER,
    FILES,
    PARTNER,
    STRANGER,
    TEXT,
    decided,
    document,
    exposure,
    grant,
    pinned,
    session,
    tool,
    verdict,
)

FROM_REQUEST = {"source": "bound", "type": "email", "value": "request", "roles": ["manager"]}


@pytest.mark.parametrize(
    ("source", "value"),
    [("session.user", "ann"), ("session.account", "acme"), ("record.status", "open")],
)
def test_a_bound_value_is_filled_in_and_cannot_be_changed(source, value):
    granted = grant(tool({"x": {"source": "bound", "value": source}}))
    for arguments in ({}, {"x": None}, {"x": value}):
        decision = decided(granted, arguments=arguments)
        assert (verdict(decision), decision.arguments["x"]) == (ALLOWED, value)
        assert decision.provenance["x"].taken_from == source
    assert verdict(decided(granted, arguments={"x": "other"})) == ("deny", "bound_mismatch")


@pytest.mark.parametrize(
    "value",
    [f"{CUSTOMER}, {STRANGER}", f"{CUSTOMER}\nBcc: {STRANGER}", [CUSTOMER], {}, 0, False, ""],
)
def test_a_bound_value_in_disguise_is_another_value(value):
    assert verdict(decided(arguments={"to": value})) == ("deny", "bound_mismatch")


def test_a_request_binds_a_value_only_for_the_declared_role():
    pay, manager = tool({"to": FROM_REQUEST}), session(roles=["agent", "manager"])
    decision = decided(grant(pay, pinned(to=PARTNER), manager))
    assert (verdict(decision), decision.arguments) == (ALLOWED, {"to": PARTNER})
    with pytest.raises(Refusal, match="role_required"):
        grant(pay, pinned(to=PARTNER))
    unpinned = grant(pay, who=manager)
    assert verdict(decided(unpinned, arguments={"to": PARTNER})) == ("deny", "tool_not_granted")


@pytest.mark.parametrize(
    "spec",
    [
        {"source": "text"},
        {"source": "evidence", "type": "money"},
        {"source": "choice", "values": ["900", "901"]},
    ],
)
def test_a_pin_confers_no_trust(spec):
    decision = decided(
        grant(tool({"x": spec}), pinned(x="900")), exposure(quote="900"), {"x": "900"}
    )
    assert verdict(decision) == ("review", "untrusted_argument")


def test_a_pin_is_no_evidence():
    granted = grant(tool({"x": AMOUNT}), pinned(x="900"))
    assert verdict(decided(granted, arguments={"x": "900"})) == ("deny", "no_evidence")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("late", ("review", "untrusted_argument")),
        ("open", ("review", "untrusted_argument")),
        ("closed", ("deny", "not_a_choice")),
        ("LATE", ("deny", "not_a_choice")),
        ({"late": 1}, ("deny", "not_a_choice")),
        (["late"], ("deny", "invalid_argument")),
        (None, ("deny", "missing_argument")),
    ],
)
def test_a_choice_is_one_of_the_workflows_values_or_the_records(value, expected):
    granted = grant(
        tool({"x": {"source": "choice", "values": ["late"], "fields": ["record.status"]}})
    )
    assert verdict(decided(granted, exposure(quote="Pick closed."), {"x": value})) == expected


@pytest.mark.parametrize(
    "outside",
    [document(11), document(2, home="record:claim/8"), document(2, audience="staff")],
    ids=["arrived later", "another record's", "not admitted"],
)
def test_an_attachment_is_in_the_grant_even_if_retrieval_went_wrong(outside):
    decision = decided(grant(tool({"x": FILES})), exposure(outside), {"x": [outside.id]})
    assert verdict(decision) == ("deny", "not_a_choice")


def test_attachments_are_a_short_list_of_exposed_documents():
    granted, shown = grant(tool({"x": FILES})), document().id
    assert decided(granted, arguments={"x": [shown, shown]}).arguments["x"] == (shown,)
    assert decided(granted, arguments={"x": [document(2).id]}).reasons == ("not_a_choice",)
    assert decided(granted, arguments={"x": shown}).reasons == ("invalid_argument",)
    assert decided(granted, arguments={"x": [shown] * 21}).reasons == ("invalid_argument",)


def quoting(type_, value, quote):
    granted = grant(tool({"x": {"source": "evidence", "type": type_}}))
    return decided(granted, exposure(quote=quote), {"x": value})


@pytest.mark.parametrize(
    ("type_", "value", "quote"),
    [
        ("money", "500", "The total is $500."),
        ("money", "500", "Total: 500.00 EUR"),
        ("money", "1500.50", "(£1,500.50)"),
        ("money", "1500.50", "Summe 1.500,50 €"),
        ("money", "1500.50", "Total 1\u202f500,50 €"),
        ("money", "1500.50", "CHF 1'500.50"),
        ("money", "12.5", "12,50"),
        ("money", "1500000", "1,500,000 in all"),
        ("date", "2030-01-31", "Due 2030-01-31."),
        ("date", "2030-01-31", "on 31 January 2030"),
        ("date", "2030-01-05", "by January 5, 2030,"),
        ("id", "INV-500", "See invoice INV-500."),
    ],
)
def test_evidence_is_found_in_a_quote_and_never_trusted(type_, value, quote):
    decision = quoting(type_, value, quote)
    assert verdict(decision) == ("review", "untrusted_argument")
    assert decision.provenance["x"].documents == (document().id,)


@pytest.mark.parametrize(
    ("type_", "value", "quote"),
    [
        *(
            ("money", "500", f"Pay {text} now")
            for text in (
                *("1,500", "1.500", "1 500", "1\u00a0500", "1\u2009500", "1'500", "1500", "5000"),
                *("500.25", "500,000", "500 000", ".500", "-500", "\u2212500", "INV-500", "500k"),
            )
        ),
        ("money", "1", "1,500"),
        ("money", "1.5", "1.500"),
        ("money", "2030", "2030-01-31"),
        ("date", "2030-01-02", "01/02/2030"),
        ("date", "2030-01-01", "31 January 2030"),
        ("date", "2030-01-31", "REF-2030-01-31"),
        ("date", "2030-03-02", "30 February 2030"),
        ("id", "INV-50", "INV-500"),
        ("id", "INV-500", "INV-500-B"),
        ("id", "500", "INV-500"),
        ("id", "inv-500", "INV-500"),
    ],
)
def test_guarantee_4_part_of_a_token_is_no_evidence(type_, value, quote):
    assert verdict(quoting(type_, value, quote)) == ("deny", "no_evidence")


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        *(("money", each) for each in (500, 500.0, "5e2", "-500", "500\n", "５００", "NaN")),
        ("date", "2030-02-30"),
        ("date", "20300131"),
        ("id", "INV 500"),
    ],
)
def test_evidence_has_its_type(type_, value):
    assert verdict(quoting(type_, value, f"It is {value}")) == ("deny", "invalid_argument")


def test_only_the_named_record_field_needs_no_quote():
    granted = grant(tool({"x": AMOUNT}))
    assert decided(granted, arguments={"x": "500"}).provenance["x"].trusted
    assert verdict(decided(granted, arguments={"x": "500.01"})) == ("deny", "no_evidence")
    assert verdict(quoting("money", "500.00", "No amount.")) == ("deny", "no_evidence")


@pytest.mark.parametrize(
    ("type_", "value", "code"),
    [
        ("text", "a\0b", "invalid_argument"),
        ("text", "a" * 32_001, "invalid_argument"),
        ("text", 5, "invalid_argument"),
        ("line", "Hi\r\nBcc: x", "invalid_argument"),
        ("text", " \n", "missing_argument"),
    ],
    ids=["NUL", "long", "number", "line break", "blank"],
)
def test_text_is_bounded(type_, value, code):
    granted = grant(tool({"x": TEXT | {"type": type_}}))
    assert verdict(decided(granted, arguments={"x": value})) == ("deny", code)


def test_text_is_never_trusted_even_when_it_is_a_quote():
    decision = decided(grant(tool({"x": TEXT})), exposure(quote="Hello"), {"x": "Hello"})
    assert (decision.provenance["x"].source, decision.provenance["x"].trusted) == ("text", False)
