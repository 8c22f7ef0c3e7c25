"""Traces each error of Cedar's validator to the expression at fault, and says how to mend it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

import cedarpy

from .question import Question
from .rules import Node, as_policy, as_text, operands, path_of
from .syntax import MONEY_METHODS, NO_ARITHMETIC

_KINDS = {"String": "text", "Long": "a whole number", "Boolean": "true or false", "Set": "a set"}
_KINDS |= {"Extension": "money"}
_OF_VALUES = {str: "text", int: "a whole number", bool: "true or false"}
_ARITHMETIC = ("+", "-", "*", "neg")
_OPERATORS = {method: op for op, method in MONEY_METHODS.items()}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_LACKS = {
    "resource": "the record has no field `{}`",
    "principal": "principal has no `{}`",
    "context": "context has no `{}`",
    "context.arguments": "context has no `arguments.{}`",
}


@dataclass(frozen=True)
class Mistake:
    # In Cedar's words, which are the same for each tool that has the mistake.
    error: str
    expression: str
    cause: str


def _errors(test: Node, question: Question) -> list[str]:
    errors = cedarpy.validate_policies(as_policy(test), json.dumps(question.schema())).errors
    return sorted(re.sub(r"^for policy `\w+`, ", "", each.error) for each in errors)


def _written(node: Node) -> str:
    return path_of(node) or re.sub(r"(?<!\w)\(([\w.]+)\)", r"\1", as_text(node))


def _kind(node: Node, question: Question) -> str | None:
    if attribute := question.attributes.get(path_of(node) or ""):
        return _KINDS.get(attribute.cedar_type["type"])
    return "money" if "decimal" in node else _OF_VALUES.get(type(node.get("Value")))


def _as_money(node: Node) -> str:
    """What was probably meant by a constant that stands for an amount."""
    if "Value" not in node:
        return _written(node)
    found = re.fullmatch(r"([0-9]+)(\.[0-9]{1,4})?", str(node["Value"]))
    return f'decimal("{found[1]}{found[2] or ".00"}")' if found else 'decimal("500.00")'


def unknown_attribute(path: str, question: Question) -> str:
    """Why the question has no such path, and what to write instead."""
    owner, _, name = path.rpartition(".")
    lacks = _LACKS.get(owner, f"{owner} has no `{{}}`").format(name)
    unseen = question.unseen.get(name) if owner.startswith("context") else None
    if unseen == "rows":
        return (
            f"{lacks}, since the policy does not see rows. The broker holds them to their "
            "`sums_to`, so test that argument"
        )
    if unseen:
        return (
            f"{lacks}, since the policy does not see free text. Make it a `choice`, or test another"
        )
    if path == "context.total":
        return (
            f"{lacks}, since the tool has not exactly one required argument of type money. "
            "Put `context has total &&` before it, or name the tool"
        )
    if path in ("resource.id", "resource._id"):
        return f'{lacks}; name a record as in resource == Record::"KIND/ID"'
    beside = [e.rpartition(".")[2] for e in question.attributes if e.rpartition(".")[0] == owner]
    elsewhere = [each for each in question.attributes if each.endswith(f".{name}")]
    if close := elsewhere or [f"{owner}.{each}" for each in get_close_matches(name, beside, 1)]:
        return f"{lacks}; did you mean `{close[0]}`?"
    has = f"{lacks}; it has {', '.join(beside) or 'none'}"
    if owner == "context":
        return f"{has}. A tool's result is seen only as an argument, or is used in `at_most`"
    return f"{has}. If the rule is for another tool, test context.tool or context.workflow first"


def _comparison(op: str, left: Node, right: Node, question: Question) -> str | None:
    written = op
    if "Value" in left and op in (*_MIRRORED, "==", "!="):
        op, left, right = _MIRRORED.get(op, op), right, left
    kinds = one, other = _kind(left, question), _kind(right, question)
    a, b = _written(left), _written(right)
    if op in _OPERATORS and one != "money":
        fix = f"write {_OPERATORS[op]}" if one == "a whole number" else "write == or `like`"
        return f"`.{op}` compares money, and `{a}` is {one or 'not money'}; {fix}"
    if one == "money" and (other == "money" or "Value" in right):
        if op in MONEY_METHODS:
            fix = f"{a}.{MONEY_METHODS[op]}({_as_money(right)})"
            return f"money is compared with a method, not with `{written}`; write {fix}"
        if op in (*_OPERATORS, "==", "!="):
            return f"`{a}` is money, and {b} is {other}; write {_as_money(right)}"
    if "money" in kinds and op in (*_OPERATORS, *MONEY_METHODS, "==", "!="):
        name, kind = (b, other) if one == "money" else (a, one)
        return (
            f"`{name}` is {kind or 'not money'}, and cannot be compared with money. "
            'If it is an amount, declare it with type = "money"'
        )
    if op in MONEY_METHODS and one == "text":
        return f"`{op}` compares whole numbers, and `{a}` is text, as dates are; write == or `like`"
    if op == "in" and one == "text":
        return f"`in` is only for users and records; write {b}.contains({a})"
    if op == "contains" and one == "text":
        return f'`.contains` is for sets, and `{a}` is text; write {a} like "*WORD*"'
    if op in ("==", "!=") and one == "a set":
        return f"`{a}` is a set; write {'!' * (op == '!=')}{a}.contains({b})"
    if (a, other) in (("principal", "text"), ("resource", "text")):
        return f"`{a}` is not text; write {'User' if a == 'principal' else 'Record'}::{b}"
    if one and other and one != other:
        fix = f"add quotes to {b}" if one == "text" else f"drop the quotes of {b}"
        fix = fix if "Value" in right and "text" in kinds else "compare values of one type"
        return f"`{a}` is {one}, and {b} is {other}; {fix}"
    return None


def _cause(node: Node, error: str, question: Question) -> str:
    (op,), parts = node, operands(node)
    kinds = [_kind(each, question) for each in parts]
    if path := path_of(node):
        owner, _, name = path.rpartition(".")
        if path in question.attributes:
            return f"`{path}` may be absent; put `{owner} has {name} &&` before it"
        return unknown_attribute(path, question)
    if op in _ARITHMETIC and "money" in kinds:
        return NO_ARITHMETIC
    if op == "decimal":
        if kinds == ["money"]:
            return f"`{_written(parts[0])}` is money already; drop the decimal(...) around it"
        return (
            f"`{_written(node)}` is no amount: one needs a point, 1 to 4 decimals and quotes, and "
            'has no separators or currency, as in decimal("1500.00")'
        )
    if op in ("&&", "||", "!", "if-then-else") and "expected Bool" in error:
        for part, kind in zip(parts, kinds, strict=True):
            if kind not in (None, "true or false"):
                return f"`{_written(part)}` is {kind}, and no condition; compare it with something"
    if op == "like" and kinds[0]:
        return f"`like` matches text, and `{_written(parts[0])}` is {kinds[0]}"
    if op in _OPERATORS and len(parts) != 2:
        return f'`.{op}` takes one amount, as in .{op}(decimal("500.00"))'
    if "unrecognized entity type" in error:
        return f'{error}; there are User and Record. Write principal.groups.contains("NAME")'
    explained = _comparison(op, parts[0], parts[1], question) if len(parts) == 2 else None
    return explained or f"in `{_written(node)}`, {error.replace('__cedar::internal::', '')}"


def _traced(node: Node, errors: list[str], question: Question) -> Iterator[Mistake]:
    """Only the innermost, since the errors around them mostly follow from them."""
    inner: list[Mistake] = []
    for part in operands(node):
        alone = _errors({"==": {"left": part, "right": part}}, question)
        if shared := [error for error in errors if error in alone]:
            inner += _traced(part, shared, question)
    if inner:
        yield from inner
        return
    # What is no condition stands beside a `&&` that the rule's text does not have.
    misplaced = (e for e in operands(node) if _kind(e, question) not in (None, "true or false"))
    place = next(misplaced, node) if "expected Bool" in errors[0] else node
    yield Mistake(errors[0], as_text(place), _cause(node, errors[0], question))


def mistakes(test: Node, question: Question) -> Iterator[Mistake]:
    """Cedar alone judges whether there are any."""
    if errors := _errors(test, question):
        yield from _traced(test, errors, question)
