"""Private values are found in the passages that the parser really makes of a file."""

import pytest
from openpyxl import Workbook

from sluicegate_broker.text.recognize import find_private
from sluicegate_parser.passages import MAX_CHARS
from tests.pdf.building import build, text
from tests.readers.files import read, saved, shown
from tests.recognize.labelled import REGIONS, SECRETS

PASSWORD = SECRETS["pw_plain"]


def found(text):
    return [text[each.start : each.end] for each in find_private(text, REGIONS)]


def found_in(name, content):
    return [value for text in shown(read(name, content)) for value in found(text)]


@pytest.mark.parametrize("name", ["a.txt", "a.html"])
@pytest.mark.parametrize(
    ("filler", "label", "value"),
    [
        ("word ", "", "4111 1111 1111 1111"),
        ("word ", "", "GB82 WEST 1234 5698 7654 32"),
        ("word ", "", "MT84 MALT 0110 0001 2345 MTLC AST0 01S"),
        ("word ", "", "+1 (415) 555 2671"),
        ("word ", "my account number is ", "55779911"),
        ("word ", "my password is ", PASSWORD),
        ("Go on. ", "Use account no. ", "55779911"),
        ("Go on. ", "Tel. ", "4155552671"),
        ("some words\n", "", "4111 1111\n1111 1111"),
        ("some words\n", "Password:\n", PASSWORD),
        ("文", "", "dana.lee@example.com"),
        ("文", "", "4111111111111111"),
    ],
)
def test_no_cut_goes_through_a_value_or_parts_it_from_its_label(name, filler, label, value):
    for lead in range(MAX_CHARS - 70, MAX_CHARS + 5):
        count, rest = divmod(lead, len(filler))
        text = f"{'a' * rest}{filler * count}{label}{value}{filler[-1]}{filler * 30}"
        content = f"<meta charset=utf-8><pre>{text}</pre>" if name == "a.html" else text
        assert found_in(name, content) == [value], lead


def test_a_list_of_numbers_is_cut_between_its_lines():
    cards = ["4111 1111 1111 1111", "5555 5555 5555 4444"] * 100
    assert found_in("a.txt", "\n".join(cards)) == cards


def _markdown(rows):
    return "\n".join(f"| {' | '.join(r)} |" for r in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def _html(rows):
    tags = ["<th>", *["<td>"] * len(rows)]
    return "<table>" + "".join(f"<tr>{t}{t.join(r)}" for t, r in zip(tags, rows, strict=False))


def _plain_html(rows):
    return _html(rows).replace("<th>", "<td>")


def _pdf(rows):
    cells = ((n, at, cell) for n, row in enumerate(rows) for at, cell in enumerate(row))
    page = "".join(text(cell, 40 + 150 * at, 1900 - 15 * n, size=9) for n, at, cell in cells)
    return build(page, box="0 0 612 2000")


def _excel(rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book)


def _joined(separator):
    return lambda rows: "\n".join(map(separator.join, rows))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        *[("a.md", _markdown), ("a.html", _html), ("a.xlsx", _excel), ("a.csv", _joined(","))],
        *[("a.txt", write) for write in (_markdown, *map(_joined, ("\t", ",", ";", "   ")))],
        *[("a.html", _plain_html), ("a.pdf", _pdf)],
    ],
)
@pytest.mark.parametrize(
    "header",
    [
        ("Name", "Account number", "Password"),
        ("Name", "BankAccountNo", "Password (temporary)"),
        ("Account number", "Note"),
        ("Name", "Account number"),
        ("Name", "Password"),
    ],
)
def test_each_value_of_a_private_column_is_found(name, write, header):
    def cell(column, n):
        if "ccount" in column:
            return str(55779000 + n)
        return f"{PASSWORD}x{n}" if "Password" in column else "Paid. Thanks"

    rows = [[cell(column, n) for column in header] for n in range(120)]
    private = [each for row in rows for each in row if each != "Paid. Thanks"]
    assert found_in(name, write([header, *rows])) == private


@pytest.mark.parametrize(
    ("name", "write"),
    [
        *[("a.md", _markdown), ("a.html", _html), ("a.xlsx", _excel), ("a.csv", _joined(","))],
        *[("a.txt", _markdown), ("a.txt", _joined(""))],
    ],
)
@pytest.mark.parametrize(("header", "start"), [("Account no.", "55779"), ("Password", PASSWORD)])
def test_so_is_each_value_of_a_table_of_one_column(name, write, header, start):
    values = [f"{start}{n:03}" for n in range(300)]
    assert found_in(name, write([[header], *([each] for each in values)])) == values


@pytest.mark.parametrize(("name", "form"), [("a.txt", "{}\n\n"), ("a.html", "<p>{}</p>")])
def test_a_label_stays_with_the_value_in_the_paragraph_below(name, form):
    paragraphs = ["Name", "Ann", "Account number", "55779911", "Password", PASSWORD]
    assert found_in(name, "".join(map(form.format, paragraphs))) == ["55779911", PASSWORD]


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    ("element", "value"),
    [
        ("<password>{}</password>", PASSWORD),
        ("<user>ann</user><dbPassword>{}</dbPassword>", SECRETS["word"]),
        ('```\n<wsse:Password Type="text">{}</wsse:Password>\n```', SECRETS["pw_signs"]),
        ("```\n<password>\n  <![CDATA[{}]]>\n</password>\n```", SECRETS["phrase"]),
        ("<accountNumber>{}</accountNumber>", "55779911"),
    ],
)
def test_an_elements_name_is_a_label(name, element, value):
    assert found_in(name, element.format(value)) == [value]


@pytest.mark.parametrize(
    "text",
    [
        "Type login <user> <password> and press Enter.",
        "<password>${DB_PASSWORD}</password> <password>required</password>",
        "| Order | Customer account no. |\n| 55779911 | 55779912 |",
        "| Password | required |\n| Nickname | optional |",
        "| Plan | Price | Password |\n|-|-|-|\n| Basic | 1200 | optional |",
        "Password\nOpen Settings\nWindows11",
        "Hello, my password\nthanks, Annabel",
        "customer_account_number: 55779911; CustomerAccountNo: 55779912",
    ],
)
def test_what_only_stands_near_a_label_is_left_alone(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("label", "value"),
    [("Account no.", "55779911"), ("Password", "correcthorse"), ("Phone", "2025550134")],
)
def test_so_is_a_value_in_a_row_whose_labels_the_parser_cannot_tell(label, value):
    assert found(f"City; Oslo; {label}; {value}") == [value]


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("Name; Phone\nAnn Lee; 2025550143\nBo; 2025550187", ["2025550143", "2025550187"]),
        ("Mobile; Order\nhome 2025550143; 2025550187", ["2025550143"]),
        ("Card no.; Name; Town\n4000123412341235; Ann Lee; Ayr", ["4000123412341235"]),
        ("Name; Line 2; Password; Team\nAnn; Ayr; marmalade; Sales", ["marmalade"]),
        ("Fee: net; PIN; Year 2026\n12; 7301; 4000", ["7301"]),
        ("Name; Town; Phone; Team\nBo; ; 2025550143; Sales", ["2025550143"]),
        ("Name; Town; Password\n; Ayr; status", ["status"]),
        ("Password; Name\nmarmalade; Ann Lee\nporridge; Bo", ["marmalade", "porridge"]),
        ("Password; marma1ade\nBranch; Ayr", ["marma1ade"]),
        ("Name; Fax\nBo; 2025550143\n\nName; PIN\nBo; 7301", ["2025550143", "7301"]),
        ("Name; Order\nAnn Lee; 2025550143", []),
    ],
)
def test_a_table_that_is_given_as_it_stands(table, values):
    assert found(table) == values
