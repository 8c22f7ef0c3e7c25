"""Check 34: a tool's running total on a record, against the figures that its `at_most` names."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from . import budgets
from .exposure import Call
from .grant import Grant
from .results import result_of
from .values import decimals
from .workflow import Tool


def limit_of(grant: Grant, calls: Sequence[Call], reference: str) -> tuple[str, str] | str:
    """Its amount and currency, or else why it is of no use."""
    source, _, name = reference.partition(".")
    if source == "record":
        amount = grant.record.fields.get(name) if grant.record else None
        return (amount, grant.currency) if amount and grant.currency else "is not on the record"
    declared = grant.tools[source].spec.result if source in grant.tools else {}
    names = [name, *(key for key, each in declared.items() if each.type == "currency")]
    match [result_of(grant, calls, f"{source}.{each}") for each in names]:
        case [figure, currency] if figure and currency:
            trusted = figure.trusted and currency.trusted
            return (figure.value, currency.value) if trusted else "is not a trusted result"
    return "has not been given to this task"


def breaches(
    grant: Grant,
    calls: Sequence[Call],
    spec: Tool,
    reserved: Sequence[budgets.Reserved],
    cost: budgets.Cost,
) -> Iterator[tuple[str, str]]:
    """Each as a code and a sentence. `reserved` leaves out the action in question."""
    if not spec.at_most:
        return
    tolerance = spec.parts[spec.amount or ""].tolerance or "0%"
    total = budgets.total(reserved, "record", cost)
    if others := {r.currency for r in reserved if r.per == "record"} - {cost.currency}:
        yield "limit_unknown", f"An earlier action on the record was in {min(others)}."
    for reference in spec.at_most:
        limit = limit_of(grant, calls, reference)
        if isinstance(limit, str):
            yield "limit_unknown", f"Its limit, {reference}, {limit}."
        elif limit[1] != cost.currency:
            yield "limit_unknown", f"Its limit, {reference}, is in {limit[1]}, not {cost.currency}."
        elif total * 100 > Decimal(limit[0]) * (100 + Decimal(tolerance[:-1])):
            by = f" by over {tolerance}" if tolerance != "0%" else ""
            reached = f"With it, the total on the record is {total:.{decimals(limit[1])}f}"
            yield "over_limit", f"{reached} {limit[1]}, which passes {reference} ({limit[0]}){by}."
