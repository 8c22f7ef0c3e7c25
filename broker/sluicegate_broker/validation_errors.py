"""Validation errors in the words of whoever wrote the JSON or TOML, with none of their values."""

import re
from collections.abc import Iterator
from itertools import islice

from pydantic import TypeAdapter, ValidationError

from sluicegate_contracts._execution import ResponsePath
from sluicegate_contracts._fields import Address, Id, Line, Name, Text

from .core.access import Audience
from .core.budgets import Amount, Currency
from .core.workflow import BoundValue, Percentage, RecordField, Reference

KeyPath = tuple[str | int, ...]

_PATTERNS: dict[str, str] = {
    TypeAdapter(type_).json_schema()["pattern"]: expected
    for type_, expected in (
        (Text, "must not hold NUL"),
        (Line, "must be one line with no control character"),
        (Name, "must be lower-case letters, digits and underscores, starting with a letter"),
        (Id, "must be an id that the broker gave"),
        (Address, "must be one plain address, such as name@example.com"),
        (Audience, "must be public, record, staff, group:NAME or user:ID"),
        (RecordField, "must be record.FIELD"),
        (BoundValue, "must be record.FIELD, record._id, session.user, session.account or request"),
        (Reference, "must be TOOL.NAME, for a tool's result, or in `at_most` record.FIELD"),
        (ResponsePath, 'must be keys and list positions joined by dots, such as "data.items.0.id"'),
        (Percentage, 'must be a percentage, such as "2%"'),
        (Amount, 'must be a decimal string, such as "500.00"'),
        (Currency, 'must be a currency code, such as "EUR"'),
    )
}
_KINDS = {
    "frozen_set_type": "must be a list",
    "tuple_type": "must be a list",
    "model_type": "must hold keys and values",
    "dict_type": "must hold keys and values",
    "model_attributes_type": "must hold keys and values",
    "string_type": "must be a string, in quotes",
    "missing": "is missing",
    "extra_forbidden": "is not a known key",
    "string_too_long": "must have at most {max_length:,} characters",
    "too_long": "must have at most {max_length:,} entries",
    **dict.fromkeys(("int_parsing", "int_parsing_size"), "must be a whole number"),
    "bool_parsing": "must be true or false",
    **dict.fromkeys(
        ("date_parsing", "date_from_datetime_parsing", "date_from_datetime_inexact"),
        "must be a date, such as 2030-01-31",
    ),
}
# Pydantic adds a step for each member of a union, and one for a key.
_NOT_A_KEY = re.compile(r"(?:frozenset|literal)\[.*\]|\[key\]")


def each_fault(error: ValidationError) -> Iterator[tuple[KeyPath, str]]:
    """Each wrong key, with its cause."""
    faults = error.errors(include_input=False)
    # Pydantic counts only a list's valid entries, and would call `[true]` empty.
    with_bad_entry = {fault["loc"][:-1] for fault in faults}
    for fault in faults:
        if fault["type"] == "too_short" and fault["loc"] in with_bad_entry:
            continue
        path = tuple(step for step in fault["loc"] if not _NOT_A_KEY.fullmatch(str(step)))
        context = fault.get("ctx", {})
        if fault["type"] == "union_tag_invalid":
            cause = f"{context['discriminator']} must be one of {context['expected_tags']}"
        elif fault["type"] == "union_tag_not_found":
            cause = f"{context['discriminator']} is missing"
        elif fault["type"] in ("string_too_short", "too_short"):
            least = context["min_length"]
            cause = "must not be empty" if least == 1 else f"must have a length of {least} or more"
        else:
            cause = (
                _PATTERNS.get(context.get("pattern", ""))
                or _KINDS.get(fault["type"], "").format_map(context)
                or fault["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
            )
        yield path, cause


def with_key(path: KeyPath, cause: str) -> str:
    return f"{'.'.join(str(step)[:80] for step in path)}: {cause}" if path else cause


def in_plain_words(error: ValidationError) -> str:
    """One line that names each wrong key, as a dotted path."""
    return "; ".join(with_key(*fault) for fault in islice(each_fault(error), 10))
