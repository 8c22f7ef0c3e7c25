"""Finds the rules that can err, which denies, and those that a typo keeps from ever applying."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from ...core.base import quoted
from ...core.values import checked
from ..folder import Files, Invalid
from .conditions import cases_of
from .question import ACTIONS, Question, questions
from .ranges import TooIntricate
from .rules import FALSE, Node, Rule, asked_for, path_of, specialised, walk
from .syntax import offset_of
from .type_errors import Mistake, mistakes, unknown_attribute

# What to look for in the rule's text, and the cause.
Finding = tuple[str, str]

_COMPARING = ("==", "!=", "in", "contains", "containsAny", "containsAll")


def _comparisons(test: Node) -> Iterator[tuple[str, str]]:
    """Each path that is compared with a string or an entity, with that string or id."""
    for node in walk(test):
        for body in (node[op] for op in _COMPARING if op in node):
            for one, other in ((body["left"], body["right"]), (body["right"], body["left"])):
                for each in other.get("Set", [other]):
                    match path_of(one), each.get("Value"):
                        case "action", {"__entity": {"type": type_, "id": id_}}:
                            yield "action", id_ if type_ == "Action" else f"{type_}::{id_}"
                        case str(path), str(value):
                            yield path, value


def _not_among(value: str, known: Collection[str], cause: str) -> Finding:
    close = get_close_matches(value, known, 1)
    fix = f"did you mean {close[0]!r}?" if close else f"it is one of {', '.join(sorted(known))}"
    return json.dumps(value, ensure_ascii=False), f"{cause} {quoted(value)}; {fix}"


def _misspelt_iban(path: str, value: str) -> Iterator[Finding]:
    """A `forbid` on an IBAN with spaces in it would forbid nothing."""
    try:
        spelling = checked("iban", value)
        fix = None if spelling == value else f'write "{spelling}"'
    except ValueError as error:
        fix = f"it {error}"
    if fix:
        yield json.dumps(value, ensure_ascii=False), f"{path} is never {quoted(value)}; {fix}"


def _typos(rule: Rule, files: Files, tests: dict[Question, Node]) -> Iterator[Finding]:
    names: dict[str, Collection[str]] = {
        "action": ACTIONS,
        "context.workflow": files.workflows,
        "context.tool": {name for workflow in files.workflows.values() for name in workflow.tools},
    }
    for path, value in _comparisons(rule.test):
        if path in names and value not in names[path]:
            yield _not_among(value, names[path], f"there is no {path.removeprefix('context.')}")

    paths = {path for question in tests for path in question.attributes}
    paths |= {f"resource.{name}" for kind in files.main.records.values() for name in kind.fields}
    for path in filter(None, map(asked_for, walk(rule.test))):
        # These are there to be guarded, even before the first tool has an amount.
        if tests and path not in {*paths, "context.total"}:
            owner, _, name = path.rpartition(".")
            unseen = [asked for asked in tests if name in asked.unseen and "arguments" in owner]
            cause = _not_among(path, paths, "nothing has")[1].partition("; it is one of")[0]
            yield f"has {name}", unknown_attribute(path, unseen[0]) if unseen else cause

    # A rule may serve several kinds of record, so one that can have the value is enough.
    listed: dict[tuple[str, str], set[str]] = {}
    for question, test in tests.items():
        for path, value in _comparisons(test):
            if attribute := question.attributes.get(path):
                listed.setdefault((path, value), set()).update(attribute.values or [value])
                if attribute.type == "iban" and not attribute.values:
                    yield from _misspelt_iban(path, value)
    for (path, value), values in listed.items():
        if value not in values:
            yield _not_among(value, values, f"{path} is never")


def _never_applies(rule: Rule, tests: dict[Question, Node]) -> bool:
    """Only of a rule that picks tools. A general one may well wait for its first use."""
    picks = any(
        path_of(node) == "context.tool"
        or path_of(node.get("like", {}).get("left", {})) == "context.workflow"
        for node in walk(rule.test)
    )
    with suppress(TooIntricate):
        return picks and not any(cases_of(test, True, asked) for asked, test in tests.items())
    return False


def _findings(rule: Rule, files: Files, asked: Sequence[Question], whole: bool) -> list[Finding]:
    tests = {question: specialised(rule.test, question) for question in asked}
    first: dict[tuple[str, str], tuple[Mistake, Question]] = {}
    for question, test in tests.items():
        for each in () if test == FALSE else mistakes(test, question):
            first.setdefault((each.expression, each.error), (each, question))
    findings = [
        (each.expression, f"{each.cause} (for {asked.name} in the workflow {asked.workflow})")
        for each, asked in first.values()
    ]
    # While a workflow does not load, its names would pass for typos.
    if whole:
        findings += _typos(rule, files, tests)
        if not findings and _never_applies(rule, tests):
            cause = "it can apply to no tool of any workflow, and no lookup is put to the policy"
            findings.append(("", cause))
    return findings


def validated_rules(files: Files) -> list[Rule]:
    """The policy's rules. What is wrong with them is added to `files.faults`."""
    whole = all(fault.path == files.policy_file.path for fault in files.faults)
    asked = list(questions(files.workflows, files.main.records))
    rules = []
    for line, text in files.rules:
        try:
            rule = Rule.parse(line, text)
            findings = _findings(rule, files, asked, whole)
        except (RecursionError, ValueError):
            cause = "the rule is nested too deeply to check; split it, or use [...].contains"
            files.policy_file.fault(line, cause)
            continue
        rules.append(rule)
        for written, cause in findings:
            named = f"{rule.id}: {cause}" if rule.id else cause
            files.policy_file.fault(
                line + text.count("\n", 0, offset_of(written, text) or 0), named
            )
    return rules


def validate(folder: Path) -> None:
    """For a broker's start: a `forbid` with a typo in it would forbid nothing. Raises Invalid."""
    files = Files(folder)
    validated_rules(files)
    if files.faults:
        raise Invalid(files.faults)
