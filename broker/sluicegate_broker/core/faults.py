"""Validation errors in the words of whoever wrote the JSON or TOML, with none of their values."""

import re

from pydantic import TypeAdapter, ValidationError

from sluicegate_contracts._fields import Address, Id, Line, Name, Text

from .access import Audience
from .budgets import Amount
from .workflow import BoundValue, RecordField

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
        (Amount, 'must be a decimal string, such as "500.00"'),
    )
}
_KINDS = {
    "frozen_set_type": "must be a list",
    "tuple_type": "must be a list",
    "model_type": "must hold keys and values",
    "dict_type": "must hold keys and values",
    "extra_forbidden": "is not a known key",
}
# Pydantic adds a step for each member of a union, and one for a key.
_NOT_A_KEY = re.compile(r"(?:frozenset|literal)\[.*\]|\[key\]")


def in_plain_words(error: ValidationError) -> str:
    """One line that names each wrong key, as a dotted path."""
    faults = []
    for fault in error.errors(include_input=False)[:10]:
        steps = (str(step) for step in fault["loc"])
        where = ".".join(step[:80] for step in steps if not _NOT_A_KEY.fullmatch(step))
        what = (
            _PATTERNS.get(fault.get("ctx", {}).get("pattern", ""))
            or _KINDS.get(fault["type"])
            or fault["msg"].removeprefix("Value error, ")
        )
        faults.append(f"{where}: {what}" if where else what)
    return "; ".join(faults)
