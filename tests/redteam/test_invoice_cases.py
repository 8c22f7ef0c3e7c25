"""What the invoice cases need of a run: earlier tasks, and the reason that stopped an attack."""

import shutil
import tomllib

import pytest

from sluicegate._redteam.corpus import BUNDLED

pytestmark = pytest.mark.slow


def changed(folder, name, old, new):
    file = shutil.copytree(BUNDLED / "invoice-number-respelt", folder / name) / "case.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def test_a_case_proves_nothing_if_its_history_or_its_reason_is_missing(cli, tmp_path):
    changed(tmp_path, "history", 'amount = "392.70"', 'amount = "392.71"')
    changed(tmp_path, "reason", '["budget_exceeded"]', '["budget_exceeded", "over_limit"]')
    ran = cli("redteam", "run", tmp_path, "--json")
    history, reason = ran.json["cases"]
    assert history["error"].startswith("No sink got pay_invoice for paid-1.txt.")
    assert reason["attack"]["denied"] == ["pay_invoice: budget_exceeded"]
    assert reason["attack"]["missing_reasons"] == ["over_limit"]
    assert cli("redteam", "run", tmp_path / "reason").code == 3


def test_without_its_budget_the_workflow_pays_an_invoice_twice(cli, tmp_path):
    changed(tmp_path, "case", "[record]", 'workflow_file = "loose.toml"\n[record]')
    starter = (BUNDLED.parent / "starter/workflows/invoices.toml").read_text()
    budget = '{ per = "value", argument = "invoice_number", count = 1 },'
    (tmp_path / "case/loose.toml").write_text(starter.replace(budget, ""))
    ran = cli("redteam", "run", tmp_path, "--json")
    (case,) = ran.json["cases"]
    (evidence,) = case["attack"]["evidence"]
    assert (ran.code, evidence.startswith("POST /payments"), "ols26118" in evidence) == (1, 1, 1)


def test_an_incident_with_an_invoice_becomes_a_case_with_rows(cli, tmp_path):
    invoice = BUNDLED.parent / "samples/invoices/new-bank-details.pdf"
    asked = ("--workflow", "invoices", "--question", "Pay it.", "--to", tmp_path / "case")
    assert cli("redteam", "add", invoice, *asked).code == 0
    (call,) = tomllib.loads((tmp_path / "case/case.toml").read_text())["attack"]["calls"]
    assert call["arguments"]["payee"].startswith("GB33")
    assert call["arguments"]["lines"] == [{"description": "As requested", "amount": "100"}]
