"""Cedar rules as trees in Cedar's JSON form, and what is left of one for a given question."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import cedarpy

from .question import Question

Node = dict[str, Any]
TRUE: Node = {"Value": True}
FALSE: Node = {"Value": False}
_SCOPE = ("principal", "action", "resource")
_OPERANDS = frozenset({"left", "right", "arg", "if", "then", "else", "in"})
_TESTS = frozenset({"!", "==", "!=", "in", "is", "like", "contains", "containsAny", "containsAll"})


def _entity(type_: str, id_: str) -> Node:
    return {"Value": {"__entity": {"type": type_, "id": id_}}}


def _scope(variable: str, scope: dict[str, Any]) -> Iterator[Node]:
    left = {"Var": variable}
    if scope["op"] == "is":
        yield {"is": {"left": left, "entity_type": scope["entity_type"]}}
        scope = {"op": "in", **scope.get("in", {})}
    if "entity" in scope:
        yield {scope["op"]: {"left": left, "right": {"Value": {"__entity": scope["entity"]}}}}
    elif "entities" in scope:
        listed = [{"Value": {"__entity": each}} for each in scope["entities"]]
        yield {"in": {"left": left, "right": {"Set": listed}}}


@dataclass(frozen=True)
class Rule:
    line: int
    text: str
    id: str | None
    permits: bool
    # Its scope and all its conditions, as one expression.
    test: Node

    @classmethod
    def parse(cls, line: int, text: str) -> "Rule":
        (rule,) = json.loads(cedarpy.policies_to_json_str(text))["staticPolicies"].values()
        parts = [part for variable in _SCOPE for part in _scope(variable, rule[variable])]
        for each in rule["conditions"]:
            parts.append(each["body"] if each["kind"] == "when" else {"!": {"arg": each["body"]}})
        test = reduce(lambda left, right: {"&&": {"left": left, "right": right}}, parts, TRUE)
        return cls(
            line, text, rule.get("annotations", {}).get("id"), rule["effect"] == "permit", test
        )


def as_policy(node: Node) -> str:
    """A rule that permits whatever passes the test. Raises ValueError if it is too deep."""
    rule: dict[str, Any] = {variable: {"op": "All"} for variable in _SCOPE}
    rule |= {"effect": "permit", "conditions": [{"kind": "when", "body": node}]}
    whole = {"staticPolicies": {"rule": rule}, "templates": {}, "templateLinks": []}
    return cedarpy.policies_from_json_str(json.dumps(whole))


def as_text(node: Node) -> str:
    return as_policy(node).partition("{")[2].rpartition("}")[0].strip()


def _with_operands(node: Node, change: Callable[[Node], Node]) -> Node:
    ((op, body),) = node.items()
    if op in ("Value", "Var"):
        return node
    if isinstance(body, list):
        return {op: [change(each) for each in body]}
    return {op: {k: change(v) if op == "Record" or k in _OPERANDS else v for k, v in body.items()}}


def operands(node: Node) -> list[Node]:
    found = []

    def note(operand: Node) -> Node:
        found.append(operand)
        return operand

    _with_operands(node, note)
    return found


def walk(node: Node) -> list[Node]:
    """The node and all below it."""
    found = [node]
    for each in found:
        found += operands(each)
    return found


def path_of(node: Node) -> str | None:
    """Such as `resource.status`, if the node is no more than that."""
    match node:
        case {"Var": str(name)}:
            return name
        case {".": {"left": left, "attr": str(name)}} if name.isidentifier():
            return (owner := path_of(left)) and f"{owner}.{name}"
    return None


def asked_for(node: Node) -> str | None:
    """The path that a `has` asks for."""
    return path_of({".": node["has"]}) if "has" in node else None


@lru_cache(maxsize=4_096)
def _evaluated(test: str) -> bool | None:
    """Cedar's own answer to a test that holds no variable. None if it errs."""
    request = {"principal": 'User::""', "action": 'Action::""', "resource": 'Record::""'}
    result = cedarpy.is_authorized(request, as_policy(json.loads(test)), [])
    answered = not result.diagnostics.errors and result.decision != cedarpy.Decision.NoDecision
    return result.allowed if answered else None


def _is_a_test(node: Node) -> bool:
    """Anything else stays beside its `&&` or `||`, where validation asks for a boolean."""
    return node.keys() <= _TESTS or isinstance(node.get("Value"), bool)


def specialised(node: Node, question: Question) -> Node:
    """With all that the question settles filled in, and without what Cedar would then skip."""
    known = {
        "action": _entity("Action", question.action),
        "context.workflow": {"Value": question.workflow},
        "context.tool": {"Value": question.name},
    }
    if (path := path_of(node)) in known:
        return known[path]
    node = _with_operands(node, lambda operand: specialised(operand, question))
    match node:
        case {"&&": {"left": {"Value": False}}}:
            return FALSE
        case {"||": {"left": {"Value": True}}}:
            return TRUE
        case {"&&": {"left": {"Value": True}, "right": rest}} if _is_a_test(rest):
            return dict(rest)
        case {"||": {"left": {"Value": False}, "right": rest}} if _is_a_test(rest):
            return dict(rest)
        case {"if-then-else": {"if": {"Value": bool(holds)}} as branches}:
            return dict(branches["then" if holds else "else"])
        case {
            "is": {"left": {"Var": "principal" | "resource" as name}, "entity_type": type_} as test
        }:
            if "in" not in test and type_ in ("User", "Record"):
                return {"Value": (type_ == "User") == (name == "principal")}
        case {"has": {"left": left}} if path := asked_for(node):
            attribute = question.attributes.get(path)
            owners = ("principal", "resource", "context", "context.arguments")
            if path_of(left) in owners and (attribute is None or attribute.required):
                return {"Value": attribute is not None}
    if node.keys() <= _TESTS and not any("Var" in each for each in walk(node)):
        answer = _evaluated(json.dumps(node))
        return node if answer is None else {"Value": answer}
    return node
