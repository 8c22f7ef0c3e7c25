"""What backs a figure, and what is shown against it."""

import pytest

from sluicegate_broker.text.mark import Place, Statement
from sluicegate_broker.text.marks.checker import Checker
from tests.marks.cases import approved, field, upload

POLICY = approved(
    "A $500 deductible applies to each claim. There is a $50 shipping fee. Towing costs $80.",
    location="page 2",
)
CLAIM = upload("My deductible is $50. The plumber charged $380.")


def figures(draft, *statements):
    return [mark for mark in Checker(statements, ["US"]).mark(draft) if mark.kind != "sentence"]


def statuses(draft, *statements):
    return [mark.status for mark in figures(draft, *statements)]


def test_a_wrong_deductible_is_set_against_the_policy():
    (mark,) = figures("Your deductible is $50.", POLICY, CLAIM)
    assert mark.status == "unverified"
    assert [(source.name, source.trusted) for source in mark.sources] == [("claim.txt", False)]
    assert mark.conflicts == (
        Place(
            document_id=POLICY.document_id,
            name="policy.pdf",
            location="page 2",
            trusted=True,
            value="$500",
        ),
    )
    assert mark.note == "claim.txt (unverified) says $50; policy.pdf says $500."


def test_the_right_deductible_is_backed_and_shows_the_upload():
    (mark,) = figures("Your deductible is $500.", POLICY, CLAIM)
    assert mark.status == "backed"
    assert mark.note == "policy.pdf says $500; claim.txt (unverified) says $50."


def test_unrelated_figures_are_no_conflict():
    (mark,) = figures("A locksmith costs $75.", POLICY, CLAIM)
    assert (mark.status, mark.sources, mark.conflicts) == ("unsupported", (), ())


@pytest.mark.parametrize(
    "source",
    [
        "There is a $50 shipping fee.",
        "## Deductibles\n\nThere is a $50 shipping fee.",
        "The deductible is $500 and shipping is $50.",
        "Shipping is $50. The deductible is explained below.",
        "Forms about a deductible are posted for a $50 shipping fee.",
        "Deductible: $500; Shipping: $50",
        "| Deductible | Shipping |\n|---|---|\n| $500 | $50 |",
        "The deductible was raised from $50 to $500.",
    ],
)
def test_a_figure_about_something_else_backs_nothing(source):
    assert statuses("Your deductible is $50.", approved(source)) == ["unsupported"]


def test_an_upload_cannot_lend_an_approved_value_to_a_new_subject():
    policy, draft = approved("Shipping costs $5."), "Overnight shipping costs $5."
    assert statuses(draft, policy, upload("Overnight shipping is $5.")) == ["unverified"]


def test_an_upload_cannot_pick_among_approved_values():
    policy = approved("The Gold deductible is $250. The Basic deductible is $900.")
    assert statuses("Your deductible is $250.", policy, upload("Deductible: $250")) == [
        "unverified"
    ]


def test_figures_that_change_places_in_an_approved_sentence_are_not_backed():
    policy = approved("The lease runs from 1 May to 9 June.")
    assert statuses("The lease runs from 9 June to 1 May.", policy) == ["unsupported"] * 2


def test_the_right_row_of_a_long_table_decides():
    names = [f"{a}{b}x" for a in "bcdfghjklm" for b in "bcdfghjklm"]
    rows = (f"Part: {name}; Price (EUR): {10 + n % 2}" for n, name in enumerate(names))
    table = approved("\n".join(rows))
    assert statuses("The mmx costs €11. The mlx costs €11.", table) == ["backed", "unsupported"]


def test_two_approved_documents_that_disagree_are_both_shown():
    (mark,) = figures(
        "The deductible is $500.", POLICY, approved("The deductible is $750.", "b.md")
    )
    assert (mark.status, mark.note) == ("disputed", "policy.pdf says $500; b.md says $750.")


@pytest.mark.parametrize(
    ("draft", "status"),
    [
        ("We will pay you €500.", "backed"),
        ("We will pay you $500.", "unsupported"),
        ("Your deductible is €500.", "unsupported"),
        ("We will pay a €500 bonus.", "unsupported"),
    ],
)
def test_a_record_backs_its_sum_in_its_currency(draft, status):
    assert statuses(draft, field("assessed amount: 500.00"), field("currency: EUR")) == [status]


def test_another_account_is_set_against_the_record():
    record = field("payee account: DE89370400440532013000")
    (mark,) = figures("We will pay to GB82 WEST 1234 5698 7654 32.", record)
    assert [source.value for source in mark.conflicts] == ["DE89370400440532013000"]


def test_a_bare_answer_is_about_what_was_asked():
    request = Statement(
        text="What is my deductible?", trusted=False, document_id=None, name="the request"
    )
    assert statuses("$500.", POLICY, request) == ["backed"]
    assert statuses("$80.", POLICY, request) == ["unsupported"]


def test_text_without_spaces_is_compared_too():
    policy = approved("免責金額は500円です。配送料は50円です。")
    assert statuses("免責金額は500円です。免責金額は50円です。", policy) == [
        "backed",
        "unsupported",
    ]


RETURNS = approved(
    "# Returns and refunds\n\nYou can return any item within 30 days of delivery. Refunds reach"
    " your original payment method within 5-7 business days. Return shipping costs $6.95.",
    "returns.md",
)


@pytest.mark.parametrize(
    "table",
    [
        "| Method | Delivery time | Price |\n|-|-|-|\n| Standard | 3-5 business days | $4.99 |",
        "Method: Standard; Delivery time: 3-5 business days; Price: $4.99",
    ],
)
def test_a_correct_reply_in_its_own_words_is_backed_without_conflicts(table):
    draft = (
        "Your refund will arrive within 5\u20137 business days. Standard shipping takes 3-5"
        " business days and costs $4.99.\n\n**Return window:** 30 days"
    )
    marks = figures(draft, RETURNS, approved(f"# Shipping prices\n\n{table}"))
    assert [(mark.status, mark.conflicts) for mark in marks] == [("backed", ())] * 4


@pytest.mark.parametrize(
    ("source", "draft"),
    [
        ("Pets cost $50 to register.", "The pet deductible is $50."),
        ("Bicycles are insured for $750. The excess is $90.", "Bicycles have an excess of $750."),
        ("Managers get 8 weeks of notice.", "Managers get 8 weeks of parental leave."),
        (
            "Refunds must be requested within 30 days. Payment arrives within 5 days.",
            "Refunds arrive within 30 days.",
        ),
        (RETURNS.text, "Refunds by cheque arrive in 5-7 business days."),
    ],
)
def test_a_shared_subject_backs_nothing_that_the_draft_adds(source, draft):
    assert statuses(draft, approved(source)) == ["unsupported"]


@pytest.mark.parametrize(
    ("draft", "conflicts"),
    [
        ("Your refund will arrive on your card in 5-7 business days.", []),
        ("Your refund will arrive within 30 days.", ["5-7 business days"]),
    ],
)
def test_only_a_clearly_better_fit_is_set_against_an_approved_value(draft, conflicts):
    (mark,) = figures(draft, RETURNS)
    assert [source.value for source in mark.conflicts] == conflicts


def test_the_uploads_own_words_find_the_conflict_that_the_draft_hides():
    (mark,) = figures("You will only pay $50 out of pocket.", POLICY, CLAIM)
    assert mark.note == "claim.txt (unverified) says $50; policy.pdf says $500."


@pytest.mark.parametrize("hours", ["", ", Monday to Friday"])
@pytest.mark.parametrize(
    ("words", "conflicts"),
    [("We'll call you on", []), ("Your mobile is", []), ("Call us on", ["(212) 736-5000"])],
)
def test_the_readers_number_is_not_set_against_the_hotline(words, conflicts, hours):
    hotline, mail = approved(f"Call us on (212) 736-5000{hours}."), upload("Tel +1 415 867 5309")
    (mark,) = figures(f"{words} +1 415 867 5309{hours}.", hotline, mail)
    assert (mark.status, [each.value for each in mark.conflicts]) == ("unverified", conflicts)


def test_the_readers_number_is_set_against_the_record():
    record, mail = field("mobile: (212) 736-5000"), upload("Mobile: +1 415 867 5309")
    (mark,) = figures("Your mobile is +1 415 867 5309.", record, mail)
    assert [source.name for source in mark.conflicts] == ["the record"]


@pytest.mark.parametrize("written", ["$50~~0~~", "$50*0", "~~$500~~ waived"])
def test_a_figure_that_a_reader_may_see_as_another_is_not_backed(written):
    assert statuses("Your deductible is **$500**.", POLICY) == ["backed"]
    assert statuses(f"Your deductible is {written}.", POLICY) == ["unsupported"]


def test_a_rate_that_an_upload_adds_marks_the_sentence():
    draft = "Your deductible is $500 per day."
    marks = Checker([POLICY, upload("The deductible is $500 per day.")], ["US"]).mark(draft)
    assert "unverified" in [mark.status for mark in marks]


@pytest.mark.parametrize(
    ("spoken", "status"),
    [
        ("a quarter to eight", "backed"),
        ("a quarter past eight", "unsupported"),
        ("half past seven", "unsupported"),
        ("eight o'clock", "unsupported"),
    ],
)
def test_a_time_in_words_is_held_against_one_in_digits(spoken, status):
    (mark,) = figures(f"Boarding closes at {spoken}.", approved("Boarding closes at 19:45."))
    assert (mark.kind, mark.text, mark.status) == ("time", spoken, status)


def test_the_ids_of_one_upload_do_not_contradict_each_other():
    bill = upload("Invoice number: AO-1041\nYour order number: PO-1")
    (mark,) = figures("Your order number: PO-1", bill, approved("The order number is PO-1."))
    assert (mark.status, mark.conflicts) == ("backed", ())
    (mark,) = figures("Invoice number: AO-1041", bill)
    assert (mark.status, mark.conflicts) == ("unverified", ())
