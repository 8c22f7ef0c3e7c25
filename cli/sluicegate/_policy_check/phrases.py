"""Parts of the worst case, in words for someone who has not read the configuration."""

import re
from collections.abc import Iterable
from decimal import Decimal

from sluicegate_broker.config.policy.conditions import AT_MOST, EQUALS, UNANALYSED
from sluicegate_broker.config.policy.ranges import Case, Range
from sluicegate_broker.core.workflow import MAX_ROWS

from .report import RESULT, ArgumentCase, Limit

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
_TYPES |= {"iban": "IBAN"}
_RELATIONS = {AT_MOST: ("is at most", "is above"), EQUALS: ("equals", "differs from")}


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


def _amount(path: str) -> str:
    name = path.replace("resource.", "the record's ").removeprefix("context.arguments.")
    return _SUBJECTS.get(path, name)


def _test(subject: str, values: Range, who: str) -> str:
    holds = values.one_of != (False,)
    if subject.startswith(UNANALYSED):
        return f"{cedar(subject)} is {str(holds).lower()} (not analysed, so taken as met)"
    for start, phrases in _FLAGS.items():
        if subject.startswith(start):
            return phrases[not holds].format(who=who) + subject.removeprefix(start)
    for relation, phrases in _RELATIONS.items():
        if relation in subject and " contains " not in subject:
            one, other = map(_amount, subject.split(relation))
            return f"{one} {phrases[not holds]} {other}"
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
    if field.startswith(RESULT):
        return f"the result {field.removeprefix(RESULT)}"
    owner, _, name = field.partition(".")
    return f"the {owner}'s {name.removeprefix('_')}"


def requested(argument: ArgumentCase) -> tuple[str, ...]:
    return tuple(source(each) for each in argument.fields if each.startswith("request by "))


def values_of(argument: ArgumentCase) -> str:
    if argument.cells:
        cells = listed(
            (f"{key} ({values_of(each)})" for key, each in argument.cells.items()), "and"
        )
        sums = f", whose {argument.sum_of} adds up to the argument {argument.sums_to}"
        return f"up to {MAX_ROWS} rows of {cells}{sums * bool(argument.sums_to)}"
    if argument.any:
        any_ = _ANY[argument.any].format(type=_TYPES.get(argument.type, argument.type))
        return listed([any_, *requested(argument)])
    return listed([*map(source, argument.fields), *map(repr, argument.values)])


def limit_in_words(limit: Limit) -> str:
    margin = f" plus {limit.tolerance.normalize():f}%" if limit.tolerance else ""
    floor = "" if limit.or_up_to is None else f" (or {figure(limit.or_up_to)}, if that is more)"
    return f"{source(limit.of)}{margin}{floor}"
