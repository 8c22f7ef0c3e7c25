"""A mail and a source are plain text, and a figure is backed only as its source counts it."""

import pytest

from sluicegate_broker.app.warnings import is_grave
from sluicegate_broker.text.marks.checker import Checker
from tests.marks.cases import approved, field, upload


def in_mail(draft, *statements):
    return Checker(statements, ["US"]).mark(draft, markdown=False)


def statuses(draft, source):
    return {mark.status for mark in in_mail(draft, approved(source))}


SIZES = ["30*20*25 cm", "30 x 20 x 25 cm", "30 * 20 * 25 cm", "30×20×25 cm", "30x20x25 cm"]


@pytest.mark.parametrize("stated", SIZES)
@pytest.mark.parametrize("written", SIZES)
def test_a_size_is_backed_however_its_sides_are_joined(stated, written):
    assert statuses(f"The box measures {written}.", f"The box measures {stated}.") == {"backed"}


@pytest.mark.parametrize("markdown", [True, False])
@pytest.mark.parametrize(
    ("stated", "written"),
    [("30*20*25 cm", "302025 cm"), ("2*3 kg", "23 kg"), ("$50~~0~~", "$500"), ("&#53;0", "50")],
)
def test_a_source_backs_nothing_that_only_markdown_would_make_of_it(stated, written, markdown):
    checker = Checker([approved(f"The box is {stated}.")], ["US"])
    (mark,) = checker.mark(f"The box is {written}.", markdown=markdown)
    assert mark.status == "unsupported"


@pytest.mark.parametrize("written", ["$5*0", "$**5**0", "$&#53;0", "**€**50", "~~$50~~"])
def test_a_mail_is_not_backed_by_what_its_reader_does_not_see(written):
    assert statuses(f"Storage costs {written}.", "Storage costs $50.") == {"unsupported"}


@pytest.mark.parametrize(
    ("stated", "written"),
    [
        ("Storage costs $50.", "**Storage** costs **$50**."),
        ("* Storage: *$50*", "Storage costs $50."),
        ("Storage costs $50.", "Storage costs ＄５\u200b０."),
        ("Send the file scan_12_34.", "Send the file scan_12_34."),
        ("Refunds take 5 business days.", "Refunds take 5 working days."),
        ("Refunds take 3-5 business days.", "Refunds take up to five workdays."),
        ("Refunds take 5 business\ndays.", "Refunds take 5 weekdays."),
        ("Refund (business days): 5", "Refunds take 5 business days."),
        ("Refund: 5 Werktage", "Refund: 5 business days"),
        ("Refund: 5 jours ouvrés", "Refund: 5 working days"),
        ("Returns take 30 calendar days.", "Returns take 30 days."),
        ("Returns take 14 days.", "Returns take 14 calendar days."),
        ("Leave is 25 working days a year.", "Leave is 25 days per year."),
        ("Storage costs $40 a month.", "Storage costs $40."),
        ("Storage costs $40 per user per month.", "Storage costs $40/month."),
        ("The daily storage rate is $40.", "Storage costs $40 per day."),
        ("Storage costs $40 for each started day.", "Storage costs $40 a day."),
        ("Storage costs $40, billed monthly.", "Storage costs $40 a month."),
        ("Storage costs $40. All plans are billed monthly.", "Storage costs $40 a month."),
        ("# Monthly prices\n\nStorage costs $40.", "Storage costs $40 a month."),
        ("Plan: Storage; Price: $40; Billing: monthly", "Storage costs $40 a month."),
        ("Storage interest is 5% p.a.", "Storage interest is 5% a year."),
    ],
)
def test_a_correct_reply_is_backed(stated, written):
    assert statuses(written, stated) == {"backed"}


def test_a_fields_name_can_give_the_period():
    (mark,) = in_mail("Your premium is $40 a month.", field("monthly_premium: $40"))
    assert mark.status == "backed"


@pytest.mark.parametrize(
    ("stated", "written"),
    [
        ("Refunds take 5 business days.", "Refunds take 5 days."),
        ("Refunds take 5 days.", "Refunds take 5 working days."),
        ("Refunds take 7 business days.", "Refunds take 1 week."),
        ("Refunds take 8 business hours.", "Refunds take 8 hours."),
        ("Refund (working days): 5", "Refunds take 5 days."),
        ("Refund: 5 Werktage", "Refund: 5 Tage"),
        ("The deductible is $500.", "The deductible is $500 per day."),
        ("The deductible is $500.", "The deductible is $500 for each night."),
        ("The deductible is $500.", "The deductible is $500 per person per year."),
        ("The annual deductible is $500.", "The deductible is $500 a month."),
        ("The deductible is $500. Towing is $20 per day.", "The deductible is $500 per day."),
        ("The deductible is $500, and towing $20 per day.", "The deductible is $500 per day."),
        ("The deductible is $500 on a 30-day policy.", "The deductible is $500 per day."),
        ("The late fee is 2%.", "The late fee is 2% a month."),
    ],
)
def test_other_days_or_an_added_rate_are_not_backed(stated, written):
    (mark,) = in_mail(written, approved(stated))
    assert mark.status == "unsupported"
    assert [each.name for each in mark.conflicts] == ["policy.pdf"]


def test_a_looser_source_raises_no_red_warning_on_the_exact_figure():
    exact, loose = approved("Refunds take 5 business days."), "Refunds take 5 days."
    sources = exact, approved(loose, "faq.html"), upload(loose)
    marks = in_mail("Refunds take 5 business days.", *sources)
    assert [mark.status for mark in marks] == ["backed"]
    (mark,) = (each for each in in_mail(loose, exact, upload(loose)) if each.kind == "duration")
    assert mark.status == "unverified" and is_grave(mark)
    assert mark.note == "claim.txt (unverified) says 5 days; policy.pdf says 5 business days."


def test_a_struck_out_price_backs_nothing():
    source = "Storage costs ~~$20~~ $15."
    assert statuses("Storage costs $20.", source) == {"unsupported"}
    assert statuses("Storage costs $15.", source) == {"backed"}
