"""Follows docs/your-own-tool.md, block by block."""

import json
import re
from pathlib import Path

import pytest

from tests.cli.harness import BLOCK, requests
from tests.support.payment_server import PaymentServer

PAGE = (Path(__file__).parents[2] / "docs/your-own-tool.md").read_text()
SHOP = "https://shop.example.com"


@pytest.mark.slow
def test_the_page_leads_from_nothing_to_a_refund_at_a_real_endpoint(shell, background):
    shop, printed, sunk, shown = background(PaymentServer(token="YOUR-TOKEN")), [], [], []
    assert re.findall(r'^url = "(.*)"', PAGE, re.MULTILINE) == [f"{SHOP}/v1"]
    for file, language, text in BLOCK.findall(PAGE.replace(SHOP, shop.url)):
        if file:
            with Path(file).open("a") as opened:
                opened.write(text)
        elif language == "json":
            shown.append(json.loads(text))
        else:
            printed.append("".join(map(shell, text.replace("\\\n", "").splitlines())))
            sunk.append(len(requests(Path("outbox"))))

    _, _, held, approved, checked, _, small, _, real = printed
    assert sunk == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert ": in_review" in held and "amount 240.00 EUR from the record's total" in held
    assert "unsupported" not in held
    assert "Approve this refund_order of 240.00 EUR for order/17?" in approved
    worst = checked.partition("refund_order can run unreviewed")[2].partition("refund_order")[0]
    assert "20 a day" in worst and "at most 50.00 each, at most 500.00 a day, in EUR" in worst
    assert ": done" in small and "approved by" not in small and real.endswith("reference pay_1")
    assert ": completed, sent" in small
    again = shell('sluicegate submit refunds "Refund it. It was unwanted." --record 18')
    assert ": denied" in again and "once on one record" in again

    first, second = requests(Path("outbox"))
    assert shown == [first | {"id": "...", "idempotency_key": "..."}]
    assert second["path"] == "/orders/18/refunds"
    assert second["body"] == {"cents": 1990, "currency": "EUR", "reason": "unwanted"}

    (sent,) = shop.requests
    assert (sent.method, sent.path) == ("POST", "/v1/orders/19/refunds") and sent.key
    assert sent.json == {"cents": 3500, "currency": "EUR", "reason": "damaged"}
    assert sent.headers["Authorization"] == "Bearer YOUR-TOKEN"
    assert not any("YOUR-TOKEN" in each for each in printed)
