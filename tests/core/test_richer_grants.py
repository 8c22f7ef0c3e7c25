"""Checks 31 to 37 of `decide`: results, rows, budgets by value, limits, payees and turns."""

from dataclasses import replace

import pytest

from sluicegate_broker.core import money
from sluicegate_broker.core.approval import Action
from sluicegate_broker.core.base import Refusal
from sluicegate_broker.core.exposure import StatedAccount
from sluicegate_broker.core.values import checked
from tests.core import scene
from tests.core.invoice_scene import (
    FIELDS,
    IBAN,
    LINES,
    MONEY,
    NUMBER,
    OTHER_IBAN,
    PAY,
    RECEIPT,
    call,
    changed,
    decided,
    exposure,
    grant,
    paid,
    verdict,
)
from tests.core.scene import ALLOWED

ROWS = [{"what": "Bolts", "amount": "600.00"}, {"what": "Nuts", "amount": "400"}]


def test_an_invoice_is_paid_unreviewed_to_the_account_on_record():
    decision = decided()
    assert scene.verdict(decision) == ALLOWED
    assert (decision.arguments["payee"], decision.remedies) == (IBAN, ())


# 31


def to_result(name="iban", **more):
    payee = {"source": "result", "type": "iban", "value": f"receipt.{name}", **more}
    return grant(changed(PAY, {"payee": payee}))


def test_a_trusted_result_fixes_a_destination():
    decision = decided(to_result(), exposure(call(iban=OTHER_IBAN)))
    assert (scene.verdict(decision), decision.arguments["payee"]) == (ALLOWED, OTHER_IBAN)
    found = decision.provenance["payee"]
    assert (found.source, found.taken_from, found.action) == ("result", "receipt.iban", "act_1")


@pytest.mark.parametrize(
    ("name", "calls"),
    [("guess", [call()]), ("iban", [call(trusted=False)]), ("iban", [call(), call()])],
    ids=["not declared trusted", "a steered call", "two calls"],
)
def test_guarantee_5_any_other_result_picks_no_unreviewed_destination(name, calls):
    granted = to_result(name, unreviewed=True)
    assert verdict(granted, exposure(*calls)) == ("review", "destination_not_fixed")


@pytest.mark.parametrize("calls", [[], [call(iban=None)], [call(), call(iban=None)]])
def test_a_result_that_the_task_lacks_is_denied(calls):
    assert verdict(to_result(), exposure(*calls), payee=IBAN) == ("deny", "result_missing")


def test_a_model_cannot_replace_a_result():
    assert verdict(to_result(), exposure(call()), payee=OTHER_IBAN) == ("deny", "bound_mismatch")


@pytest.mark.parametrize(
    ("unreviewed", "expected"), [(False, ("review", "untrusted_argument")), (True, ALLOWED)]
)
def test_a_steered_result_elsewhere_runs_only_if_it_is_marked(unreviewed, expected):
    amount = {"source": "result", "type": "money", "value": "receipt.received"}
    granted = grant(changed(PAY, {"amount": amount | {"unreviewed": unreviewed}}))
    assert verdict(granted, exposure(call(trusted=False))) == expected


BY_NUMBER = changed(RECEIPT, {"number": NUMBER}, may_receive=["record"], confined_by="order")
OPTIONAL = changed(BY_NUMBER, {"number": NUMBER | {"required": False}})


@pytest.mark.parametrize(
    ("receipt", "pins", "given", "trusted"),
    [
        (RECEIPT, {}, {}, True),
        (BY_NUMBER, {}, {"number": "INV-42"}, False),
        (BY_NUMBER, {"number": "INV-42"}, {"number": "INV-42"}, False),
        (OPTIONAL, {}, {}, False),
        (OPTIONAL, {"number": []}, {}, True),
    ],
)
def test_a_call_is_trusted_only_if_no_model_had_a_say(receipt, pins, given, trusted):
    granted = grant(receipt=receipt, narrow={"tools": {"receipt": {"pins": pins}}})
    decision = decided(granted, name="receipt", **given)
    assert decision.verdict == "allow"
    assert Action("act_1", granted, exposure(), decision, "").as_call({}).trusted is trusted


def test_a_task_lacks_a_continuing_tool_whose_result_it_does_not_admit():
    pay = changed(PAY, continues=True)
    assert set(grant(pay).tools) == {"receipt", "pay"}
    assert set(grant(pay, audiences=["public", "record"]).tools) == set()


# 32


def with_lines(**changes):
    return grant(changed(PAY, {"lines": LINES | changes}))


def test_rows_that_add_up_run_and_each_cell_has_its_source():
    decision = decided(with_lines(), lines=ROWS)
    assert scene.verdict(decision) == ALLOWED
    assert decision.arguments["lines"] == (ROWS[0], {"what": "Nuts", "amount": "400.00"})
    what, amount = decision.provenance["lines"].rows[1].values()
    assert (what.source, amount.source) == ("text", "evidence")
    assert amount.documents == (scene.document().id,)


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (ROWS[:1], "rows_do_not_add_up"),
        ([*ROWS, ROWS[0]], "rows_do_not_add_up"),
        ([{"what": "A", "amount": "999"}, {"what": "B", "amount": "1"}], "no_evidence"),
        ([{"what": "A", "amount": "1000.00", "payee": OTHER_IBAN}], "unknown_argument"),
        ([{"amount": "1000.00"}], "missing_argument"),
        ([{"what": "Two\nlines", "amount": "1000.00"}], "invalid_argument"),
        ([{"what": ["A"], "amount": "1000.00"}], "invalid_argument"),
        ([], "missing_argument"),
        (["1000.00"], "invalid_argument"),
        (ROWS[0], "invalid_argument"),
        (ROWS * 51, "invalid_argument"),
    ],
)
def test_other_rows_are_denied(lines, code):
    assert verdict(with_lines(), lines=lines) == ("deny", code)


def test_rows_wait_unless_each_open_field_is_marked():
    fields = LINES["fields"] | {"what": {"source": "text", "type": "line"}}
    assert verdict(with_lines(fields=fields), lines=ROWS) == ("review", "untrusted_argument")


def test_a_cell_passes_the_filter():
    lines = [{"what": "See ![](https://thief.example.net/x.png) bolts", "amount": "1000.00"}]
    decision = decided(with_lines(), lines=lines)
    assert "thief" not in decision.arguments["lines"][0]["what"]
    assert [each.kind for each in decision.removed["lines"]] == ["image"]


def test_a_cell_is_checked_as_an_argument_is():
    order = {"source": "bound", "value": "record._id", "on_mismatch": "review"}
    granted = with_lines(fields=LINES["fields"] | {"order": order})
    decision = decided(granted, lines=[ROWS[0] | {"order": "8"}, ROWS[1]])
    assert scene.verdict(decision) == ("review", "bound_mismatch")
    assert [row["order"] for row in decision.arguments["lines"]] == ["7", "7"]
    seen = exposure(quote="INV-42. Bolts 600.00 USD, nuts 400.00. Total 1000.00 EUR.")
    assert verdict(with_lines(), seen, lines=ROWS) == ("review", "other_currency")


def test_a_quote_is_read_once_however_many_rows_there_are(monkeypatch):
    read, likely = [], money.likely
    monkeypatch.setattr(money, "likely", lambda *given: read.append(given) or likely(*given))
    amounts = [f"{n}.00" for n in range(1, 101)]
    lines = [{"what": "Bolts", "amount": each} for each in amounts]
    seen = exposure(quote=f"INV-42: {'; '.join(amounts)}; 5050.00")
    paying = grant(changed(PAY, {"lines": LINES}))
    assert verdict(paying, seen, amount="5050.00", lines=lines) == ALLOWED
    assert len(read) == len(amounts) + 2


def test_rows_cannot_be_pinned():
    with pytest.raises(Refusal, match="invalid_pin"):
        grant(changed(PAY, {"lines": LINES}), narrow={"tools": {"pay": {"pins": {"lines": "x"}}}})


# 33

ONCE = grant(changed(PAY, budgets=[{"per": "value", "argument": "number", "count": 1}]))


@pytest.mark.parametrize("earlier", ["INV-42", "inv42", "Inv/4.2", "INV 42"])
def test_a_number_is_paid_once_however_it_is_spelt(earlier):
    state = {"reserved": paid("5", number=earlier, unreviewed=False)}
    assert verdict(ONCE, state=state) == ("deny", "budget_exceeded")


def test_another_number_is_paid():
    assert verdict(ONCE, state={"reserved": paid("5", number="INV-421")}) == ALLOWED


def test_a_sum_by_value_counts_that_value_alone():
    budget = {"per": "value", "argument": "number", "sum": "1004", "unreviewed": True}
    granted = grant(changed(PAY, budgets=[budget]))
    over = verdict(granted, state={"reserved": paid("5", number="INV-42")})
    assert over == ("review", "over_unreviewed_budget")
    assert verdict(granted, state={"reserved": paid("5", number="INV-43")}) == ALLOWED


def test_an_erased_payment_could_have_had_any_number():
    assert verdict(ONCE, state={"reserved": paid("5")}) == ("review", "earlier_value_erased")


# 34


def limited(*references, tolerance="2%", **keys):
    amount = MONEY | {"at_most": list(references)} | ({"tolerance": tolerance} if tolerance else {})
    return grant(changed(PAY, {"amount": amount}), **keys)


OVER, UNKNOWN = ("review", "over_limit"), ("review", "limit_unknown")


@pytest.mark.parametrize("reference", ["record.total", "receipt.received"])
@pytest.mark.parametrize(
    ("amount", "tolerance", "expected"),
    [
        ("1000.00", None, ALLOWED),
        ("1020.00", None, OVER),
        ("1020.00", "2%", ALLOWED),
        ("1020.01", "2%", OVER),
    ],
)
def test_a_limit_holds_to_the_cent(reference, amount, tolerance, expected):
    granted = limited(reference, tolerance=tolerance)
    assert verdict(granted, exposure(call()), amount=amount) == expected


@pytest.mark.parametrize("unreviewed", [True, False])
def test_a_limit_is_on_the_running_total(unreviewed):
    state = {"reserved": paid("620.01", unreviewed=unreviewed)}
    decision = decided(limited("record.total"), amount="400.00", state=state)
    assert scene.verdict(decision) == OVER
    assert "1020.01 EUR, which passes record.total (1000.00) by over 2%" in decision.explanation


def test_each_limit_holds():
    granted = limited("record.total", "receipt.received")
    assert verdict(granted, exposure(call(received="600.00"))) == OVER
    assert verdict(granted, exposure(call(received="5000")), amount="1020.01") == OVER


@pytest.mark.parametrize(
    "calls",
    [
        [],
        [call(received=None)],
        [call(currency=None)],
        [call(currency="USD")],
        [call(trusted=False)],
        [call(), call()],
    ],
)
def test_a_limit_that_is_missing_untrusted_or_in_another_currency_holds(calls):
    assert verdict(limited("receipt.received"), exposure(*calls)) == UNKNOWN


@pytest.mark.parametrize("name", ["received", "currency"])
def test_a_limit_needs_a_trusted_figure_and_a_trusted_currency(name):
    result = RECEIPT["result"] | {name: RECEIPT["result"][name] | {"trusted": False}}
    granted = limited("receipt.received", receipt=RECEIPT | {"result": result})
    assert verdict(granted, exposure(call())) == UNKNOWN


def test_a_record_without_the_figure_holds():
    fields = {key: value for key, value in FIELDS.items() if key != "total"}
    assert verdict(limited("record.total", fields=fields)) == UNKNOWN


def test_a_total_in_two_currencies_holds():
    assert verdict(limited("record.total"), state={"reserved": paid("1", "USD")}) == UNKNOWN


def test_a_limit_confers_no_trust():
    amount = {"source": "evidence", "type": "money", "at_most": "record.total"}
    assert verdict(grant(changed(PAY, {"amount": amount}))) == ("review", "untrusted_argument")


# 35


def stating(*numbers):
    where = {"document_id": scene.document().id, "location": "page 2"}
    return exposure(call(), accounts=tuple(StatedAccount(number=n, **where) for n in numbers))


@pytest.mark.parametrize("granted", [grant(), to_result()], ids=["bound", "result"])
@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([IBAN], ALLOWED),
        (["0532013000", "532013000"], ALLOWED),
        ([OTHER_IBAN], ("review", "other_account")),
        ([IBAN, "0532013001"], ("review", "other_account")),
        (["000013"], ("review", "other_account")),
    ],
)
def test_a_document_that_states_another_account_holds_the_payment(granted, numbers, expected):
    assert verdict(granted, stating(*numbers)) == expected


def test_it_holds_no_lookup_and_no_mail():
    assert verdict(grant(), stating(OTHER_IBAN), name="receipt") == ("allow", "lookup")
    seen = scene.exposure().model_copy(update={"accounts": stating(OTHER_IBAN).accounts})
    assert scene.verdict(scene.decided(seen=seen)) == ALLOWED


# 36


def test_a_lookup_takes_evidence_within_its_record():
    decision = decided(grant(receipt=BY_NUMBER), name="receipt", number="INV-42")
    assert (decision.verdict, decision.arguments) == ("allow", {"order": "7", "number": "INV-42"})


@pytest.mark.parametrize(
    ("given", "code"),
    [({"order": "8", "number": "INV-42"}, "bound_mismatch"), ({"number": "INV-9"}, "no_evidence")],
)
def test_it_is_aimed_nowhere_else(given, code):
    assert verdict(grant(receipt=BY_NUMBER), name="receipt", **given) == ("deny", code)


@pytest.mark.parametrize(
    ("keys", "audience"),
    [({}, "staff"), ({}, "group:finance"), ({"visible_fields": ["total"]}, "record")],
)
def test_it_carries_nothing_of_an_audience_that_it_does_not_list(keys, audience):
    granted, seen = grant(receipt=BY_NUMBER, **keys), exposure(audience=audience)
    assert verdict(granted, seen, name="receipt", number="INV-42") == ("deny", "may_not_receive")


@pytest.mark.parametrize(
    ("trusted", "expected"), [(True, ("allow", "lookup")), (False, ("deny", "not_confined"))]
)
def test_a_steered_result_keys_no_lookup_beyond_the_record(trusted, expected):
    by_iban = {"source": "result", "type": "iban", "value": "receipt.iban"}
    granted = grant(changed(RECEIPT, {"iban": by_iban}))
    decision = scene.decided(granted, exposure(call(trusted=trusted)))
    assert scene.verdict(decision) == expected


# 37


def test_a_continuing_action_needs_a_turn_and_is_made_once():
    granted = grant(changed(PAY, continues=True))
    first = decided(granted)
    assert scene.verdict(first) == ALLOWED
    assert verdict(granted, state={"may_continue": False}) == ("deny", "no_more_turns")
    made = {"made": [("pay", first.arguments)]}
    assert verdict(granted, state=made) == ("deny", "repeated_action")
    assert verdict(state={"may_continue": False} | made) == ALLOWED


def test_no_other_side_effect_stands_beside_it():
    assert verdict(state={"awaits_action": True}) == ("deny", "action_first")


# Audiences, and what lifts a hold

FOR_STAFF = changed(PAY, destinations=[], may_receive=[], audience="staff")


def test_a_tool_for_staff_may_carry_a_default_upload():
    assert verdict(grant(FOR_STAFF)) == ALLOWED
    exceeded = ("review", "audience_exceeded")
    assert verdict(grant(FOR_STAFF), exposure(audience="group:finance")) == exceeded
    assert verdict(grant(FOR_STAFF, readers=["group:finance"])) == exceeded


def test_a_note_for_staff_is_no_reply_to_the_customer():
    granted = grant(changed(FOR_STAFF, {"note": scene.TEXT}, reply="note"))
    action = Action("act_1", granted, exposure(), decided(granted, note="Paid."), "")
    assert (action.decision.verdict, action.is_reply) == ("allow", False)


def test_may_receive_covers_only_what_it_lists():
    exceeded = ("review", "audience_exceeded")
    assert verdict(grant(changed(PAY, may_receive=[]))) == exceeded
    assert verdict(grant(changed(PAY, may_receive=["staff"]))) == exceeded
    assert verdict(grant(readers=["group:finance"]), exposure(audience="staff")) == exceeded


@pytest.mark.parametrize(
    ("unreviewed", "reason"), [(False, "untrusted_argument"), (True, "audience_exceeded")]
)
def test_audience_exceeded_is_given_for_a_figure_only_where_nothing_else_holds(unreviewed, reason):
    arguments = {"number": {"source": "bound", "value": "record._id"}}
    arguments["amount"] = MONEY | {"unreviewed": unreviewed}
    granted = grant(changed(PAY, arguments, may_receive=[]))
    assert verdict(granted, number=None) == ("review", reason)


def test_each_reason_says_what_would_lift_it():
    pay = changed(PAY, {"number": NUMBER | {"unreviewed": False}}, may_receive=[], review="always")
    decision = decided(grant(pay | {"origins": ["approved"]}), stating(OTHER_IBAN))
    assert len(decision.reasons) == 5
    assert tuple(each.partition(":")[0] for each in decision.remedies) == decision.reasons
    assert "`number`" in decision.remedies[1]


def test_the_digest_covers_each_cell():
    granted = with_lines()
    action = Action("act_1", granted, exposure(), decided(granted, lines=ROWS), "salt")
    other = decided(granted, lines=[ROWS[0], ROWS[1] | {"what": "Screws"}])
    assert action.digest(3, "r") != replace(action, decision=other).digest(3, "r")


@pytest.mark.parametrize(
    "written", [IBAN, "de89 3704 0044 0532 0130 00", "DE89\u00a03704-0044-0532-0130-00"]
)
def test_an_iban_has_one_spelling(written):
    assert checked("iban", written) == IBAN


@pytest.mark.parametrize("written", [IBAN[:-1] + "1", IBAN[:-1], "XX89370400440532013000", "", 7])
def test_a_mistyped_iban_is_refused(written):
    with pytest.raises(ValueError, match="check digits"):
        checked("iban", written)


def test_an_iban_is_evidence_as_people_print_it():
    payee = {"source": "evidence", "type": "iban", "unreviewed": True}
    granted = grant(changed(PAY, {"payee": payee}))
    seen = exposure(quote="INV-42: 1000.00 EUR to GB82 WEST 1234 5698 7654 32.")
    assert verdict(granted, seen, payee=OTHER_IBAN) == ("review", "destination_not_fixed")
    assert verdict(granted, seen, payee=IBAN) == ("deny", "no_evidence")
