"""Follows docs/invoices.md, block by block."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from tests.cli.harness import BLOCK, requests

PAGE = (Path(__file__).parents[2] / "docs/invoices.md").read_text()


def is_shown(excerpt, printed):
    """Its parts stand in that order, with anything in place of each `...`."""
    parts = (" ".join(part.replace("\u2502", " ").split()) for part in excerpt.split("..."))
    return re.search(".*?".join(map(re.escape, parts)), printed)


@pytest.mark.slow
def test_the_page_leads_from_nothing_to_a_booked_and_paid_invoice(shell):
    printed = ""
    for file, language, text in BLOCK.findall(PAGE):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            with Path(file).open("a") as opened:
                opened.write(text)
        elif language == "sh":
            printed = " ".join(map(shell, text.splitlines()))
        elif language == "text":
            assert is_shown(text, printed), f"{text}\nis not in\n{printed}"
        elif language == "json":
            assert json.loads(printed) | {"id": "...", "idempotency_key": "..."} == json.loads(text)
        else:
            declared = tomllib.loads(Path("sluicegate.toml").read_text())["records"]
            assert tomllib.loads(text)["records"].items() <= declared.items()

    first, booking, second = requests(Path("outbox"))
    assert (first["body"]["order"], first["body"]["amount"]) == ("PO-1", "833.00")
    assert (booking["path"], booking["body"]) == ("/bookings", {"order": "PO-4", "entry": "E-77"})
    assert (second["body"]["booking"], second["body"]["amount"]) == (booking["id"], "238.00")
