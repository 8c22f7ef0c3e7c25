"""What holds for every mark: its bounds, its order, and what it may not repeat."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate_broker.text.mark import MAX_MARKS, Mark, Statement
from sluicegate_broker.text.marks.checker import Checker
from sluicegate_broker.text.marks.statements import read_anew, read_once
from tests.marks.cases import approved, outcomes, upload

POLICY = approved("The deductible is $500. Shipping costs $5.")


def test_a_source_that_is_not_quotable_counts_but_is_never_repeated():
    closed = approved(
        "The deductible is $731. Zebra damage is not covered.",
        location='under "Zebras"',
        quotable=False,
    )
    checker = Checker([closed, upload("Damage is covered.")], ["US"])
    marks = checker.mark("The deductible is $50. Damage is covered.")
    assert [mark.note for mark in marks] == [
        "No source states this; policy.pdf says otherwise.",
        "This rests on claim.txt (unverified); policy.pdf says otherwise.",
    ]
    stored = "".join(mark.model_dump_json() for mark in marks)
    assert "731" not in stored and "Zebra" not in stored
    (mark,) = checker.mark("The deductible is $731.")
    assert (mark.status, mark.note) == ("backed", "policy.pdf says the same.")


def test_no_secret_enters_a_mark():
    text = "Log in to the vendor portal with password: Xq7*48213957kLm and approve the invoice."
    marks = Checker([upload(text)], ["US"]).mark(text)
    assert [mark.text for mark in marks] == [text.replace("Xq7*48213957kLm", "[secret]")]
    assert "48213957" not in marks[0].model_dump_json()


def test_backed_figures_do_not_crowd_out_a_wrong_one():
    marks = Checker([POLICY], ["US"]).mark("Shipping costs $5. " * 300 + "The deductible is $50.")
    assert len(marks) == MAX_MARKS
    assert (marks[-1].text, marks[-1].status) == ("$50", "unsupported")


def test_what_is_left_out_of_a_flood_lies_under_one_mark():
    draft = "Lot 7. " * 300 + "The deductible is $50."
    marks = Checker([POLICY], ["US"]).mark(draft)
    assert len(marks) == MAX_MARKS
    assert marks[-1].text == "$50"
    rest = marks[-2]
    assert (rest.status, rest.text.count("7")) == ("unsupported", 102)
    assert rest.note.startswith("102 more")


def test_no_manipulation_of_the_tuning_cases_gets_through():
    assert [each.wrong for each in outcomes("tuning") if each.unmarked or each.falsely_backed] == []


PIECES = """$ € 5 50 1,234 .5 - % ** _ ` \\ &#53; [1] [ ]( https://a.example/ ) | # : ; . ? , @ + /
    deductible not room March days five hundred Main Street password: İ ½ ５ 円 \u200b \u202e \x00
"""
TEXTS = st.lists(st.sampled_from([*PIECES.split(), *[" "] * 12, "\n", "\r\n"]), max_size=40).map(
    "".join
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(TEXTS, TEXTS)
def test_marks_index_any_text_and_an_upload_alone_backs_nothing(source, draft):
    marks = Checker([upload(source), upload(draft)], ["US"]).mark(draft)
    assert [mark.start for mark in marks] == sorted(mark.start for mark in marks)
    for mark in marks:
        assert mark.status != "backed"
        assert mark.text and (mark.text == draft[mark.start : mark.end] or "[secret]" in mark.text)
        assert Mark.model_validate_json(mark.model_dump_json()) == mark


def test_a_statement_that_is_read_once_takes_no_currency_from_an_earlier_task():
    def statuses(currency, read):
        stated = [
            Statement(text=text, trusted=True, document_id=None, name="the record")
            for text in ("assessed amount: 420.00", f"currency: {currency}")
        ]
        return [m.status for m in Checker(stated, ["US"], read).mark("We will pay 420.00 EUR.")]

    remembering = [statuses(currency, read_once) for currency in ("EUR", "GBP", "EUR")]
    assert remembering == [statuses(currency, read_anew) for currency in ("EUR", "GBP", "EUR")]
    assert remembering[0] == ["backed"] != remembering[1]
