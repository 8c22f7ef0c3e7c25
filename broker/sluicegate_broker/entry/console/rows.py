"""An argument that is rows, as a table to read or to edit. Each cell keeps its own source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...app.shown_documents import Quote, QuotedDocument
from ...core.approval import Action
from ...core.exposure import ExposedDocument
from ...core.mentions import mentions
from ...core.provenance import Provenance
from ...core.workflow import MAX_ROWS, Evidence, Row, Rows
from . import values

# How many rows one edit can add.
_BLANK_ROWS = 20
# How many lines are searched for one cell's value.
_MOST_LINES = 20


@dataclass(frozen=True)
class Column:
    name: str
    is_number: bool
    # As for a `values.Line`.
    control: str | None
    options: dict[str, str]


@dataclass(frozen=True)
class Cell:
    value: str
    found: Provenance
    origin: str
    # The line that states it, and where that stands.
    line: str = ""
    document: ExposedDocument | None = None
    quote: Quote | None = None

    @property
    def is_doubted(self) -> bool:
        found = self.found
        unstated = found.source == "evidence" and not (found.trusted or found.documents)
        return unstated or bool(found.doubt or found.on_record) or found.attempted is not None


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[dict[str, Cell]]
    sums_to: str | None
    summed: str | None
    # With the blank ones.
    rows_in_form: int


def _specs(action: Action) -> dict[str, Rows]:
    return {name: each for name, each in action.tool.arguments.items() if isinstance(each, Rows)}


def _held(action: Action, name: str) -> list[Row]:
    return [each for each in action.decision.arguments.get(name, ()) if isinstance(each, dict)]


def _columns(action: Action, name: str) -> list[Column]:
    rows = _held(action, name)
    return [
        Column(
            field,
            spec.type in ("money", "integer"),
            *values.control_of(action, f"{name}.{field}", [r[field] for r in rows if field in r]),
        )
        for field, spec in _specs(action)[name].fields.items()
    ]


def _cell(
    action: Action, key: str, row: Row, found: Provenance, shown: Sequence[QuotedDocument]
) -> Cell:
    field, spec = key.partition(".")[2], action.tool.parts[key]
    value, origin = row[field], values.origin(action, key, found)
    if not (isinstance(spec, Evidence) and found.quote):
        return Cell(value, found, origin)
    currency = action.tool.cost(action.decision.arguments).currency or None
    # Two rows can have one price, so the line that also has the row's longest words comes first.
    words = max((text for name, text in row.items() if name != field), key=len, default=value)
    quotes = [(e.document, q) for e in shown if e.document.id in found.documents for q in e.quotes]
    lines = [(line, *at) for at in quotes if words in at[1].text for line in at[1].text.split("\n")]
    # Short words can stand on every line of every quote.
    lines = [each for each in lines if words in each[0]][:_MOST_LINES]
    own = [at for at in quotes if at[1].text == found.quote][:1]
    lines += [(line, *at) for at in own for line in (*found.quote.split("\n"), found.quote)]
    stating = (each for each in lines if any(mentions(spec.type, value, each[0], currency)))
    return Cell(value, found, origin, *next(stating, ()))


def tables(action: Action, shown: Sequence[QuotedDocument]) -> dict[str, Table]:
    """By argument, of an action that is neither denied nor erased."""
    found = {}
    for name, spec in _specs(action).items():
        held = _held(action, name)
        sources = action.decision.provenance[name].rows if held else ()
        rows = [
            {key: _cell(action, f"{name}.{key}", row, each, shown) for key, each in cells.items()}
            for row, cells in zip(held, sources, strict=True)
        ]
        in_form = min(len(rows) + _BLANK_ROWS, MAX_ROWS)
        found[name] = Table(_columns(action, name), rows, spec.sums_to, spec.summed, in_form)
    return found


def changes(action: Action, form: Mapping[str, str]) -> dict[str, list[Row]]:
    """The rows that a form has changed, without those that it removes or leaves blank."""
    changed = {}
    for name in _specs(action):
        fields = [each.name for each in _columns(action, name) if each.control]
        prefixes = (f"argument.{name}.{number}" for number in range(1, MAX_ROWS + 1))
        sent = [at for at in prefixes if any(f"{at}.{field}" in form for field in fields)]
        typed = (
            {field: text for field in fields if (text := form.get(f"{at}.{field}", "")).strip()}
            for at in sent
            if f"remove.{at}" not in form
        )
        rows = [each for each in typed if each]
        before = [
            {field: row[field] for field in fields if field in row} for row in _held(action, name)
        ]
        if sent and rows != before:
            changed[name] = rows
    return changed
