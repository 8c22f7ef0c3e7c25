"""What `check` says of results, rows, limits and turns, on the starter's `invoices`."""

import json
from pathlib import Path

import pytest

from sluicegate._policy_check import examine
from tests.checking.editing import CLAIMS, INVOICES, MAIN, POLICY, edit
from tests.checking.test_growth import both_ways

LIMITS = ', at_most = ["record.total", "goods_receipt.received"], tolerance = "2%"'
DAY = '{ per = "day", count = 200, sum = "50000", unreviewed = true },'
EVERY_DAY = '{ per = "day", count = 1000, sum = "1000000" },'
ONCE = '{ per = "value", argument = "invoice_number", count = 1 },'
MAY_RECEIVE = 'may_receive = ["record", "staff"]'
RECEIVED = '"money", trusted = true }'
ARGUMENTS = "[tools.pay_invoice.arguments]"
DONE = 'done_when = { path = "status", values = ["accepted"] }'
PATH = '/receipt" }'
ASKS = """/receipt", query.number = "{number}" }
arguments.number = { source = "evidence", type = "id" }
confined_by = "order"
"""
ASKING = (INVOICES, PATH, ASKS + MAY_RECEIVE)
CREATES = """[tools.create]
description = "Enter the invoice."
connector = "erp"
audience = "staff"
continues = true
arguments.order = { source = "bound", value = "record._id" }
request = { method = "POST", path = "/invoices" }
result.id = { path = "id", type = "id", trusted = true }
"""
ENTRY = 'entry = { source = "result", type = "id", value = "create.id", unreviewed = true }'
CREATING = [(INVOICES, None, CREATES), (INVOICES, ARGUMENTS, f"{ARGUMENTS}\n{ENTRY}")]
MONEY = '{ source = "evidence", type = "money", unreviewed = true }'
PAYS = "invoices.pay_invoice: unreviewed: "


def rule(test, effect="unless"):
    paying = 'when { context.workflow == "invoices" && context.tool == "pay_invoice" }'
    scope = '(principal, action == Action::"run_unreviewed", resource)'
    return POLICY, None, f"forbid {scope} {paying} {effect} {{ {test} }};"


def printed(cli, folder, *edits):
    for each in edits:
        edit(folder, *each)
    result = cli("check", folder)
    assert (result.code, result.err) == (0, "")
    return " ".join(result.out.partition("\ninvoices\n")[2].partition("\nnotes\n")[0].split())


def test_the_worst_case_is_finite(cli, folder):
    said = printed(cli, folder)
    assert "unlimited" not in said
    pays = said.partition("pay_invoice can run unreviewed")[2].partition("pay_invoice otherwise")[0]
    for words in (
        "To only the record's supplier_iban",
        "chooses lines: up to 100 rows of amount (any amount that a document states) and "
        "description (any line of text), whose amount adds up to the argument amount",
        "can carry material for public, record or staff to its recipient",
        "After the task has had an answer from goods_receipt",
        "Unless an unverified document states another account number than its payee",
        "once on a record for each invoice_number, which stops a repeat, but not a forger",
        "in all on one record, at most the record's total plus 2% and at most the result "
        "goods_receipt.received plus 2%",
        "at most 50,000.00 a day",
        "Done only if the answer's status is 'accepted'",
    ):
        assert words in pays


def test_the_json_has_each_key(cli, folder):
    tools = cli("check", folder, "--json").json["workflows"]["invoices"]["tools"]
    pay, route = tools["pay_invoice"], tools["pay_invoice"]["unreviewed"]
    assert route["at_most"] == [
        {"per": "record", "of": "record.total", "tolerance": "2"},
        {"per": "record", "of": "result goods_receipt.received", "tolerance": "2"},
    ]
    assert route["by_value"] == {"invoice_number": {"count": 1, "sum": None}}
    assert (route["after"], route["carries"]) == (["goods_receipt"], ["public", "record", "staff"])
    lines = route["arguments"]["lines"]
    assert (lines["sums_to"], lines["cells"]["description"]["any"]) == ("amount", "written")
    assert pay["done_when"] == {"path": "status", "values": ["accepted"]}
    assert pay["may_receive"] == ["record", "staff"]
    assert tools["goods_receipt"]["result"]["received"]["trusted"] is True
    assert "at_most" not in pay["reviewed"]


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        (None, "in all on one record, at most the record's total plus 2%"),
        (
            "resource.total.greaterThanOrEqual(context.total)",
            "one record, at most the record's total",
        ),
        ("context.arguments.amount.lessThan(resource.total)", "each, at most the record's total"),
        (
            "context.total.lessThan(resource.total) || "
            'context.total.lessThanOrEqual(decimal("50.0"))',
            "at most the record's total (or 50.00, if that is more)",
        ),
    ],
)
def test_an_amount_within_the_orders_total_is_not_called_unlimited(cli, folder, limit, said):
    edits = [(INVOICES, LIMITS, ""), rule(limit)] if limit else []
    pays = printed(cli, folder, (INVOICES, DAY, ""), (INVOICES, EVERY_DAY, ""), *edits)
    money = pays.partition("Money")[2].partition("pay_invoice otherwise")[0]
    assert said in money and "no budget limits a day's sum over all records" in money
    assert "unlimited" not in money and "not analysed" not in pays


def test_a_figure_that_bounds_the_order_bounds_the_payments(folder):
    edit(folder, *rule('resource.total.lessThanOrEqual(decimal("1000.00"))'))
    money = examine(folder).workflows["invoices"].tools["pay_invoice"].unreviewed.money
    assert money == {"each": 1020, "task": 1020, "record": 1020, "day": 50_000}


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        (CREATING, "Trusted entry, since it is declared so and nothing can steer that call"),
        (CREATING, "Then the task takes another turn, and its models see the answer"),
        (
            [*CREATING, (INVOICES, '"id", trusted = true', '"id"')],
            "Steerable entry, since create.id lacks `trusted = true`",
        ),
        (
            [
                *CREATING,
                (
                    INVOICES,
                    "continues = true",
                    'continues = true\narguments.note = { source = "text", required = false }',
                ),
            ],
            "Steerable entry, since a document can steer the argument note of create",
        ),
        (
            [ASKING, (MAIN, "[connectors.erp]", '[connectors.erp]\nurl = "https://erp.example"')],
            "Way out those choices can carry material for public, record or staff to "
            "https://erp.example, and nobody reviews it Confined to the record's id",
        ),
        (
            [(INVOICES, MAY_RECEIVE, 'may_receive = ["staff"]')],
            "Unless the models saw material for record, which amount, invoice_number or lines "
            "could carry. By default an upload is for the record",
        ),
    ],
)
def test_results_turns_and_ways_out_are_described(cli, folder, edits, said):
    assert said in printed(cli, folder, *edits)


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ([(INVOICES, MAY_RECEIVE, "")], "and its recipient may not read what is for staff"),
        (
            [(INVOICES, '"by_policy"\norigins = ["approved", "unverified"]', '"by_policy"')],
            "the models always see the field supplier and the result of goods_receipt, and the "
            "tool's `origins` lack unverified",
        ),
        (
            [(INVOICES, RECEIVED, '"money" }')],
            "its limit goods_receipt.received is never trusted, since goods_receipt.received lacks",
        ),
        ([ASKING], "never trusted, since the argument number of goods_receipt is never trusted"),
        ([(INVOICES, '"public", "record", "staff"', '"record"')], "no task can get its limit"),
        ([(INVOICES, "unreviewed = true, at_most", "at_most")], "amount lacks `unreviewed = true`"),
        ([(INVOICES, '"line", unreviewed = true', '"line"')], "a field of lines lacks"),
        (
            [*CREATING, (INVOICES, MAY_RECEIVE, f'{MAY_RECEIVE}\nnot_after = ["create"]')],
            "it needs the result of create, which its `not_after` lists",
        ),
        ([rule("!context.own_request")], "the policy permits it only in cases that"),
        ([rule('context.origins.contains("unverified")', "when")], "only in cases that"),
        ([rule('context.arguments.amount.greaterThan(decimal("50000.0"))')], "only in cases that"),
    ],
)
def test_what_always_holds_a_tool_is_named(cli, folder, edits, said):
    pays = printed(cli, folder, *edits)
    assert "can run unreviewed" not in pays
    assert said in pays.partition("pay_invoice needs one reviewer")[2].partition("Always held")[2]


def test_a_lookup_that_may_not_receive_what_the_models_always_see_can_never_run(cli, folder):
    said = printed(cli, folder, (INVOICES, PATH, ASKS + 'may_receive = ["record"]'))
    assert "goods_receipt can never run Because number could carry the field supplier" in said


def test_tools_that_wait_for_each_other_can_never_run(cli, folder):
    back = 'arguments.due = { source = "result", type = "money", value = "goods_receipt.received" }'
    edits = [
        (INVOICES, PATH, f'/{{entry}}" }}\narguments.{ENTRY}'),
        (INVOICES, None, CREATES + back),
    ]
    said = printed(cli, folder, *edits)
    assert "create can never run Because due is goods_receipt.received, which no task can" in said
    assert "goods_receipt can never run" in said


def test_a_tool_that_any_upload_holds_says_so(cli, folder):
    edit(folder, CLAIMS, '"unverified"]\nsecond', "]\nsecond")
    said = " ".join(cli("check", folder).out.split())
    assert "Unless the models saw unverified material, which every upload is" in said


@pytest.mark.parametrize(
    ("before", "old", "new", "said"),
    [
        ([], '"2%"', '"2.5%"', "total plus 2%, and now can reach the record's total plus 2.5%"),
        (
            [],
            '"record.total", ',
            "",
            f"{PAYS}money a record was at most the record's total plus 2%",
        ),
        ([], ', "goods_receipt.received"', "", f"{PAYS}it no longer waits for goods_receipt"),
        ([], ONCE, "", "runs for one invoice_number on a record rose from 1 to unlimited"),
        ([], ONCE, ONCE.replace("1 }", "2 }"), "on a record rose from 1 to 2"),
        ([], ONCE, ONCE.replace("1 }", "1, unreviewed = true }"), "after review: runs for one"),
        (
            [(INVOICES, ONCE, ONCE.replace("1 }", '1, sum = "900" }'))],
            '"900"',
            '"950"',
            "money for one invoice_number on a record rose from 900.00 to 950.00",
        ),
        ([], DONE, "", "it can now be done whatever the answer's status says"),
        ([], '["accepted"]', '["accepted", "queued"]', "new value that counts as done: queued"),
        ([], MAY_RECEIVE, 'may_receive = ["record", "staff", "group:hr"]', "material for group:hr"),
        ([], 'type = "rows"', 'type = "rows"\nrequired = false', "can now leave out lines"),
        (
            [],
            'type = "rows"',
            'type = "rows"\nfields.memo = { source = "text", type = "line", unreviewed = true }',
            f"{PAYS}an attacker can now choose lines.memo: any line of text",
        ),
        (
            [],
            'amount = { source = "evidence", type = "money", unreviewed = true }',
            'amount = { source = "text", type = "money", unreviewed = true }',
            "lines.amount can now be any amount",
        ),
        (
            [(INVOICES, RECEIVED, '"money"}')],
            '"money"}',
            RECEIVED,
            "result received is now trusted",
        ),
        (
            [(INVOICES, None, CREATES.replace("= true\n", "= false\n"))],
            "continues = false",
            "continues = true",
            "invoices.create: its task now continues after it",
        ),
        (
            [ASKING],
            MAY_RECEIVE,
            'may_receive = ["record", "staff", "user:x"]',
            "receipt: it may now",
        ),
    ],
)
def test_each_loosening_is_growth_and_its_reverse_passes(folder, before, old, new, said):
    for each in before:
        edit(folder, *each)
    grown, undone = both_ways(folder, INVOICES, old, new)
    assert any(said in sentence for sentence in grown), grown
    assert undone == []


@pytest.mark.parametrize(
    ("before", "old", "new", "said"),
    [
        (
            [],
            'path = "received"',
            'path = "ordered"',
            "result received is now the answer's ordered",
        ),
        ([], 'path = "status"', 'path = "state"', "done whatever the answer's status says"),
        ([], '"invoice_number", count', '"currency", count', "runs for one invoice_number"),
        ([], *ASKING[1:], "goods_receipt: unreviewed: an attacker can now choose number"),
        (CREATING, '"id", trusted = true', '"id"', f"{PAYS}an attacker can now choose entry"),
        (
            [(INVOICES, '"rows"', f'"rows"\nsum_of = "amount"\nfields.net = {MONEY}')],
            'sum_of = "amount"',
            'sum_of = "net"',
            "lines.amount need no longer add up to amount",
        ),
        (CREATING, ENTRY, "", f"{PAYS}it no longer waits for create"),
    ],
)
def test_a_replacement_is_growth(folder, before, old, new, said):
    for each in before:
        edit(folder, *each)
    assert any(said in sentence for sentence in both_ways(folder, INVOICES, old, new)[0])


def test_a_report_that_the_release_saved_still_serves_as_a_baseline(cli):
    released = Path(__file__).with_name("released")
    saved = released / "baseline.json"
    assert "unanalysed: " in json.dumps(json.loads(saved.read_text())["workflows"])
    result = cli("check", released, "--baseline", saved)
    assert (result.code, result.err) == (0, "")
    assert "has not grown" in result.out


@pytest.mark.parametrize(
    "test", ["context.arguments.lines.isEmpty()", "context.arguments has lines"]
)
def test_a_rule_on_rows_is_told_that_they_are_not_seen(cli, folder, test):
    edit(folder, *rule(test))
    result = cli("check", folder)
    assert result.code == 2 and "the policy does not see rows" in result.err


def test_the_policy_sees_an_iban_and_a_result_like_other_arguments(cli, folder):
    test = 'context.arguments.payee == "DE89370400440532013000" && context.arguments.entry != "0"'
    said = printed(cli, folder, *CREATING, rule(test))
    assert "supplier_iban is DE89370400440532013000" in said and "entry is not 0" in said


@pytest.mark.parametrize("path", ["context.arguments.payee", "resource.supplier_iban"])
@pytest.mark.parametrize(
    ("written", "fix"),
    [
        ("DE89 3704 0044 0532 0130 00", 'write "DE89370400440532013000"'),
        ("DE88370400440532013000", "must be an IBAN"),
    ],
)
def test_an_iban_that_could_never_match_is_a_fault(cli, folder, path, written, fix):
    edit(folder, *rule(f'{path} == "{written}"', "when"))
    result = cli("check", folder)
    assert result.code == 2 and f"{path} is never '{written}'" in result.err and fix in result.err
