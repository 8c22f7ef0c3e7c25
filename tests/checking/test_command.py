"""`sluicegate check`, as a user runs it."""

import pytest

from tests.checking.editing import CLAIMS, FORBID, NOTES, POLICY, edit, place


def test_the_starters_worst_case(cli, folder):
    result = cli("check", folder)
    said = " ".join(result.out.split())
    assert (result.code, result.err) == (0, "")
    assert said.count("can run unreviewed") == 2
    pays = said.partition("pay_claim can run unreviewed")[2].partition("pay_claim otherwise")[0]
    for words in (
        "To only the record's payee_account",
        "Attacker chooses no text and no value",
        "only when fraud_review is clear, status is open and the total is above 0.00 and at most "
        "500.00",
        "1 a task, 1 a record, 200 a day",
        "at most 500.00 each, at most 25,000.00 a day, in each of CHF, EUR, GBP and USD",
    ):
        assert words in pays
    assert "pay_claim otherwise needs one reviewer, or two above 10,000.00" in said
    assert "GET /notes/{id} With id: 'onboarding'" in said


def test_it_says_what_is_unlimited_and_what_it_had_to_assume(cli, folder):
    edit(folder, CLAIMS, '{ per = "day", count = 1000, sum = "1000000" },', "")
    edit(folder, CLAIMS, '{ per = "day", count = 200, sum = "25000", unreviewed = true },', "")
    edit(folder, POLICY, None, f'{FORBID} when {{ context.account like "test*" }};')
    said = " ".join(cli("check", folder).out.split())
    assert "at most 500.00 each, unlimited a day" in said
    assert "pay_claim might run unreviewed" in said and "can run unreviewed" not in said
    assert '`context.account like "test*"` is false (not analysed, so taken as met)' in said


def test_the_json_is_as_documented(cli, folder):
    document = cli("check", folder, "--json").json
    route = document["workflows"]["claims"]["tools"]["pay_claim"]["unreviewed"]
    assert document["version"] == 1
    assert route.keys() >= {"when", "arguments", "origins", "count", "money", "currencies"}
    assert route["at_most"] == [{"per": "record", "of": "record.assessed_amount"}]
    assert route["when"] == [
        {
            "context.total": {"above": "0.00", "at_most": "500.00"},
            "resource.fraud_review": {"one_of": ["clear"]},
            "resource.status": {"one_of": ["open"]},
        }
    ]
    assert route["money"] == {
        "each": "500.00",
        "task": "500.00",
        "record": "500.00",
        "day": "25000",
    }


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_passes_until_the_worst_case_grows(cli, folder, encoding):
    baseline = folder / "baseline.json"
    baseline.write_text(cli("check", folder, "--json").out, encoding, newline="\r\n")
    assert cli("check", folder, "--baseline", baseline).code == 0
    edit(folder, NOTES, "max_calls = 3", "max_calls = 4")
    result = cli("check", folder, "--baseline", baseline)
    assert result.code == 1
    assert "  notes.read_note: unreviewed: runs a task rose from 3 to 4\n" in result.out
    both = cli("check", folder, "--baseline", baseline, "--json")
    assert (both.code, both.err, both.json["version"]) == (1, result.out, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "it is empty"),
        (b"{\n<<<<<<< HEAD", "line 2 is not valid JSON"),
        (b"\x80\x81", "it is not JSON"),
        (b"[]", "not a baseline of version 1"),
        (b'{"version": 2}', "not a baseline of version 1"),
        (b'{"version": 1}', "workflows: is missing"),
    ],
)
def test_a_bad_baseline_is_a_setup_error(cli, folder, content, cause):
    if content is not None:
        (folder / "baseline.json").write_bytes(content)
    result = cli("check", folder, "--baseline", folder / "baseline.json")
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


def test_each_fault_has_a_line_of_its_own_that_cannot_act_on_the_terminal(cli, folder):
    edit(folder, NOTES, None, '"\\u001b[2J" = 1')
    edit(folder, CLAIMS, '"by_policy"', '"never"')
    result = cli("check", folder, "--json")
    assert (result.code, result.out) == (2, "")
    assert result.err.splitlines() == [
        f"error: {place(folder, CLAIMS, 'never')}: tools.pay_claim.review: "
        "must be 'always' or 'by_policy'",
        f"error: {place(folder, NOTES, '2J')}: tools.read_note.\\x1b[2J: is not a known key",
    ]
