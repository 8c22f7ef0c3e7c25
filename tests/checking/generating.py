"""Random tools, policies and tasks on the claim of tests/core/scene.py."""

from types import SimpleNamespace

from sluicegate._policy_check.worst_case import worst_case
from sluicegate_broker.config.policy.rules import Rule
from sluicegate_broker.connectors.http import HttpSpec
from sluicegate_broker.core.workflow import Workflow
from tests.core import scene

AMOUNTS = ["0.00", "100.00", "499.99", "500.00", "500.01", "900.00"]
ADDRESSES = [scene.CUSTOMER, scene.PARTNER, scene.STRANGER]
CURRENCIES = ["EUR", "USD"]
_COMPARISONS = ["lessThan", "lessThanOrEqual", "greaterThan", "greaterThanOrEqual"]
_MONEY = ["context.total", "context.arguments.amount", "resource.amount"]
_TESTS = [
    'resource.status == "open"',
    '"closed" != resource.status',
    '["closed"].contains(resource.status)',
    'context.arguments.currency == "EUR"',
    f'context.arguments.to == "{scene.CUSTOMER}"',
    '(resource has note && resource.note == "Please hurry")',
    "context.arguments has extra",
    'context.origins.contains("unverified")',
    'context.account == "acme"',
    "context.own_request",
    "context.own_edit == false",
    'principal == User::"ann"',
    'principal in [User::"bob"]',
    'resource == Record::"claim/7"',
    'principal.roles.containsAny(["reviewer", "admin"])',
    'principal.roles.containsAll(["agent", "admin"])',
    'context.tool == "pay"',
    'context.workflow like "x*"',
    "context.arguments.amount == resource.amount",
    "context.total.greaterThan(resource.amount)",
    # This is beyond the analysis.
    'resource.status like "o*"',
]
_SCOPES = ["action", 'action == Action::"approve"', 'action in [Action::"run_unreviewed"]']


def expression(rng, depth=2):
    if depth and rng.random() < 0.5:
        form = rng.choice(["({} && {})", "({} || {})", "!({})", "(if {} then {} else {})"])
        return form.format(*(expression(rng, depth - 1) for _ in range(3)))
    if rng.random() < 0.6:
        return rng.choice(_TESTS)
    left, right = rng.sample([rng.choice(_MONEY), f'decimal("{rng.choice(AMOUNTS)}")'], 2)
    return rng.choice([f"{left} == {right}", *(f"{left}.{op}({right})" for op in _COMPARISONS)])


def rule(rng, effect):
    scope = f"({rng.choice(['principal', 'principal is User'])}, {rng.choice(_SCOPES)}, resource)"
    return f"{effect} {scope} {rng.choice(['when', 'unless'])} {{ {expression(rng)} }};"


def policy(rng):
    effects = ["permit"] * rng.randint(2, 3) + ["forbid"] * rng.randint(0, 2)
    rules = [rule(rng, effect) for effect in effects]
    return rules + ["permit (principal, action, resource);"] * (rng.random() < 0.3)


def _choice(rng, type_, values, **more):
    some = rng.sample(values, rng.randint(1, 2))
    return {
        "source": "choice",
        "type": type_,
        "values": some,
        "unreviewed": rng.random() < 0.85,
    } | more


def tool(rng):
    flags = {"required": rng.random() < 0.25, "unreviewed": rng.random() < 0.6}
    on_record = {"fields": ["record.email"]}
    arguments = {
        "to": rng.choice(
            [
                *[scene.TO] * 4,
                {"source": "bound", "type": "email", "value": "request", "roles": ["agent"]},
                _choice(rng, "email", ADDRESSES, **rng.choice([{}, on_record])),
                _choice(rng, "email", ADDRESSES),
                {"source": "text", "type": "line", "unreviewed": True},
            ]
        ),
        "amount": rng.choice(
            [
                scene.AMOUNT,
                scene.AMOUNT | {"unreviewed": True},
                {"source": "evidence", "type": "money", "unreviewed": rng.random() < 0.7},
                {"source": "bound", "type": "money", "value": "record.amount"},
                _choice(rng, "money", AMOUNTS),
            ]
        ),
        "currency": _choice(rng, "currency", CURRENCIES),
        "extra": flags
        | rng.choice(
            [
                {"source": "text"},
                {"source": "evidence", "type": "id"},
                {"source": "choice", "type": "document"},
                {"source": "choice", "values": ["A-1"], "many": rng.random() < 0.5},
                {"source": "choice", "values": ["A-1", "B-2"]},
            ]
        ),
    }
    for name, spec in arguments.items():
        if spec["source"] != "bound" and spec.get("type") != "document" and rng.random() < 0.3:
            arguments[name] = spec | {"roles": ["agent"]}
    budgets = [
        {"per": rng.choice(["task", "record", "day"]), "unreviewed": rng.random() < 0.5}
        | rng.choice([{"count": rng.randint(1, 3)}, {"sum": rng.choice(["600", "1400"])}])
        for _ in range(rng.randint(0, 2))
    ]
    return scene.tool(
        arguments,
        review=rng.choice(["by_policy"] * 9 + ["always"]),
        origins=rng.choice([["approved"], *[["approved", "unverified"]] * 2]),
        max_calls=rng.randint(1, 3),
        budgets=budgets,
        second_reviewer_above=rng.choice([None, None, "500", "1000"]),
    )


def report(pay, rules, **workflow):
    """The worst case of the workflow that `scene.grant` freezes."""
    flow = {"accounts": ["*"], "record": "claim", "origins": ["approved", "unverified"]}
    main = SimpleNamespace(
        records={"claim": scene.KIND},
        connectors={"bank": HttpSpec(type="http", accounts=frozenset({"*"}))},
        operator_accounts=(),
        links=scene.LINKS,
        sources={},
        mailboxes={},
        event_accounts=(),
    )
    flows = {"claims": Workflow.model_validate(flow | {"tools": {"pay": pay}} | workflow)}
    return worst_case(
        SimpleNamespace(main=main, workflows=flows), [Rule.parse(1, r) for r in rules]
    )


def claim(rng, id_="7"):
    fields = {
        "email": scene.CUSTOMER,
        "amount": rng.choice(AMOUNTS),
        "status": rng.choice(["open", "closed"]),
    }
    fields |= rng.choice([{}, {"note": "Please hurry"}, {"note": "No hurry"}])
    return scene.CLAIM.model_copy(update={"id": id_, "fields": fields})


def person(rng, account):
    roles = ["agent", *rng.sample(["reviewer", "admin"], rng.randint(0, 2))]
    return scene.session(rng.choice(["ann", "bob"]), roles, account)
