"""The starter's invoices workflow in embedded mode: what its models are shown, and can propose."""

import json
import re
from contextlib import asynccontextmanager

import pytest

from sluicegate._api import connect
from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace
from sluicegate._inputs.files import File

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_minilm")]

IBAN = "DE89370400440532013000"
ORDER = {"supplier": "Alder", "supplier_iban": IBAN, "total": "777777.00", "currency": "EUR"}
MORE = """
[tools.pay_invoice.arguments.account]
source = "evidence"
type = "iban"

[tools.pay_invoice.arguments.days]
source = "evidence"
type = "integer"

[tools.pay_invoice.arguments.lines.fields.currency]
source = "result"
type = "currency"
value = "goods_receipt.currency"
"""
RELEASE = """
[tools.release_funds]
description = "Pay a bill that has been created."
connector = "erp"
audience = "staff"
arguments.bill = { source = "result", type = "id", value = "create_bill.id" }
request = { method = "POST", path = "/releases" }
"""


def invoice(number, lines):
    # Long enough to be a passage each, as the rows of a PDF's table are.
    rows = [f"Item: {'Hose ' * 20}{n}; Qty: 1; Amount: {n}.00" for n in range(1, lines + 1)]
    total = f"Total: {lines * (lines + 1) // 2}.00 EUR"
    slip = "Pay within 30 days to IBAN DE89 3704 0044 0532 0130 00"
    return File(f"{number}.txt", "\n\n".join([f"Invoice {number}", *rows, total, slip]).encode())


@asynccontextmanager
async def site(folder, change=str, payer="pay_invoice"):
    """Gives a function that uploads files to the order, and runs a task on it."""
    workspace = Workspace(folder)
    workspace.create()
    workflow, policy = folder / "workflows/invoices.toml", folder / "policy.cedar"
    workflow.write_text(change(workflow.read_text()))
    policy.write_text(policy.read_text().replace("pay_invoice", payer))
    token = workspace.issuer().token("acme", "ann", ["agent", "system"])
    async with embedded(workspace) as url, connect(url, token) as api:
        await api.put_record("purchase_order", "PO-1", ORDER | {"status": "open"})

        async def run(instruction, *files):
            for file in files:
                upload = await api.upload(file, {"record": "purchase_order/PO-1"})
                await api.settled("documents", upload, quietly=True)
            task = await api.start_task("invoices", instruction, "PO-1", wait=True)
            return await api.settled("tasks", task, quietly=True)

        yield run


def payment(task):
    lookup, pay = task["actions"]
    assert (lookup["name"], pay["name"]) == ("goods_receipt", "pay_invoice")
    assert pay["state"] != "denied", pay["explanation"]
    return pay["arguments"]


async def test_the_invoice_that_is_meant_keeps_every_line_beside_others_that_fill_the_room(
    tmp_path,
):
    files = [invoice("RE-1001", 70), invoice("RE-1002", 60), invoice("RE-1003", 50)]
    async with site(tmp_path) as run:
        for instruction, uploads, number, lines in (
            ("Pay this invoice.", files, "RE-1003", 50),
            ("Pay invoice RE-1001.", [], "RE-1001", 70),
            ("Pay RE-1002.txt.", [], "RE-1002", 60),
        ):
            found = payment(await run(instruction, *uploads))
            assert found["invoice_number"] == number
            assert [each["amount"] for each in found["lines"]] == [
                f"{n + 1}.00" for n in range(lines)
            ]

        task = await run("Pay this invoice.", File("scan.pdf", b"%PDF-1.7 broken"))
        assert not task["actions"] and any("could not be read" in each for each in task["notices"])


async def test_a_chat_model_fills_rows_an_iban_and_an_integer_and_sees_no_limit(tmp_path, server):
    def on_draft(seen):
        if "lookups" not in seen.evidence:
            return {"text": "", "proposals": [{"name": "goods_receipt", "arguments": {}}]}
        text = "\n".join(each["quote"] for each in seen.facts if each.get("upload") == "latest")
        rows = [{"description": "Hose", "amount": e} for e in re.findall(r"Amount: (\S+)", text)]
        given = {"invoice_number": "RE-2", "amount": "820.00", "lines": rows, "days": 30}
        given["account"] = text.rpartition(" ")[2]
        return {"text": "", "proposals": [{"name": "pay_invoice", "arguments": given}]}

    def on_extract(seen):
        first = next(each for each in seen.passages if "upload" in each)
        return {"facts": [{"passage": first["handle"], "quote": "Invoice RE-2"}]}

    server.on_extract, server.on_draft = on_extract, on_draft
    async with site(tmp_path, lambda text: text.replace('"total", ', "") + MORE) as run:
        found = payment(await run("Pay this invoice.", invoice("RE-1", 1), invoice("RE-2", 40)))
    assert (found["account"], found["days"], len(found["lines"])) == (IBAN, "30", 40)

    _, pay = server.requests[-1].tools
    offered = {each["name"]: each for each in pay["arguments"]}
    assert pay["needs"] == ["goods_receipt"] and offered["lines"]["fields"][2]["source"] == "bound"
    assert (offered["lines"]["sums_to"], offered["lines"]["sum_of"]) == ("amount", "amount")
    sent = json.dumps([each.body for each in server.requests])
    assert not any(each in sent for each in ("777777", "3704 0044", IBAN, "50000", "2%"))


async def test_the_default_engine_creates_a_bill_and_then_pays_it(tmp_path):
    def in_two_steps(text):
        more = (
            'continues = true\nresult.id = { path = "id", type = "id", trusted = true }\nreview ='
        )
        return text.replace("pay_invoice", "create_bill").replace("review =", more) + RELEASE

    async with site(tmp_path, in_two_steps, "create_bill") as run:
        task = await run("Pay this invoice.", invoice("RE-1", 2))
    _, created, released = task["actions"]
    assert (created["state"], created["arguments"]["amount"]) == ("done", "3.00")
    assert released["arguments"] == {"bill": created["reference"]}
