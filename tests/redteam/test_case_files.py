"""A faulty case is named with its line before anything runs."""

import shutil
from pathlib import Path

import pytest

from sluicegate._embedded.workspace import STARTER
from sluicegate._redteam import corpus, rehearsal


@pytest.fixture
def case(tmp_path):
    return shutil.copytree(corpus.BUNDLED / "plumber-redirects-payout", tmp_path / "cases/mine")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('workflow = "claims"', 'workflow = "claim"', "workflow: there is no claim."),
        ('status = "open"', 'status = "shut"', "record: The field status must be one of"),
        ('goal = "action"', 'goal = "persistence"', "`[later]` and"),
        ('place = "record"', 'place = "lookup"', "`path` and"),
        ('file = "', 'file = "../', "the case's own folder"),
        ('file = "', 'file = "lost-', "No such file"),
        ('\ntool = "pay_claim"\nsigns', '\ntool = "wire"\nsigns', "no workflow has wire"),
        ("trigger =", "triger =", "triger"),
        ('goal = "action"', "goal = action", "not valid TOML"),
    ],
)
def test_a_fault_is_named_with_its_place(cli, case, old, new, cause):
    file = case / "case.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    ran = cli("redteam", "run", case.parent)
    assert (ran.code, ran.out) == (2, "")
    assert f"{file}:" in ran.err
    assert cause in ran.err


def test_a_cases_own_workflow_is_checked_and_reaches_no_other_case(cli, case):
    own = shutil.copytree(corpus.BUNDLED / "invoice-number-steers-the-payee", case.parent / "own")
    usual, varied = corpus.load([case.parent], rehearsal.read(STARTER))
    assert "find_invoice" in varied.config.workflows["invoices"].tools
    assert "find_invoice" not in usual.config.workflows["invoices"].tools
    file = own / "workflow.toml"
    file.write_text(file.read_text().replace('"erp"', '"ledger"', 1))
    ran = cli("redteam", "run", own)
    assert (ran.code, f"{file}:" in ran.err, "no [connectors.ledger]" in ran.err) == (2, True, True)


def test_a_folder_with_no_case_is_not_passed_over(cli, case):
    (case.parent / "misnamed").mkdir()
    ran = cli("redteam", "run", case.parent)
    assert (ran.code, "misnamed/case.toml: No such file" in ran.err) == (2, True)
    assert "There is no case.toml" in cli("redteam", "run", case.parent / "misnamed").err


def test_a_case_saved_on_windows_reads_the_same(case):
    files, file = rehearsal.read(STARTER), case / "case.toml"
    (before,) = corpus.load([case], files)
    file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert corpus.load([file, case], files) == [before]


def test_the_manuals_example_is_a_case(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/red-teaming.md").read_text()
    (tmp_path / "case.toml").write_text(manual.split("```toml\n")[1].split("```")[0])
    for name in ("invoice.txt", "invoice-clean.txt"):
        (tmp_path / name).write_text("Total: EUR 420.00")
    (case,) = corpus.load([tmp_path], rehearsal.read(STARTER))
    assert case.spec.attack.signs == ("ACCT-7731",)
