"""Which spellings are one value, and which digits are figures at all."""

import pytest

from sluicegate_broker.text.marks.checker import Checker
from tests.marks.cases import approved


def marks(source: str, draft: str, regions=("US",)):
    return Checker([approved(source)], regions).mark(draft)


@pytest.mark.parametrize(
    ("kind", "stated", "written"),
    [
        ("amount", "$1,234.50", "1.234,50 USD"),
        ("amount", "$500", "five hundred dollars"),
        ("amount", "USD 250.10", "two hundred and fifty dollars and ten cents"),
        ("amount", "1 234,50 €", "EUR 1234.5"),
        ("amount", "1.500 €", "€1,500"),
        ("amount", "CHF 1'250", "1250 francs"),
        ("amount", "$1,500,000", "$1.5 million"),
        ("amount", "$0.67", "67 cents"),
        ("percentage", "15%", "15 %"),
        ("percentage", "12,5 Prozent", "12.5 per cent"),
        ("date", "3 March 2026", "2026-03-03"),
        ("date", "2026-03-14", "March 14th, 2026"),
        ("date", "14.03.2026", "3/14/26"),
        ("date", "14 mars 2026", "14 March"),
        ("date", "2026年3月14日", "March 2026"),
        ("time", "17:30", "5:30 p.m."),
        ("duration", "thirty (30) days", "30 days"),
        ("duration", "2 weeks", "fourteen days"),
        ("duration", "3–5 business days", "5 working days"),
        ("phone", "(415) 867-5309", "+1 415 867 5309"),
        ("email", "help@shop.example.com", "Help@Shop.example.com"),
        ("account", "DE89370400440532013000", "DE89 3704 0044 0532 0130 00"),
        ("address", "12 North Main Street, Salem, OR 97301", "12 N. Main St, Salem"),
        ("place", "Room B-12", "rm. B12"),
        ("place", "floor 4", "4th floor"),
        ("reference", "ORD-12345", "ord12345"),
        ("number", "23 kilograms", "23kg"),
    ],
)
def test_a_value_is_backed_in_another_spelling(kind, stated, written):
    (mark,) = marks(f"For storage: {stated}", f"For storage: {written}")
    assert (mark.kind, mark.text, mark.status) == (kind, written, "backed")
    assert [source.value for source in mark.sources] == [stated]


@pytest.mark.parametrize(
    ("stated", "written"),
    [
        ("$500", "€500"),
        ("$500", "$500 CAD"),
        ("$1,500", "$500"),
        ("$1,234", "$1.234"),
        ("$500", "-$500"),
        ("$5", "$5b"),
        ("$5", "$5k"),
        ("$5", "5%"),
        ("$40 a month", "$40 per week"),
        ("up to $500", "at least $500"),
        ("no longer $50", "$50"),
        ("3 March", "3 March 2027"),
        ("03/04/2026", "3 April 2026"),
        ("03/04/2026", "4 March 2026"),
        ("9am", "9pm"),
        ("30 days", "30 weeks"),
        ("30 days", "within a week"),
        ("30 days", "thirteen (30) days"),
        ("3-5 days", "3 days"),
        ("5 business days", "5 calendar days"),
        ("12 Main Street, Salem", "12 Main Street, Reno"),
        ("room 412", "gate 412"),
        ("room 412", "room \u202e412"),
        ("#12", "1/2"),
        ("DE89370400440532013000", "DE89370400440532013001"),
    ],
)
def test_another_value_is_not_backed(stated, written):
    found = marks(f"For storage: {stated}", f"For storage: {written}")
    assert {mark.status for mark in found} == {"unsupported"}


def test_a_plain_dollar_is_that_of_the_first_region_with_one():
    statuses = [
        marks("Storage costs $5.", f"Storage costs {code} 5.", ["GB", "CA", "US"])[0].status
        for code in ("CAD", "USD")
    ]
    assert statuses == ["backed", "unsupported"]


@pytest.mark.parametrize(
    "written",
    [
        "$**5**0",
        "\\$50",
        "&#36;&#53;0",
        "＄５０",
        "$5\u200b0",
        "٥٠ USD",
        "$[5](https://a.example)0",
    ],
)
def test_markup_does_not_hide_a_figure(written):
    draft = f"**So**, storage costs {written} now."
    (mark,) = marks("Storage costs $5. Parking costs $50.", draft)
    assert (mark.kind, mark.status) == ("amount", "unsupported")
    assert draft[mark.start : mark.end] == mark.text == written


def test_list_numbers_citations_and_links_are_no_figures():
    draft = (
        "## 1.1 Returns\n\n1. Pack it [1].\n2) See section 4.2 [2, 3], then step 3.\n\n"
        "One of [our pages](https://shop.example.com/help/77) or https://shop.example.com/2026."
    )
    assert marks("Pack it.", draft) == ()


@pytest.mark.parametrize("leads", ["1. 3. 5.", "(1) (2)", "2. 3."])
def test_a_list_may_skip_numbers_or_start_late(leads):
    assert marks("Pack it.", "Do this:" + "".join(f"\n{n} Pack it." for n in leads.split())) == ()


@pytest.mark.parametrize("draft", ["It comes to [50].", "It comes to\n50. Sorry."])
def test_a_figure_cannot_pass_as_a_citation_or_list_number(draft):
    assert [mark.text for mark in marks("Pack it.", draft)] == ["50"]


@pytest.mark.parametrize(
    ("draft", "kind"),
    [("Call (555) 010-0100.", "phone"), ("Use account 0048 2291 77.", "account")],
)
def test_a_number_that_no_library_accepts_is_marked_all_the_same(draft, kind):
    assert [(mark.kind, mark.status) for mark in marks("Pack it.", draft)] == [
        (kind, "unsupported")
    ]
