"""Rows in a request's body."""

import json

import pytest

from tests.connectors.making import connector, request, tool

LINES = """
type = "rows"
sums_to = "amount"
required = false
fields.what = { source = "text", type = "line", required = false }
fields.count = { source = "evidence", type = "integer" }
fields.net = { source = "evidence", type = "money" }
"""
HOSTILE = 'x"}, {"net": "{amount}'
GIVEN = {
    "amount": "12.50",
    "currency": "EUR",
    "lines": ({"what": HOSTILE, "count": "2", "net": "10.00"}, {"count": "1", "net": "2.50"}),
}


def with_rows(body=""):
    keys = LINES.strip().splitlines()
    lines = "\n".join(f"arguments.lines.{each}" for each in keys)
    return tool(f'method = "POST", path = "/pay"{body}', "amount currency", lines)


def test_rows_are_a_list_of_objects_and_a_cell_stays_text():
    assert json.loads(request(connector(), with_rows(), GIVEN).body)["lines"] == [
        {"what": HOSTILE, "count": 2, "net": "10.00"},
        {"count": 1, "net": "2.50"},
    ]


def test_rows_that_are_left_out_drop_their_name():
    given = {"amount": "12.50", "currency": "EUR"}
    assert json.loads(request(connector(), with_rows(), given).body) == given


ITEM = '{ Text = "{lines.what}", Qty = "{lines.count}", Net = { V = "{lines.net:number}" } }'


def test_an_item_that_names_cells_stands_once_for_each_row():
    body = f', body = {{ Sum = "{{amount}} {{currency}}", Items = ["first", {ITEM}] }}'
    assert request(connector(), with_rows(body), GIVEN).body.decode() == (
        f'{{"Sum":"12.50 EUR","Items":["first",{{"Text":{json.dumps(HOSTILE)},"Qty":2,'
        '"Net":{"V":10.00}},{"Qty":1,"Net":{"V":2.50}}]}'
    )


def test_each_field_must_go_somewhere():
    body = ', body = { Sum = "{amount} {currency}", Items = ["{lines.net}", "{lines.what}"] }'
    with pytest.raises(ValueError, match=r"lines\.count goes nowhere"):
        request(connector(), with_rows(body), GIVEN)
