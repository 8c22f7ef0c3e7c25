"""Follows docs/your-own-tool.md, block by block."""

import json
import re
import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest

from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace
from tests.cli.harness import in_background, requests
from tests.support.payment_server import PaymentServer

PAGE = (Path(__file__).parents[2] / "docs/your-own-tool.md").read_text()
BLOCK = re.compile(r"^(?:`(\S+)`\n\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHOP = "https://shop.example.com"


@pytest.fixture
def shell(cli, monkeypatch, tmp_path):
    """Runs a line in this process, since a dozen new ones would take half a minute."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        match shlex.split(line):
            case ["cd", folder]:
                monkeypatch.chdir(folder)
            case ["cat", pattern]:
                return "".join(path.read_text() for path in Path().glob(pattern))
            case ["export", assignment]:
                name, command = re.fullmatch(r"(\w+)=\$\((.*)\)", assignment).groups()
                monkeypatch.setenv(name, run(command))
            case ["sluicegate", "up", folder]:
                second_terminal.close()
                up = in_background(embedded(Workspace(Path(folder).resolve())))
                monkeypatch.setenv("SLUICEGATE_URL", second_terminal.enter_context(up))
            case ["sluicegate", *arguments]:
                result = cli(*arguments, stdin="y\n")
                assert result.code == 0, result.out + result.err
                return result.prose
            case _:
                pytest.fail(f"The page has a line that this test cannot run: {line}")
        return ""

    with ExitStack() as second_terminal:
        yield run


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
