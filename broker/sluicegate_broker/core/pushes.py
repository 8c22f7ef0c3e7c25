"""What a push makes of a record, or why it is refused."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from . import money
from .access import Reader
from .base import Refusal, quoted
from .records import Record, RecordKind
from .values import checked, exact

_VERSION: TypeAdapter[int] = TypeAdapter(Annotated[StrictInt, Field(ge=1, lt=2**62)])
_READERS: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[Reader], Field(max_length=200)])


def _invalid(detail: str) -> Refusal:
    return Refusal("invalid", "invalid_record", detail)


def _currency(kind: RecordKind, body: dict[str, Any]) -> str | None:
    """With one currency field, all of a record's money is in that currency."""
    match [body.get(name) for name, spec in kind.fields.items() if spec.type == "currency"]:
        case [str(currency)]:
            return currency
    return None


def _amount(given: object, currency: str | None) -> object:
    if not isinstance(given, str):
        return given
    amount, ambiguous = money.read(given, currency)
    if ambiguous:
        raise ValueError(f"could mean {' or '.join(money.readings(given))}. Leave out the grouping")
    whole = exact(checked("money", amount), currency) if currency else amount
    if whole is None:
        raise ValueError("has more decimals than its currency")
    return whole


def _fields(kind: RecordKind, body: dict[str, Any]) -> dict[str, str]:
    if unknown := sorted(body.keys() - kind.fields.keys() - {"_version", "_readers", "_recreate"}):
        known = ", ".join(kind.fields)
        raise _invalid(f"Unknown field {quoted(unknown[0])}. The fields are: {known}.")
    fields = {}
    for name, spec in kind.fields.items():
        if body.get(name) is None:
            if spec.required:
                raise _invalid(f"The field {name} is missing.")
            continue
        try:
            is_money = spec.type == "money"
            given = _amount(body[name], _currency(kind, body)) if is_money else body[name]
            fields[name] = spec.checked(given)
        except ValueError as error:
            raise _invalid(f"The field {name} {error}.") from None
    return fields


def _readers_left(erased: Sequence[Record]) -> frozenset[str]:
    """Where look-alikes were erased, those of the latest that was restricted."""
    restricted = [each for each in erased if each.readers]
    return max(restricted, key=lambda each: each.version).readers if restricted else frozenset()


def revise(
    name: str,
    kind: RecordKind,
    id_: str,
    body: dict[str, Any],
    current: Record | None,
    erased: Sequence[Record] = (),
) -> Record:
    """The record after a push. A push that changes nothing returns `current` itself.

    With no `current`, `erased` is what is left of the records that had this id.
    """
    fields = _fields(kind, body)
    # Left out, the readers stay: a push that forgets them must not open a restricted record.
    readers = current.readers if current else _readers_left(erased)
    try:
        if "_readers" in body:
            readers = frozenset(_READERS.validate_python(body["_readers"], strict=True))
    except ValidationError:
        raise _invalid('_readers must list at most 200 of "user:ID" or "group:NAME".') from None
    try:
        version = _VERSION.validate_python(body["_version"]) if "_version" in body else None
    except ValidationError:
        raise _invalid("_version must be a whole number from 1.") from None
    if not isinstance(recreate := body.get("_recreate", False), bool):
        raise _invalid("_recreate must be true or false.")

    stored = current.version if current else max((each.version for each in erased), default=0)
    if erased and not recreate and (version or 0) <= stored:
        detail = (
            f"This {name} has been erased. Delete it where it came from. If it is meant to exist "
            f"again, push it with _recreate set to true, or with a _version above {stored}."
        )
        raise Refusal("conflict", "erased", detail)
    unchanged = current is not None and (current.fields, current.readers) == (fields, readers)
    if current and unchanged and version in (None, stored):
        return current
    if current and version is not None and version <= stored:
        detail = f"Version {version} is not newer than the stored version {stored}."
        raise Refusal("conflict", "stale_version", detail)
    return Record(kind=name, id=id_, version=version or stored + 1, fields=fields, readers=readers)
