"""A held invoice in real Chromium, with the default engine, judged at the endpoint."""

import json

import pytest
from playwright.async_api import expect

from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace
from sluicegate_broker.core.access import Session
from tests.console.test_browser import follow, press
from tests.support.api import Api
from tests.support.browser import inspect, watched_page
from tests.support.claims import reaches
from tests.support.long_invoice import IBAN, ORDER, ROWS, invoice, total

pytestmark = [pytest.mark.servers, pytest.mark.asyncio(loop_scope="module")]


async def test_an_invoice_over_its_limit_has_its_rows_edited_and_is_paid(tmp_path, browser):
    workspace = Workspace(tmp_path)
    workspace.create()
    async with embedded(workspace) as url, watched_page(browser, url) as page:
        ann = Api(url, workspace.issuer().token("acme", "ann", ["agent", "system"]))
        await ann.ok("PUT", "/v1/records/purchase_order/PO-1", json=ORDER)
        text = invoice().replace("Toner A", "<b>Toner</b> A")
        await ann.upload(text, "bill.txt", record="purchase_order/PO-1")
        task = await ann.start("PO-1", workflow="invoices", instruction="Pay the invoice.")
        held = (await ann.task(task["id"]))["actions"][-1]
        assert (held["reasons"], held["arguments"]["lines"]) == (["over_limit"], ROWS)

        rita = Session(account="acme", user="rita", roles=["reviewer"])
        await page.goto(workspace.issuer().link(url, rita))
        await press(page, "Sign in")
        await expect(page.get_by_role("row", name="INV-2041")).to_contain_text("880.00 EUR")
        await follow(page, "Pay invoice INV-2041")
        await expect(page.locator("[data-warning=over_limit]")).to_contain_text("880.00 EUR")
        await expect(page.locator("[data-limit='record.total']")).to_contain_text("Within")
        await expect(page.locator("[data-limit^=goods_receipt]")).to_contain_text("Over")
        await expect(page.locator("[data-argument=payee] .iban > span")).to_have_count(6)
        await expect(page.locator("[data-remedies] ul")).to_be_hidden()
        table = page.locator("[data-argument=lines] table")
        await expect(table.locator("tfoot")).to_contain_text("880.00")
        await inspect(page, "invoice")

        quote = table.locator("blockquote").nth(1)
        await expect(quote).to_be_hidden()
        await page.get_by_label("Show each cell's source").press("Space")
        await expect(quote).to_be_visible()
        await expect(quote).to_have_text("<b>Toner</b> A   3.50 EUR")
        for key in ("Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        await page.wait_for_url("**/console/documents/*")
        await page.go_back()

        await follow(page, "Edit")
        await page.get_by_label("Remove row 40").check()
        await page.get_by_label("Amount, row 39").fill("20.50")
        await expect(page.get_by_label("Description, row 42")).to_be_hidden()
        await page.get_by_label("Description, row 41").fill("Carriage")
        await page.get_by_label("Amount, row 41").fill("7.25")
        await expect(page.get_by_label("Description, row 42")).to_be_visible()
        await expect(page.locator("output")).to_have_text("They come to 825.75.")
        await press(page, "Save for review")
        await expect(page.locator("[data-code=rows_do_not_add_up]")).to_contain_text("825.75")
        await expect(page.get_by_label("Remove row 40")).to_be_checked()
        await inspect(page, "invoice-edit")
        await page.get_by_label("Amount", exact=True).fill("825.75")
        await press(page, "Save for review")

        await expect(page.locator("h1")).to_contain_text("825.75 EUR")
        await expect(page.locator(".cautions .bad")).to_have_count(0)
        # No document states what the editor made up, and that shows without a click.
        await expect(table.locator(".origin:visible")).to_have_count(1)
        await expect(table.locator(".origin:visible")).to_contain_text("in no quoted document")
        assert list(workspace.outbox.glob("*.json")) == []
        edited = {"id": (await ann.action(held["id"], wait=0))["replaced_by"]}
        await expect(page.locator("[data-bar]")).to_contain_text("does not let you approve")
        await page.goto(workspace.issuer().link(url, rita.model_copy(update={"user": "ravi"})))
        await press(page, "Sign in")
        await follow(page, "Pay invoice INV-2041")
        await press(page, "Approve and pay 825.75 EUR")
        await reaches(ann, edited, "done")

    (sent,) = (json.loads(each.read_text()) for each in workspace.outbox.glob("*.json"))
    added = {"description": "Carriage", "amount": "7.25"}
    rows = [*ROWS[:38], ROWS[38] | {"amount": "20.50"}, added]
    assert sent["path"] == "/payments"
    assert sent["body"] == {
        "payee": IBAN,
        "order": "PO-1",
        "currency": "EUR",
        "invoice_number": "INV-2041",
        "amount": total(rows),
        "lines": rows,
    }
