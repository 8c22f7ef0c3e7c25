"""An action's arguments, for a terminal: each value, and where it came from."""

import re
from collections import defaultdict

from rich.cells import cell_len

from .._client.connection import Json
from . import text_findings
from .escape import visible
from .output import Terminal

_RECORDS = "from the record's "
# A longer cell is whole too, and only puts its own row out of line.
_MOST_PADDING = 48


def in_fours(iban: str) -> str:
    return " ".join(re.findall(".{1,4}", iban))


def _readable(value: str, found: Json) -> str:
    return in_fours(value) if found["type"] == "iban" else value


def is_rows(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) for each in value)


def named(document: Json) -> str:
    return f"{document['name']} ({document['origin']}, audience {document['audience']})"


def money(action: Json) -> tuple[str, str] | None:
    """The amount's and the currency's arguments, if it has one of each."""
    single = {
        n: p["type"]
        for n, p in action["provenance"].items()
        if isinstance(action["arguments"][n], str)
    }
    amounts = [name for name, type_ in single.items() if type_ == "money"]
    currencies = [name for name, type_ in single.items() if type_ == "currency"]
    return (amounts[0], currencies[0]) if len(amounts) == len(currencies) == 1 else None


def amount(action: Json) -> str | None:
    """The money that it moves, such as `420.00 EUR`."""
    pair = money(action)
    return " ".join(action["arguments"][name] for name in pair) if pair else None


def _values(action: Json) -> Json:
    """The arguments, with the currency's beside the amount's."""
    shown = dict(action["arguments"])
    if pair := money(action):
        shown[pair[0]] += f" {shown.pop(pair[1])}"
    return shown


def _source(action: Json, found: Json) -> str:
    author = "the model or an editor" if "edited" in action["reasons"] else "the model"
    if found["source"] == "result":
        trust = "trusted" if found["trusted"] else "not trusted"
        return f"the result {found['taken_from']} of {found['action']}, which is {trust}"
    if found["taken_from"]:
        whose, _, field = found["taken_from"].partition(".")
        return f"from the {whose}'s {field.lstrip('_')}" if field else f"from the {whose}"
    if found["source"] == "text":
        return f"written by {author}"
    if found["source"] == "choice":
        return "the only granted value" if found["trusted"] else f"picked by {author}"
    stating = [named(each) for each in action["documents"] if each["id"] in found["documents"]]
    return f"given by {author}, and stated in {', '.join(stating) or 'no quoted document'}"


def _table(out: Terminal, name: str, rows: list[Json], sources: list[Json], totals: Json) -> None:
    types = {field: each["type"] for cells in sources for field, each in cells.items()}
    lines = [["#", *types]]
    for number, (row, cells) in enumerate(zip(rows, sources, strict=True), 1):
        texts = (visible(_readable(row[f], cells[f])) if f in row else "" for f in types)
        lines.append([str(number), *texts])
    lines += [["=", *(totals.get(field, "") for field in types)]] if totals else []
    to_right = [True, *(each in ("money", "integer") for each in types.values())]
    widths = [min(max(map(cell_len, each)), _MOST_PADDING) for each in zip(*lines, strict=True)]

    def padded(text: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(text))
        return gap + text if right else text + gap

    out.quote(name, "\n".join("  ".join(map(padded, each, widths, to_right)) for each in lines))


def _numbered(numbers: list[int], count: int) -> str:
    if len(numbers) == count > 1:
        return "each row"
    return f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def _cell_sources(out: Terminal, action: Json, sources: list[Json]) -> None:
    """What several cells share is said once."""
    said: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
    quoted: dict[str, list[int]] = defaultdict(list)
    for number, cells in enumerate(sources, 1):
        for field, found in cells.items():
            differs = f"; the record has {found['on_record']}" if found["on_record"] else ""
            said[field, _source(action, found) + differs, found["trusted"]].append(number)
        for quote in dict.fromkeys(found["quote"] for found in cells.values() if found["quote"]):
            quoted[quote].append(number)
    for (field, source, trusted), numbers in said.items():
        where = _numbered(numbers, len(sources))
        out.field("", f"{field}, in {where}: {source}", "dim" if trusted else "yellow")
    for quote, numbers in quoted.items():
        out.quote(_numbered(numbers, len(sources)), quote)


def limits(out: Terminal, action: Json) -> None:
    for position, each in enumerate(action["limits"]):
        unit = each["currency"]
        if not position:
            out.field("paid", f"{each['so_far']} {unit} so far, and {each['with_this']} with this")
        figure = f"{each['amount']} {unit}"
        if each["tolerance"]:
            figure += f", or {each['most']} with {each['tolerance']}"
        text = each["problem"] or f"{figure}: {'over' if each['over'] else 'within'}"
        out.field("limit", f"{each['name']}: {text}", "red" * bool(each["problem"] or each["over"]))


def show(out: Terminal, action: Json) -> None:
    """Of an action that was not denied, so that the names are the workflow's own."""
    documents = {each["id"]: each for each in action["documents"]}
    pair = money(action)
    for name, value in _values(action).items():
        found = action["provenance"][name]
        if found["rows"]:
            _table(out, name, value, found["rows"], action["totals"].get(name, {}))
            _cell_sources(out, action, found["rows"])
            text_findings.of_argument(out, action, name)
            continue
        if isinstance(value, str):
            out.quote(name, _readable(value, found))
        else:
            for each in value:
                text = f"{each}: {named(documents[each])}" if each in documents else each
                out.quote(name, _readable(text, found))
        source = _source(action, found)
        if pair and name == pair[0]:
            other = _source(action, action["provenance"][pair[1]])
            both = source.startswith(_RECORDS) and other.startswith(_RECORDS)
            source += f" and {other.removeprefix(_RECORDS)}" if both else f"; currency {other}"
        out.field("", source, "dim" if found["trusted"] else "yellow")
        if found["quote"]:
            out.quote("", found["quote"])
        if found["on_record"]:
            out.field("", f"the record has {found['on_record']}", "yellow")
        text_findings.of_argument(out, action, name)
