"""Where a value came from, as it is stored with a decision and shown to people."""

from collections.abc import Iterator, Mapping
from typing import Literal

from .base import Value


class Provenance(Value):
    """`trusted` means that trusted state alone fixed the value: no model wrote or picked it."""

    source: Literal["bound", "result", "choice", "evidence", "text", "rows"]
    type: str
    trusted: bool
    taken_from: str | None = None
    # The call whose result it is.
    action: str | None = None
    # What the model asked for instead of a bound value.
    attempted: str | None = None
    # Documents whose facts state the value, or the attempt.
    documents: tuple[str, ...] = ()
    # One fact that states the value, or one for each value of a list.
    quote: str | None = None
    # What the record holds, where the value could have equalled a field and does not.
    on_record: str | None = None
    # Why the amount may not be what its writer meant, and the words that leave it open.
    doubt: Literal["ambiguous_amount", "other_currency"] | None = None
    written: str | None = None
    # That of each cell.
    rows: tuple[dict[str, "Provenance"], ...] = ()


def with_cells(provenance: Mapping[str, Provenance]) -> Iterator[tuple[str, Provenance]]:
    """Each argument and, as ROWS.FIELD, each of its cells."""
    for key, found in provenance.items():
        yield key, found
        yield from ((f"{key}.{name}", cell) for row in found.rows for name, cell in row.items())
