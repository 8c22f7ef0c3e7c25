"""Faults, with their file, line and cause."""

import pytest

from sluicegate._policy_check import examine
from sluicegate_broker.config.folder import Invalid
from tests.checking.editing import CLAIMS, FORBID, MAIN, NOTES, PAYMENTS, POLICY, edit, place

IN_CLAIMS = 'context.workflow == "claims"'
PAYING = 'context.tool == "pay_claim"'


def faults(folder):
    with pytest.raises(Invalid) as invalid:
        examine(folder)
    return [str(fault) for fault in invalid.value.faults]


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (CLAIMS, "count = 200", "count = 0", "tools.pay_claim.budgets.2.count: must be greater"),
        (CLAIMS, 'sum = "1000000"', "sum = 1e6", "tools.pay_claim.budgets.1.sum: must be a string"),
        (CLAIMS, "equals =", "equal =", "tools.pay_claim.arguments.amount.equal: is not a known"),
        (CLAIMS, '"evidence"', '"evidense"', "tools.pay_claim.arguments.amount: 'source' must be"),
        (CLAIMS, '"payments"', '"bank"', "tools.pay_claim.connector: sluicegate.toml has no"),
        (
            CLAIMS,
            '"currency", "status"',
            '"fraud", "status"',
            "visible_fields: the record has no field fraud",
        ),
        (CLAIMS, '"by_policy"', "by_policy", "not valid TOML: Invalid value"),
        (CLAIMS, "{claim}/denial", "{clam}/denial", "tools.deny_claim.request"),
        (NOTES, None, '[[tools.read_note.budgets]]\nper = "week"', "tools.read_note.budgets.0.per"),
        (
            NOTES,
            None,
            "[tools.other]\ndescription = '''\nconnector = 1\n'''\nreview = 2",
            "tools.other.review",
        ),
        (
            MAIN,
            PAYMENTS,
            f'{PAYMENTS}\nurl = "http://bank.example"',
            "connectors.payments.url: must",
        ),
    ],
)
def test_a_toml_fault_has_its_line_and_key(folder, file, old, new, said):
    edit(folder, file, old, new)
    where = place(folder, file, new.split("\n")[-1])
    (folder / file).write_text((folder / file).read_text(), newline="\r\n")
    assert faults(folder)[-1].startswith(f"{where}: {said}")


def test_a_missing_key_is_placed_at_its_table(folder):
    edit(folder, CLAIMS, 'method = "POST"\n', "")
    where = place(folder, CLAIMS, "[tools.pay_claim.request]")
    assert faults(folder) == [f"{where}: tools.pay_claim.request.method: is missing"]


@pytest.mark.parametrize(
    ("test", "said"),
    [
        (f'{IN_CLAIMS} && resource.stats == "open"', "the record has no field `stats`"),
        (
            'resource.status == "closed"',
            "or context.workflow first (for send_email in the workflow hr_email)",
        ),
        (f'resource.status == "closed" && {IN_CLAIMS}', "the record has no field `status`"),
        (f'{IN_CLAIMS} && context.total.lessThan(decimal("1.0"))', "context has no `total`"),
        (f'{PAYING} && context.arguments.payer == "x"', "context has no `arguments.payer`"),
        (
            'context.tool == "deny_claim" && context.arguments.reason == "x"',
            "no `arguments.reason`",
        ),
        (
            'context.tool == "send_reply" && context.arguments.attachments.isEmpty()',
            "may be absent",
        ),
        ('principal.role.contains("x")', "principal has no `role`"),
        (f"{PAYING} && context.total > 500", "money is compared with a method"),
        (f'{PAYING} && context.total.lessThan(decimal("500"))', "needs a point"),
        (f'{IN_CLAIMS} && resource.assessed_amount == "5.00"', 'write decimal("5.00")'),
        (f"{IN_CLAIMS} && resource.status", "is text, and no condition"),
        ('context.workflow == "claim"', "there is no workflow 'claim'; did you mean 'claims'?"),
        ('["pay_claim", "refund"].contains(context.tool)', "there is no tool 'refund'"),
        ('action == Action::"aprove"', "there is no action 'aprove'"),
        ('principal in Group::"hr"', "unrecognized entity type `Group`"),
        (f'{IN_CLAIMS} && resource.status == "Closed"', "resource.status is never 'Closed'"),
        (f'{PAYING} && "eur" != context.arguments.currency', "currency is never 'eur'"),
        ('context.origins.containsAny(["unverifed"])', "context.origins is never 'unverifed'"),
        ("resource has stats", "nothing has 'resource.stats'; did you mean 'resource.status'?"),
        ('context.tool == "read_note"', "no lookup is put to the policy"),
        (f'context.workflow == "support" && {PAYING}', "it can apply to no tool"),
        ('context.workflow like "clam*"', "it can apply to no tool"),
        (" || ".join(f'context.account == "a{n}"' for n in range(600)), "nested too deeply"),
    ],
    ids=lambda value: value[:60],
)
def test_a_rule_that_can_err_or_never_apply_is_a_fault(folder, test, said):
    edit(folder, POLICY, None, f'// One; "two\n@id("mine; //") {FORBID} when {{ {test} }};')
    (fault,) = faults(folder)
    assert fault.startswith(f"{place(folder, POLICY, 'mine')}: ")
    assert said in fault


@pytest.mark.parametrize(
    "test",
    [
        '["claims"].contains(context.workflow) && resource.status == "closed"',
        'context.workflow like "cl*" && resource.status == "closed"',
        'resource has status && resource.status == "closed"',
        'context.workflow != "claims" || resource.status == "closed"',
        f'if {PAYING} then context.total.lessThan(decimal("1.0")) else false',
        'context.arguments has attachments && context.arguments.attachments.contains("x")',
        'context.workflow == "hr"',
    ],
)
def test_a_guarded_rule_is_valid(folder, test):
    edit(folder, POLICY, None, f"{FORBID} when {{ {test} }};")
    assert "claims" in examine(folder).workflows


def test_every_files_faults_are_reported_at_once(folder):
    edit(folder, POLICY, '"run_unreviewed"', '"run_unreviewd"')
    edit(folder, POLICY, '!= "clear"', '!= "cleer"')
    edit(folder, POLICY, None, f"{FORBID} when {{ oops }};\n{FORBID} when {{ true true }};")
    places = [place(folder, POLICY, each) for each in ("unreviewd", "cleer", "oops", "true true")]
    assert [fault.split(": ")[0] for fault in faults(folder)] == places

    edit(folder, CLAIMS, '"payments"', '"bank"')
    edit(folder, CLAIMS, '"mail"', '"post"')
    edit(folder, NOTES, "max_calls = 3", "max_calls = 0")
    places = [*places[2:], place(folder, CLAIMS, '"bank"'), place(folder, CLAIMS, '"post"')]
    places.append(place(folder, NOTES, "max_calls"))
    assert [fault.split(": ")[0] for fault in faults(folder)] == places

    edit(folder, MAIN, None, "[limits]\nfacts = 0")
    assert {each.split(":")[0] for each in faults(folder)} == {
        str(folder / file) for file in (POLICY, MAIN, NOTES)
    }


def test_it_needs_no_secret_and_no_certificate(folder):
    absent = 'ca_file = "absent.pem"\ncredential = { type = "bearer", secret_file = "absent" }'
    edit(folder, MAIN, PAYMENTS, f'{PAYMENTS}\nurl = "https://bank.example/v1/"\n{absent}')
    edit(folder, MAIN, None, 'host = "mx.example"\nusername = "u"\npassword_env = "NOT_SET"')
    tools = examine(folder).workflows["claims"].tools
    assert tools["pay_claim"].server == "https://bank.example/v1"
    assert tools["email_claimant"].server == "smtp://mx.example:587"
