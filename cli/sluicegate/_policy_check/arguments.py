"""The values that one argument can have, and who picks among them: checks 8, 16, 18 and 31."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from sluicegate_broker.config.policy.question import Fields
from sluicegate_broker.core.workflow import (
    Argument,
    Bound,
    Choice,
    Evidence,
    FromResult,
    Prose,
    Rows,
    is_list,
)

from .report import RESULT, ArgumentCase, Words, in_order


class Obstacle(Exception):
    """Its text says why a tool can never take a route."""


@dataclass(frozen=True)
class Answer:
    """What is known of one TOOL.NAME that a task can get."""

    # Why a model or an outsider may have decided it. With no reason, it is always trusted.
    steered: Words
    can_be_trusted: bool


@dataclass(frozen=True)
class Freedom:
    """What a route leaves to the model."""

    fields: Fields
    answers: Mapping[str, Answer]
    # Whether an untrusted value waits for a person unless it is marked `unreviewed`.
    needs_mark: bool = False
    # These say why the route cannot take any untrusted value, or any from a document.
    no_carrying: str | None = None
    no_document: str | None = None
    # A lookup can always take a choice, and a result that is not trusted only if it is confined.
    lookup: bool = False
    confined: bool = True


def is_required(spec: Argument) -> bool:
    return isinstance(spec, Bound) or spec.required


def _may_have_one_option(spec: Choice, fields: Fields) -> bool:
    """A record's field can be absent, or equal to the other options."""
    if not spec.required or spec.many or spec.type == "document" or len(set(spec.values)) > 1:
        return False
    declared = (fields[name.removeprefix("record.")] for name in spec.fields)
    sets = [set(each.one_of) for each in declared if each.required and each.one_of]
    sets += [set(spec.values)] if spec.values else []
    return not sets or bool(set.intersection(*sets))


def can_be_trusted(spec: Argument, free: Freedom) -> bool:
    """As part of a call. A pin can keep out what is optional, unless that is rows."""
    match spec:
        case Rows():
            return False
        case FromResult():
            return spec.value in free.answers and free.answers[spec.value].can_be_trusted
        case Choice() if _may_have_one_option(spec, free.fields):
            return True
        case Bound() | Evidence(equals=str()):
            return True
    return bool(spec.roles) or not spec.required


def _why_not_chosen(name: str, spec: Argument, destination: bool, free: Freedom) -> str | None:
    """Why the route cannot take an untrusted value of it."""
    if isinstance(spec, Bound):
        return f"{name} is bound"
    if free.needs_mark and destination:
        return f"the destination {name} is never fixed by trusted state"
    if free.needs_mark and not spec.unreviewed:
        what = f"a field of {name} lacks" if isinstance(spec, Rows) else f"{name} lacks"
        never = "rows are never trusted" if isinstance(spec, Rows) else "is never trusted"
        return f"{what} `unreviewed = true`, and {never}"
    if free.lookup and isinstance(spec, Choice):
        return None
    if not free.confined:
        return f"{name} is never trusted, and the lookup has no `confined_by`"
    return free.no_carrying and f"{name} could carry {free.no_carrying}"


def _rows(name: str, spec: Rows, free: Freedom) -> ArgumentCase:
    cells = cases_of(spec.fields, (), free, f"{name}.")
    return ArgumentCase(
        type="rows",
        destination=False,
        attacker_chooses=True,
        any=None,
        fields=(),
        values=(),
        many=False,
        optional=not spec.required,
        cells=cells,
        sums_to=spec.sums_to,
        sum_of=spec.summed if spec.sums_to else None,
    )


def case_of(name: str, spec: Argument, destination: bool, free: Freedom) -> ArgumentCase:
    """Raises Obstacle if the tool cannot take this route with the argument given."""
    why_not = _why_not_chosen(name, spec, destination, free)
    chooses = why_not is None
    unstated = free.no_document and f"{name} needs a document, and {free.no_document}"
    requested = [f"request by {role}" for role in spec.roles]
    fields: Iterable[str] = requested
    values: Words = ()
    settled_by: Words = ()
    steered: Words = ()
    any_: Literal["written", "stated", "document"] | None = None
    match spec:
        case Bound(value="request"):
            pass
        case Bound():
            fields = [spec.value]
        case Rows():
            if why_not:
                raise Obstacle(why_not)
            return _rows(name, spec, free)
        case FromResult():
            if (answer := free.answers.get(spec.value)) is None:
                raise Obstacle(f"{name} is {spec.value}, which no task can get")
            if not (chooses or answer.can_be_trusted):
                raise Obstacle(f"{why_not}: it is {spec.value}, and {answer.steered[0]}")
            fields, steered = [RESULT + spec.value], answer.steered
            chooses &= bool(steered)
        case Choice():
            values = in_order(spec.values)
            # A request stays within the values that the workflow lists, if it lists any.
            fields = spec.fields if spec.values or spec.fields else requested
            if spec.values or spec.fields:
                settled_by = in_order(spec.roles or ["*"] * destination)
            # A pin also fixes a destination, and it is the requester who sets that.
            if not (chooses or destination or requested or _may_have_one_option(spec, free.fields)):
                raise Obstacle(why_not)
            one = spec.required and not spec.many
            chooses &= not (one and len(values) + len(set(spec.fields)) == 1)
            any_ = "document" if spec.type == "document" else None
            if any_ and unstated:
                raise Obstacle(unstated)
        case Evidence():
            stated = chooses and not unstated
            # Evidence fixes no destination, and on a lookup it always counts as a way out.
            may_equal = chooses or not (destination or free.lookup)
            on_record = [spec.equals] if spec.equals and may_equal else []
            if not (stated or on_record or requested):
                raise Obstacle(why_not or unstated)
            fields, any_ = on_record + requested, "stated" if stated else None
            # Of several values that a request lists, the model picks one.
            chooses = stated or (bool(requested) and (chooses or free.lookup))
        case Prose():
            if not (chooses or requested):
                raise Obstacle(why_not)
            any_ = "written" if chooses else None
    return ArgumentCase(
        type=spec.type,
        destination=destination,
        attacker_chooses=chooses,
        any=any_,
        fields=in_order(fields),
        values=values,
        settled_by=settled_by,
        many=is_list(spec),
        optional=not is_required(spec),
        steered=steered,
    )


def cases_of(
    arguments: Mapping[str, Argument], destinations: Words, free: Freedom, within: str = ""
) -> dict[str, ArgumentCase]:
    """Without the optional ones that would stop the route. Raises Obstacle, with every reason."""
    found, obstacles = {}, list[str]()
    for name, spec in sorted(arguments.items()):
        try:
            found[name] = case_of(within + name, spec, name in destinations, free)
        except Obstacle as obstacle:
            # A pin can keep an optional destination out.
            obstacles += obstacle.args if is_required(spec) else ()
    if obstacles:
        raise Obstacle(*obstacles)
    return found
