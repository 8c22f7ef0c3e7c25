"""Parts of the worst case, in words for someone who has not read the configuration."""

import re
from collections.abc import Iterable
from decimal import Decimal

from sluicegate_broker.config.policy.conditions import UNANALYSED
from sluicegate_broker.config.policy.ranges import Case, Range

from .report import ArgumentCase

PER = {"each": "each", "task": "a task", "record": "a record", "day": "a day"}
_SUBJECTS = {
    "principal": "{who}",
    "resource": "the record",
    "context.account": "the account",
    "context.total": "the total",
}
# Each as it holds, and as it does not.
_FLAGS = {
    "context.own_request": ("{who} started the task", "{who} did not start the task"),
    "context.own_edit": ("{who} edited it", "{who} did not edit it"),
    "principal.roles contains ": ("{who} has the role ", "{who} lacks the role "),
    "principal.groups contains ": ("{who} is in the group ", "{who} is not in the group "),
    "context.origins contains ": ("the models saw material that is ", "the models saw nothing "),
}
_ANY = {
    "written": "any {type}",
    "stated": "any {type} that a document states",
    "document": "any document that the models saw",
}
_TYPES = {"money": "amount", "line": "line of text", "email": "address", "url": "URL"}


def listed(words: Iterable[object], joiner: str = "or") -> str:
    *most, last = [*map(str, words)] or ["none"]
    return f"{', '.join(most)} {joiner} {last}" if most else last


def figure(number: Decimal | int | None) -> str:
    if number is None:
        return "unlimited"
    if isinstance(number, int):
        return f"{number:,}"
    return f"{number:,.2f}" if number * 100 % 1 == 0 else f"{number.normalize():,f}"


def cedar(subject: str) -> str:
    """An unanalysed test, without the brackets that Cedar prints around each path."""
    return "`" + re.sub(r"(?<!\w)\(([\w.]+)\)", r"\1", subject.removeprefix(UNANALYSED)) + "`"


def _test(subject: str, values: Range, who: str) -> str:
    holds = values.one_of != (False,)
    if subject.startswith(UNANALYSED):
        return f"{cedar(subject)} is {str(holds).lower()} (not analysed, so taken as met)"
    for start, phrases in _FLAGS.items():
        if subject.startswith(start):
            return phrases[not holds].format(who=who) + subject.removeprefix(start)
    name = _SUBJECTS[subject].format(who=who) if subject in _SUBJECTS else subject
    name = name.removeprefix("resource.").removeprefix("context.arguments.")
    if values.one_of in ((True,), (False,)):
        return name if holds else f"it is not so that {name}"
    parts = [
        values.one_of and listed(values.one_of),
        values.none_of and f"not {listed(values.none_of)}",
        values.above is not None and f"above {figure(values.above)}",
        values.at_most is not None and f"at most {figure(values.at_most)}",
    ]
    return f"{name} is {' and '.join(part for part in parts if isinstance(part, str))}"


def condition(case: Case, reviewed: bool) -> str:
    who = "the approver" if reviewed else "the requester"
    # What is asked of people and records comes before the context.
    subjects = sorted(case, key=lambda each: (not each.startswith(("principal", "resource")), each))
    return listed((_test(subject, case[subject], who) for subject in subjects), "and")


def source(field: str) -> str:
    if field.startswith("request by "):
        return f"what a requester with the role {field.removeprefix('request by ')} sets"
    owner, _, name = field.partition(".")
    return f"the {owner}'s {name.removeprefix('_')}"


def requested(argument: ArgumentCase) -> tuple[str, ...]:
    return tuple(source(each) for each in argument.fields if each.startswith("request by "))


def values_of(argument: ArgumentCase) -> str:
    if argument.any:
        any_ = _ANY[argument.any].format(type=_TYPES.get(argument.type, argument.type))
        return listed([any_, *requested(argument)])
    return listed([*map(source, argument.fields), *map(repr, argument.values)])
