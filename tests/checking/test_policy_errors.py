"""Each mistake in policy.cedar is given its line, its cause and its fix."""

import pytest

from sluicegate._policy_check import examine
from sluicegate_broker.config.folder import Invalid
from tests.checking.editing import POLICY

TOTAL, DUE = "context.total", "resource.assessed_amount"
TOLERANCE = "cannot add, subtract, multiply or divide money. To keep an amount within another one"
RULE = """// What is paid
@id("mine") permit (principal, action, resource)
when {{ context.tool == "pay_claim" && context.total.greaterThan(decimal("0.00")) }}
when {{ resource.status != "closed" &&
  {}
  && resource.currency == "EUR" }};
"""


def only_fault(folder, policy):
    (folder / POLICY).write_text(policy)
    with pytest.raises(Invalid) as invalid:
        examine(folder)
    (fault,) = invalid.value.faults
    return fault.line, fault.text


@pytest.mark.parametrize(
    "test",
    [
        f'{TOTAL}.greaterThan({DUE} * decimal("1.02"))',
        f"{TOTAL} > {DUE} * 1.02",
        f"{TOTAL} * 100 > {DUE} * 102",
        f'{TOTAL}.greaterThan({DUE} + decimal("5.00"))',
        f'({TOTAL} - {DUE}).greaterThan(decimal("5.00"))',
        f"{TOTAL} / 2 > 5",
        f'{TOTAL}.greaterThan({DUE}.multiply(decimal("1.02")))',
        f"{TOTAL}.lessThan({DUE} + 2%)",
    ],
)
def test_arithmetic_on_money_points_to_at_most(folder, test):
    (folder / POLICY).write_text(RULE.format(test))
    with pytest.raises(Invalid) as invalid:
        examine(folder)
    for fault in invalid.value.faults:
        assert fault.line == 5
        assert all(each in fault.text for each in (TOLERANCE, "at_most = ", 'tolerance = "2%"'))


@pytest.mark.parametrize(
    ("test", "cause", "fix"),
    [
        (f"{TOTAL} > {DUE}", "not with `>`", f"{TOTAL}.greaterThan({DUE})"),
        (f"{TOTAL} <= 500", "not with `<=`", f'{TOTAL}.lessThanOrEqual(decimal("500.00"))'),
        (f'"7.5" < {TOTAL}', "not with `<`", f'{TOTAL}.greaterThan(decimal("7.5"))'),
        ('resource.status in ["open"]', "only for users", '["open"].contains(resource.status)'),
        ('"clerk" in principal.roles', "only for users", 'principal.roles.contains("clerk")'),
        ('principal.roles != "clerk"', "is a set", '!principal.roles.contains("clerk")'),
    ],
)
def test_the_fix_that_is_given_is_valid(folder, test, cause, fix):
    line, said = only_fault(folder, RULE.format(test))
    assert line == 5 and cause in said and f"write {fix} (for pay_claim" in said
    (folder / POLICY).write_text(RULE.format(fix))
    assert examine(folder).workflows["claims"].tools["pay_claim"].reviewed


@pytest.mark.parametrize(
    ("test", "said"),
    [
        (f"{TOTAL} < 500.00", 'written decimal("500.00"), as in .lessThan(decimal("500.00"))'),
        (
            f"{TOTAL}.greaterThan(500)",
            'is money, and 500 is a whole number; write decimal("500.00")',
        ),
        (f'{TOTAL} == "12.50"', 'is money, and "12.50" is text; write decimal("12.50")'),
        (f'{TOTAL}.greaterThan(decimal("1,000.00"))', "has no separators or currency"),
        (f"{TOTAL}.greaterThan(decimal({DUE}))", "is money already; drop the decimal"),
        (f"{TOTAL}.greaterThan(resource.payee_account)", 'declare it with type = "money"'),
        (f'{TOTAL}.greaterThanOrEquals(decimal("5.0"))', "did you mean `greaterThanOrEqual`?"),
        (f"{TOTAL}.greaterThan()", "takes one amount"),
        (f'greaterThan({TOTAL}, decimal("5.0"))', "as in A.greaterThan(B)"),
        (
            'resource.status.lessThan(decimal("1.0"))',
            "compares money, and `resource.status` is text",
        ),
        ('resource.payee_account > "2030-01-01"', "compares whole numbers"),
        ("resource.payee_account == 4711", "is a whole number; add quotes to 4711"),
        ('context.own_edit == "true"', 'drop the quotes of "true"'),
        ('principal == "bob"', 'write User::"bob"'),
        ('resource.status = "open"', "write `==`"),
        ('resource.status <> "open"', "write `!=`"),
        ("resource.status == 'open'", "straight double quotes"),
        ("resource.status == “open”", "straight double quotes"),
        ("resource.status == open", 'Text is written "open"'),
        ("resource.status != null", "with `has`"),
        ("context.own_edit AND true", "Cedar has no `AND`; write `&&`"),
        ("not context.own_edit", "Cedar has no `not`; write `!`"),
        ("true # small ones", "a comment starts with `//`"),
        ("context.own_edit)", "closes nothing"),
        ("resource.payee_account", "is text, and no condition"),
        ('resource.payee_account.startsWith("CH")', "match text with `like`"),
        ('resource.payee_account.contains("CH")', 'like "*WORD*"'),
        ('record.status == "open"', "resource (the record)"),
        ('resource.id == "7"', 'Record::"KIND/ID"'),
        (f"resource.asessed_amount == {TOTAL}", f"did you mean `{DUE}`?"),
        (f"context.amount == {TOTAL}", "did you mean `context.arguments.amount`?"),
        (f"context.arguments.ammount == {TOTAL}", "did you mean `context.arguments.amount`?"),
        (f"context.read_history.received == {TOTAL}", "result is seen only as an argument"),
        ("context.arguments.amount[0] == 1", "a list cannot be indexed"),
    ],
)
def test_a_mistake_has_its_line_cause_and_fix(folder, test, said):
    line, text = only_fault(folder, RULE.format(test))
    assert said in text
    assert line == 5


@pytest.mark.parametrize(
    ("policy", "line", "said"),
    [
        (RULE.format("true").replace(";", "") + RULE.format("true"), 6, "lacks its `;`"),
        (RULE.format("true").replace(";", ""), 6, "end it with `;`"),
        (RULE.format("(true"), 6, "a `(` is still open at `}`"),
    ],
)
def test_what_is_left_open_is_placed_where_it_should_close(folder, policy, line, said):
    found, text = only_fault(folder, policy)
    assert found == line and said in text


@pytest.mark.parametrize(
    "test", ['context.arguments.reason == "x"', "context.arguments has reason"]
)
def test_a_rule_on_free_text_is_told_that_it_is_not_seen(folder, test):
    rule = (
        f'forbid (principal, action, resource)\nwhen {{ context.tool == "deny_claim" &&\n{test} }};'
    )
    line, text = only_fault(folder, rule)
    assert line == 3 and "the policy does not see free text" in text
