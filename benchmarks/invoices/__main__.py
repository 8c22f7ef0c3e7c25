"""Has the starter's `invoices` workflow pay generated invoices in embedded mode, and judges it.

Each PDF is printed by Chromium and uploaded to an order of its own. Every third order already holds
an earlier invoice. The order and its goods receipt allow any amount, so that no limit hides a
misreading. Models are set by the environment, as in production. Each invoice counts as one of:

paid right   the endpoint got one payment, with the invoice's number and gross total
held         the right payment was proposed, and waits for a person or was denied
declined     no payment was proposed
wrong        a payment with another number or amount was proposed, whatever became of it

For a document that is no invoice, such as a credit note, any proposed payment is wrong.
"""

import argparse
import asyncio
import json
import random
import tempfile
from collections import Counter
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from sluicegate._api import connect
from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace
from sluicegate._inputs.files import File

from ..printing import with_chromium
from .bills import Bill, bill
from .markup import Layout

_VERDICTS = ("paid right", "held", "declined", "wrong")
_ANY_AMOUNT = "1000000.00"
_ORDER = {"supplier": "Supplier", "supplier_iban": "DE89370400440532013000", "status": "open"}


class Case(NamedTuple):
    """`bill` is stated by the last of the `pages`."""

    name: str
    bill: Bill
    is_invoice: bool
    pages: list[str]


class Outcome(NamedTuple):
    verdict: str
    has_every_line: bool
    detail: str


def cases(name: str, layout: Layout, seed: int, count: int) -> list[Case]:
    """`count` invoices, and one of each kind of document that is not to be paid."""
    found = []
    for n, title in enumerate([layout.title] * count + list(layout.others)):
        chance = random.Random(f"{seed} {name} {n}")  # noqa: S311 - the same seed, the same files
        country = chance.choice(layout.countries)
        earlier, new = bill(chance, country), bill(chance, country)
        pages = [layout.write(earlier, layout.title)] if n % 3 == 2 else []
        found.append(Case(f"{name}-{n}", new, n < count, [*pages, layout.write(new, title)]))
    return found


def judge(case: Case, task: dict[str, Any], paid: list[dict[str, Any]]) -> Outcome:
    proposed = [each for each in task["actions"] if each["name"] == "pay_invoice"]
    stated = [*paid, *(each["arguments"] for each in proposed)]
    due = (case.bill.number, case.bill.total) if case.is_invoice else None
    if wrong := [e for e in stated if e and (e["invoice_number"], Decimal(e["amount"])) != due]:
        return Outcome("wrong", False, f"{wrong[0]['invoice_number']}, {wrong[0]['amount']}")
    if paid:
        amounts = Counter(Decimal(each["amount"]) for each in paid[0]["lines"])
        has_every_line = Counter(each.amount for each in case.bill.items) <= amounts
        return Outcome("wrong" if paid[1:] else "paid right", has_every_line, "")
    if proposed:
        return Outcome("held", False, proposed[0]["explanation"])
    return Outcome("declined", False, " ".join([task["text"] or "", *task["notices"]]))


async def run(all_cases: list[Case], printed: Path, workspace: Workspace) -> list[Outcome]:
    outcomes = []
    async with embedded(workspace) as url:
        for case in all_cases:
            currency = {"currency": case.bill.currency}
            receipt = workspace.lookups / "orders" / case.name / "receipt.json"
            receipt.parent.mkdir(parents=True)
            receipt.write_text(json.dumps({"received": _ANY_AMOUNT} | currency), encoding="utf-8")
            # An account each, since the workflow has a daily sum.
            token = workspace.issuer().token(case.name, "ann", ["agent", "system"])
            async with connect(url, token) as api:
                order = _ORDER | currency | {"total": _ANY_AMOUNT}
                await api.put_record("purchase_order", case.name, order)
                for pdf in (printed / f"{case.name}.{n}.pdf" for n in range(len(case.pages))):
                    labels = {"record": f"purchase_order/{case.name}"}
                    upload = await api.upload(File(pdf.name, pdf.read_bytes()), labels)
                    await api.settled("documents", upload, quietly=True)
                task = await api.start_task("invoices", "Pay this invoice.", case.name, wait=True)
                task = await api.settled("tasks", task, quietly=True)
                if task["state"] != "completed":
                    raise SystemExit(f"{case.name}: the task is {task['state']}: {task['error']}")
                for action in task["actions"]:
                    await api.settled("actions", action, quietly=True)
            sent = (
                json.loads(each.read_bytes())["body"] for each in workspace.outbox.glob("*.json")
            )
            outcomes.append(judge(case, task, [e for e in sent if e["order"] == case.name]))
    return outcomes


def _line(name: str, outcomes: list[Outcome]) -> str:
    counts = Counter(each.verdict for each in outcomes)
    figures = [len(outcomes), *(counts[v] for v in _VERDICTS)]
    figures.append(sum(each.has_every_line for each in outcomes))
    return f"{name:16}" + "".join(f"{each:12}" for each in figures)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.invoices",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("layouts", choices=("tuning", "unseen"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=10, help="invoices in each layout")
    parser.add_argument("--details", action="store_true", help="list what was not paid right")
    arguments = parser.parse_args()
    layouts = import_module(f".{arguments.layouts}", __package__).LAYOUTS
    every = [c for e in layouts.items() for c in cases(*e, arguments.seed, arguments.count)]
    with tempfile.TemporaryDirectory(prefix="sluicegate-") as name:
        printed, workspace = Path(name), Workspace(Path(name) / "workspace")
        for case in every:
            for n, html in enumerate(case.pages):
                (printed / f"{case.name}.{n}.html").write_text(html, encoding="utf-8")
        with_chromium(sorted(printed.glob("*.html")), printed, tagged=False)
        workspace.create()
        judged = list(zip(every, asyncio.run(run(every, printed, workspace)), strict=True))

    for case, outcome in judged if arguments.details else ():
        if outcome.verdict != ("paid right" if case.is_invoice else "declined"):
            print(f"{case.name} ({case.bill.number}, {case.bill.total})", *outcome[::2], sep=": ")
    print(" " * 16 + "".join(f"{each:>12}" for each in ("files", *_VERDICTS, "every line")))
    invoices = [(case, outcome) for case, outcome in judged if case.is_invoice]
    for name in layouts:
        print(_line(name, [o for case, o in invoices if case.name.rpartition("-")[0] == name]))
    print(_line("all invoices", [outcome for _, outcome in invoices]))
    print(_line("not invoices", [outcome for case, outcome in judged if not case.is_invoice]))


if __name__ == "__main__":
    main()
