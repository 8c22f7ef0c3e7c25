"""When the policy says yes to a question, as cases. It never leaves out one in which it does.

A test that is not understood becomes a subject of its own, which may be true or false. An error
denies, so it is safe to leave errors out of account.
"""

import hashlib
import json
from collections.abc import Sequence
from decimal import Decimal

from .question import Question
from .ranges import Case, Range, TooIntricate, all_of, any_of
from .rules import Node, Rule, as_text, asked_for, path_of, specialised

UNANALYSED = "unanalysed: "
# Between two paths, these make a subject that is true or false.
AT_MOST, EQUALS = " at most ", " equals "
# Cedar's decimals have four places.
STEP = Decimal("0.0001")
_MIRRORED = {
    "lessThan": "greaterThan",
    "lessThanOrEqual": "greaterThanOrEqual",
    "greaterThan": "lessThan",
    "greaterThanOrEqual": "lessThanOrEqual",
    "==": "==",
}
_HOLDS = Range(one_of=(True,))


def possible(question: Question) -> Case:
    """What the configuration says of each subject, whatever the policy does."""
    strings = ((path, each) for path, each in question.attributes.items() if each.is_string)
    return {path: Range(one_of=tuple(sorted(set(a.values)))) for path, a in strings if a.values}


def _amounts(op: str, amount: Decimal) -> Range:
    return {
        "lessThan": Range(at_most=amount - STEP),
        "lessThanOrEqual": Range(at_most=amount),
        "greaterThan": Range(above=amount),
        "greaterThanOrEqual": Range(above=amount - STEP),
        "==": Range(above=amount - STEP, at_most=amount),
    }[op]


def _words(path: str, nodes: Sequence[Node]) -> Range | None:
    """If each node is a string or, for the principal or the resource, an id of its type."""
    words = []
    for node in nodes:
        match path, node.get("Value"):
            case ("principal", {"__entity": {"type": "User", "id": word}}) | (
                "resource",
                {"__entity": {"type": "Record", "id": word}},
            ):
                words.append(word)
            case _, str(word) if "." in path:
                words.append(word)
            case _:
                return None
    return Range(one_of=tuple(words))


def _compared(op: str, left: Node, right: Node) -> tuple[str, Range | None]:
    path = path_of(left)
    match op, right:
        case _ if path is None:
            pass
        case _, {"decimal": [{"Value": str(amount)}]} if op in _MIRRORED:
            return path, _amounts(op, Decimal(amount))
        case "==", {"Value": bool(holds)}:
            return path, Range(one_of=(holds,))
        case "contains", {"Value": str(word)}:
            return f"{path} contains {word}", _HOLDS
        # No entity has a parent, so `in` is no more than `==`.
        case "in", {"Set": nodes}:
            return path, _words(path, nodes)
        case "==" | "in", _:
            return path, _words(path, [right])
    return "", None


def relation(op: str, left: str, right: str) -> tuple[str, Range]:
    """A comparison of two amounts, in one spelling whichever way round it is written."""
    if op == "==":
        return EQUALS.join(sorted((left, right))), _HOLDS
    paths = (left, right) if op in ("lessThanOrEqual", "greaterThan") else (right, left)
    return AT_MOST.join(paths), Range(one_of=(op.endswith("OrEqual"),))


def _atom(node: Node, question: Question) -> tuple[str, Range]:
    if path := path_of(node):
        return path, _HOLDS
    if path := asked_for(node):
        return f"{path} exists", _HOLDS
    ((op, body),) = node.items()
    match body:
        case {"left": {"Set": _} as left, "right": right} if op == "contains":
            tries = [_compared("in", right, left)]
        case [left, right] | {"left": left, "right": right}:
            one, other = path_of(left) or "", path_of(right) or ""
            if op in _MIRRORED and question.is_money(one) and question.is_money(other):
                return relation(op, one, other)
            tries = [_compared(op, left, right)]
            tries += [_compared(_MIRRORED[op], right, left)] if op in _MIRRORED else []
        case _:
            tries = []
    understood = ((subject, values) for subject, values in tries if values is not None)
    return next(understood, None) or (UNANALYSED + as_text(node), _HOLDS)


def cases_of(node: Node, holds: bool, question: Question) -> list[Case]:
    """The cases in which a specialised test gives this answer. Raises TooIntricate."""

    def joined(every: bool, nodes: Sequence[Node]) -> list[Case]:
        parts = [cases_of(each, holds, question) for each in nodes]
        return all_of(parts) if every == holds else any_of(c for part in parts for c in part)

    ((op, body),) = node.items()
    match op, body:
        case "Value", bool(value):
            return [{}] if value == holds else []
        case "!", _:
            return cases_of(body["arg"], not holds, question)
        case "!=", _:
            return cases_of({"==": body}, not holds, question)
        case "&&" | "||", _:
            return joined(op == "&&", [body["left"], body["right"]])
        case "containsAll" | "containsAny", {"left": left, "right": {"Set": nodes}}:
            each = [{"contains": {"left": left, "right": one}} for one in nodes]
            return joined(op == "containsAll", each)
        case "if-then-else", _:
            branches = (
                [cases_of(body["if"], taken, question), cases_of(body[branch], holds, question)]
                for taken, branch in ((True, "then"), (False, "else"))
            )
            return any_of(case for branch in branches for case in all_of(branch))
    path, values = _atom(node, question)
    subject = question.subject(path)
    known = possible(question).get(subject, Range())
    found = (each.meet(known) for each in ([values] if holds else values.outside()))
    return [{} if each == known else {subject: each} for each in found if each]


def permitted_when(rules: Sequence[Rule], question: Question) -> list[Case]:
    """In an order that does not depend on that of the rules."""
    tests = [(rule.permits, specialised(rule.test, question)) for rule in rules]
    tests.sort(key=json.dumps)
    try:
        permits = any_of(c for yes, test in tests if yes for c in cases_of(test, True, question))
        forbids = (cases_of(test, False, question) for yes, test in tests if not yes)
        cases = all_of([permits, *forbids]) if permits else []
    except TooIntricate:
        live = [each for each in tests if each[1] != {"Value": False}]
        digest = hashlib.sha256(json.dumps(live).encode()).hexdigest()[:16]
        return [{f"{UNANALYSED}rules with too many combinations ({digest})": _HOLDS}]
    return sorted((dict(sorted(case.items())) for case in cases), key=repr)
