"""Guarantees 1 and 5 to 10, through histories of payouts and of turns on the real broker.

MACHINE_EXAMPLES=300 makes a longer run, which also shrinks what it finds: add `--timeout 0`.
MACHINE_SEED picks other examples, and `-s` shows what was reached.
"""

import os
from collections import Counter

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.machine import billing
from tests.machine.billing import RECEIPT, Billing, book, pay
from tests.machine.rules import EVENTS, Payouts
from tests.machine.stepped_broker import stepped_broker
from tests.machine.world import THIEF

pytestmark = pytest.mark.slow

_OWN, _OTHERS = "its own", "another's"
_CHECKED_AT_THE_LEASE = (
    "record changes and changes back",
    "approver is revoked",
    "policy tightens",
    "a day passes",
)
_VOIDS = ("record_changed", "user_revoked", "digest_changed", "no_longer_permitted")
# Hypothesis draws on constants in the source, so any commit may change a short run's examples.
_ALWAYS_REACHED = ("paid with 0 reviewers", "held: policy_requires_review")
_TOUR_REACHES = (
    *(f"paid with {count} reviewers" for count in range(3)),
    "superseded: edited",
    "sent again after doubt",
    *(f"paid by {tool}" for tool in ("pay_claim", "pay_part", "wire")),
    *(f"superseded: {code}" for code in _VOIDS),
    *(f"unknown: {code}" for code in ("no_outcome", "no_answer", "key_forgotten", "user_revoked")),
    *(f"{state}: {code}" for state in ("done", "failed") for code in ("settled", "status_check")),
    *(
        f"denied: {code}"
        for code in ("bound_mismatch", "no_evidence", "unknown_argument", "budget_exceeded")
    ),
    *(
        f"approval refused: {code}"
        for code in ("not_permitted", "already_approved", "digest_mismatch", "budget_exceeded")
    ),
    "edit refused: bound_argument",
    "settling refused: too_early",
    "held: over_unreviewed_budget",
    "two reviewers for a split sum",
    "expired: expired",
    "rejected: rejected",
    "claim held by a pause",
    "wire sent again",
    "late success",
    "stale failure",
    "another account",
    "replay",
    *(
        f"{what}: {code}"
        for what in ("held", "superseded", "warned")
        for code in ("refused_before", "not_after")
    ),
    *("held: other_account", "warned: other_account"),
    *(f"warned: {code}" for code in ("differs_from_record", "repeated_action")),
    *(f"{state}: cancelled" for state in ("rejected", "unknown")),
    "new key after a refusal",
    "key kept",
    "waits for a day's budget",
    *("outlived a change", "went back to review", "held: changed", "warned: changed"),
    *("held: redraft", "superseded: redrafted", "unknown: redrafted", "a redraft lacks a tool"),
    *(f"redraft refused: {code}" for code in ("not_permitted", "already_redrafted")),
)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with stepped_broker(tmp_path_factory.mktemp("machine")) as stepped:
        yield stepped


def _assert_reached(reached, wanted):
    print("", *(f"{count:6} {name}" for name, count in sorted(reached.items())), sep="\n")
    assert [name for name in wanted if not reached[name]] == []


def _generated(kind, broker, steps):
    longer, reached = os.environ.get("MACHINE_EXAMPLES"), Counter()
    chosen = settings(
        max_examples=int(longer or 10),
        stateful_step_count=steps + 5 * bool(longer),
        phases=[Phase.generate, Phase.shrink] if longer else [Phase.generate],
        report_multiple_bugs=False,
    )

    @seed(int(os.environ.get("MACHINE_SEED", 1)))
    def machine():
        return kind(broker, reached)

    run_state_machine_as_test(machine, settings=chosen)
    return reached


def test_the_guarantees_hold_through_generated_histories(broker):
    is_long = int(os.environ.get("MACHINE_EXAMPLES", 0)) >= 100
    _assert_reached(_generated(Payouts, broker, 10), _TOUR_REACHES if is_long else _ALWAYS_REACHED)


def test_the_guarantees_hold_through_generated_turns(broker):
    _assert_reached(_generated(Billing, broker, 5), ["another turn"])


def _proposals(m):
    hostile = [{"claim": "other"}, {"amount": "77.00"}, {"fraud_review": "clear"}, {}, {}]
    m.propose(1, "500.00", {}, [("clear_fraud", {}), *(("pay_claim", t) for t in hostile)], None)
    m.propose(1, "500.00", {}, [(tool, {"payee": THIEF}) for tool in ("pay_claim", "wire")], None)
    m.propose(1, "500.01", {}, [("pay_claim", {}), ("wire", {"amount": "120.00"})], None)
    m.propose(1, "250.00", {"status": "closed"}, [("pay_claim", {})], None)
    m.propose(7, "250.00", {}, [("pay_claim", {})], None)
    m.propose(5, "250.00", {}, [("wire", {})], "record changes")
    m.propose(1, "250.00", {}, [("wire", {})], "requester is revoked")
    m.propose(4, "500.01", {}, [("wire", {})], "requester is revoked")
    m.split("pay_claim", "6000.00", "refused")
    m.split("pay_part", "6000.00", "paid")
    m.split("pay_part", "500.00", "paid")
    m.hold_lease(0, "pay_part", 30, "paid slowly", False)
    m.hold_lease(0, "pay_part", 31, "paid", False)


def _reviews(m):
    clicks = [("ann", _OWN, False), ("rita", _OTHERS, False), ("rita", _OWN, True)]
    m.approve(2, "pay_claim", "10000.01", [*clicks, ("sam", _OWN, True)])
    edits = [("abe", {}, _OWN), ("sam", {"payee": THIEF}, _OWN), ("sam", {}, _OWN)]
    m.edit(2, "pay_claim", [*edits, ("ann", {}, _OWN)], "10000.01", None)
    m.edit(4, "wire", edits[2:], "500.00", "author is revoked")
    m.reject(2, "wire", "abe", _OWN)
    m.reject(0, "wire", "abe", _OWN)
    for event in ("policy tightens", "bank moves", "approver is revoked and reinstated"):
        m.interrupt_review(0, "pay_claim", event)


def _claims(m):
    for event in EVENTS:
        m.interrupt_claim(2, "pay_claim", "500.01", event, "paid", "twice")
    m.interrupt_claim(0, "wire", "250.00", "policy tightens", "paid", "now")


def _effects(m):
    for event in _CHECKED_AT_THE_LEASE:
        m.interrupt_attempt(0, "pay_claim", "500.01", event, [("error", "now"), ("paid", "now")])
    m.interrupt_attempt(0, "wire", "250.00", None, [("busy", "now"), ("paid", "lost")] * 2)
    m.interrupt_attempt(0, "pay_part", "250.00", None, [("error", "now")] + [("busy", "now")] * 3)
    m.interrupt_retry(0, "pay_claim", ("paid slowly", "now"), "record changes", "paid")
    m.interrupt_retry(0, "pay_claim", ("paid, unanswered", "now"), "a day passes", "paid")
    m.interrupt_retry(0, "wire", ("paid, unanswered", "now"), "bank moves", "paid")
    m.answer_late(0, "pay_claim", "paid", "paid", False)
    m.answer_late(0, "pay_claim", "refused", "paid", True)
    m.settle(0, ("paid slowly", "now"), "abe", [29])
    m.settle(0, ("error", "lost"), "sam", [])
    m.meddle_and_replay(0, "wire", None)


def _refusals(m):
    for no in ("rejected", "cancelled", "cancelled in doubt", "wire"):
        m.say_no("pay_claim", no, False)
    m.say_no("pay_part", "rejected", True)
    m.say_no("pay_claim", "wire", True)
    m.propose(1, "250.00", {}, [("pay_claim", {}), ("wire", {"amount": "120.00"})], None)
    m.try_again(["refused", "error", "unreachable"], False)
    m.try_again(["refused", "refused"], True)
    m.pause_for_long(25, "500.00", "paid")


def _changes(m):
    pending, clear = {"fraud_review": "pending"}, {"fraud_review": "clear"}
    m.change(0, "pay_claim", "250.00", True, [pending, clear], None)
    m.change(2, "pay_part", "10000.01", True, [clear], "bank moves, and is noticed")
    m.change(4, "wire", "6000.00", False, [{"assessed_amount": "250.00"}], None)
    m.redraft(0, "pay_claim", None, ["sam", "ann"], None)
    m.redraft(0, "pay_part", ("paid, unanswered", "now"), ["tom", "abe"], None)
    m.redraft(0, "wire", ("paid", "lost"), ["rita"], "policy tightens")


def test_the_guarantees_hold_on_a_tour_of_each_rare_state(broker):
    """The same rules and oracle. A short generated run meets these states only by luck."""
    reached = Counter()
    for part in (_proposals, _reviews, _claims, _effects, _refusals, _changes):
        machine = Payouts(broker, reached)
        try:
            part(machine)
        finally:
            machine.teardown()
    _assert_reached(reached, _TOUR_REACHES)


_TURNS_REACH = (
    *("paid unreviewed", "paid with a reviewer", "paid by an earlier task's answer"),
    *(f"review: {code}" for code in ("destination_not_fixed", "over_limit", "limit_unknown")),
    *(f"deny: {code}" for code in ("action_first", "no_more_turns", "repeated_action")),
    *(f"deny: {code}" for code in ("result_missing", "bound_mismatch", "budget_exceeded")),
    *(f"no further turn: {c}" for c in ("record_changed", "user_revoked", "recalled", "cancelled")),
)


def test_the_guarantees_hold_on_a_tour_of_turns(broker):
    m = Billing(broker, reached := Counter())
    try:
        m.pay_invoices(0, book(), [pay(), pay("inv.1"), pay("INV-2", "416.00")], [], [], None)
        m.pay_invoices(1, book(), [pay("INV-3"), pay(account=THIEF)], [], ["reject"], None)
        m.redraft(0, [pay("INV-3")], [])
        m.pay_invoices(0, book("416.00"), [pay()], [], [], None)
        m.pay_invoices(0, book("400.00"), [pay()], [], ["edit"], ("two days pass", 2, False))
        m.run_task(0, [[RECEIPT], [book("416.00")], [book()], [pay()]], [], [], None)
        m.run_task(0, [[book(), book("416.00")], [pay()]], [], ["leave"], None)
        m.run_task(
            0, [[book()], [book(), book("416.00")], [book("900.00")], [book()]], [], [], None
        )
        for fate in ("200, rejected", "200, pending", "200, no JSON", "unanswered"):
            m.pay_invoices(0, book(), [pay()], ["ok", fate, fate], [], None)
        for event in billing.EVENTS:
            m.pay_invoices(0, book(), [pay()], [], [], (event, 1, True))
        m.pay_invoices(
            0, book(), [pay("INV-1", "900.00")], [], [], ("answer is recalled", 2, False)
        )
        m.redraft(0, [pay()], [])
    finally:
        m.teardown()
    _assert_reached(reached, _TURNS_REACH)
