"""A mistake in the keys for results, rows, limits and lookups is refused with its cause."""

import pytest

from tests.config.test_load import SINK, edit, folder, load, refusal  # noqa: F401

LIMITS = 'at_most = ["record.total", "goods_receipt.received"]'
NUMBER = 'invoice_number = { source = "evidence", type = "id", unreviewed = true }'
ORDER = 'arguments.order = { source = "bound", value = "record._id" }'
BY_NUMBER = f'{ORDER}\narguments.number = {{ source = "evidence", type = "id" }}'
CELL = 'fields.amount = { source = "evidence", type = "money", unreviewed = true }'
RECEIPT_CURRENCY = 'result.currency = { path = "currency", type = "currency", trusted = true }'
PATH = 'path = "/payments"'


def result(value, type_="id"):
    return f'invoice_number = {{ source = "result", type = "{type_}", value = "{value}" }}'


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (LIMITS, 'at_most = "record.totl"', "amount: record has no field totl"),
        (LIMITS, 'at_most = "record.supplier"', "record.supplier is of type line, and not money"),
        (LIMITS, 'at_most = "total"', "must be TOOL.NAME"),
        (LIMITS, 'at_most = "receipt.received"', "names no other tool"),
        (LIMITS, 'at_most = "goods_receipt.got"', "goods_receipt declares no `result` named got"),
        (f"{LIMITS}, ", "", "`tolerance` goes with `at_most`"),
        ('"2%" }', '"0.02" }', 'must be a percentage, such as "2%"'),
        (RECEIPT_CURRENCY, "", "goods_receipt needs exactly one `result` of type currency"),
        (NUMBER, NUMBER.replace(" }", ', at_most = "record.total" }'), "one required money"),
        (NUMBER, result("goods_receipt.received"), "is of type money, and not id"),
        (NUMBER, result("pay_invoice.id"), "names no other tool"),
        ('argument = "invoice_number"', 'argument = "number"', "number, which is not an argument"),
        ('argument = "invoice_number"', 'argument = "lines"', "must be one required value"),
        ('argument = "invoice_number", ', "", '`per = "value"` and `argument` go together'),
        ('sums_to = "amount"', "", "rows with money need `sums_to`"),
        ('sums_to = "amount"', 'sums_to = "invoice_number"', "rows with money need `sums_to`"),
        (CELL, f"{CELL}\n{CELL.replace('.amount', '.price')}", "`sum_of` must name"),
        (NUMBER, NUMBER.replace('"id"', '"iban"'), "an account number cannot be `unreviewed`"),
        (CELL, f"{CELL}\n{CELL.replace('money', 'iban').replace('amount', 'to')}", "lines.to: an"),
        (CELL, CELL.replace(" }", ", required = false }"), "the required money field"),
        ('"text", type = "line",', '"text",', "a cell is one line"),
        (ORDER, BY_NUMBER, "only with `may_receive`"),
        (ORDER, f'{BY_NUMBER}\nmay_receive = ["record"]', "and `confined_by`"),
        (ORDER, f'{BY_NUMBER}\nconfined_by = "number"', "an argument that is bound to the record"),
        (ORDER, f"{ORDER}\ncontinues = true", "leave out `continues`"),
        ('review = "by_policy"', 'confined_by = "order"', "`confined_by` is for a lookup"),
        ('destinations = ["payee"]', 'destinations = ["invoice_number"]', "bound or results"),
        ('type = "iban", value', "value", 'It is of `type = "iban"`'),
        (PATH, f'{PATH}\nencoding = "form"', "rows go only into a JSON body"),
        (PATH, 'path = "/payments/{lines.amount}"', "rows go only into a JSON body"),
        (PATH, f'{PATH}\nbody = {{ a = "{{lines.amount}}" }}', "belong in a list"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(folder, old, new, cause):  # noqa: F811
    edit(folder / "workflows/invoices.toml", old, new)
    said = refusal(folder)
    assert "invoices.toml:" in said
    assert cause in said


def test_one_limit_needs_no_list(folder):  # noqa: F811
    edit(folder / "workflows/invoices.toml", LIMITS, 'at_most = "record.total"')
    assert load(folder, SINK).tool("acme", "invoices", "pay_invoice").at_most == ("record.total",)
