"""An invoice's rows and limits in the terminal and the Python client, with the default engine."""

import json
import os
from decimal import Decimal

import pytest

from sluicegate import Client
from sluicegate._embedded.services import embedded
from tests.support.long_invoice import IBAN, ORDER, ROWS, invoice

pytestmark = pytest.mark.slow


def test_rows_are_shown_edited_and_paid(cli, workspace, background, sign_in, tmp_path):
    url = background(embedded(workspace))
    sign_in(workspace, url)
    (tmp_path / "o.csv").write_text(f"id,{','.join(ORDER)}\nPO-1,{','.join(ORDER.values())}\n")
    (tmp_path / "bill.txt").write_text(invoice())
    assert cli("import", "purchase_order", tmp_path / "o.csv").code == 0
    assert cli("upload", tmp_path / "bill.txt", "--record", "purchase_order/PO-1").code == 0
    task = cli("submit", "invoices", "Pay the invoice.", "--record", "PO-1", "--json").json
    receipt, id_ = (each["id"] for each in task["actions"])

    assert "invoice_number=INV-2041 lines=(40 rows) amount 880.00 EUR" in cli("list").prose
    assert "received: 833.00" in cli("show", receipt).prose
    shown = cli("show", id_).prose
    for part in (
        "payee DE89 3704 0044 0532 0130 00",
        "40 Staples J 41.50 = 880.00",
        "amount, in each row: given by the model, and stated in bill.txt",
        "paid 0.00 EUR so far, and 880.00 with this",
        "goods_receipt.received: 833.00 EUR, or 849.66 with 2%: over",
        "to lift it over_limit:",
    ):
        assert part in shown

    for wrong, why in [
        ("lines.41=", "Rows count from 1 to 40"),
        ("lines+=Carriage", "lines is rows"),
        ("amount.1.x=2", "amount is not rows"),
        ("lines.40=", "add up to 838.50"),
        ("lines.1.price=2", "no field 'price'"),
    ]:
        refused = cli("edit", id_, wrong)
        assert refused.code and why in " ".join(refused.err.split())
    (tmp_path / "rows.json").write_text(json.dumps(ROWS[:3]))
    whole = ("--file", f"lines={tmp_path / 'rows.json'}", "amount=10.50")
    id_ = cli("edit", id_, *whole, "--json").json["id"]
    added = ("lines.4.description=Carriage", "lines.4.amount=7.00")
    cells = ("lines.1=", "lines.2.amount=3.00", *added, "amount=14.50")
    id_ = cli("edit", id_, *cells, "--json").json["id"]

    with Client(url, os.environ["SLUICEGATE_TOKEN"]) as client:
        action = client.get_action(id_)
        assert action.totals == {"lines": {"amount": Decimal("14.50")}}
        assert [(each.most, each.over) for each in action.limits] == [
            (Decimal("1020.00"), False),
            (Decimal("849.66"), False),
        ]
        stated = [bool(row["amount"].documents) for row in action.provenance["lines"].rows]
        assert stated == [False, True, False]
        rows = [*action.arguments["lines"][:2], {"description": "Post", "amount": "7.00"}]
        id_ = client.edit(id_, action.digest, {"lines": rows}).id
    sign_in(workspace, url, "rita", ["reviewer"])
    assert cli("approve", id_, stdin="y\n").code == 0
    (sent,) = (json.loads(each.read_text())["body"] for each in workspace.outbox.glob("*.json"))
    assert (sent["payee"], sent["amount"]) == (IBAN, "14.50")
    assert sent["lines"] == [ROWS[1] | {"amount": "3.00"}, ROWS[2], rows[2]]
