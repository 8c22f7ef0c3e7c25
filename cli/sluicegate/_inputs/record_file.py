"""Reads records from CSV, a JSON array or JSON Lines, as people and spreadsheets save them.

A fault in one row refuses that row. A fault that leaves the rows in doubt refuses the file.
"""

import csv
import io
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from typing import Any

from sluicegate_parser.decoding import encoding_of, guess_warnings

from .._failure import Failure
from .files import File

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
# How exports stop a spreadsheet from turning 007 into 7.
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
# A column of whole numbers that has gaps is often saved as 3.0. A longer tail could be thousands.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,19})(?:[.,]00?)?")
_SPACE = re.compile(r"\s*")
_NEXT_OBJECT = re.compile(r"\n(?=\{)|\Z")
_NOT_TEXT = "The file is not text in a supported encoding. Save it as CSV or JSON, in UTF-8."


@dataclass
class Row:
    """One record, or the `fault` that keeps it from being sent.

    `names` are its columns or keys, the empty ones too. `overlong` marks a row with more cells than
    its header and its fellows, of which the last are empty.
    """

    line: int
    id: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None
    names: tuple[str, ...] = ()
    overlong: bool = False


class _Unreadable(Exception):
    """Why the file as a whole is refused."""


class _Pairs(list[tuple[str, Any]]):
    """A JSON object that still has its repeated keys."""


def _decode(content: bytes) -> tuple[str, list[str]]:
    encoding = encoding_of(content)
    try:
        # Old editors end a file with Ctrl-Z, and some exports pad it with NUL.
        text = content.decode(encoding).rstrip("\x00\x1a")
    except UnicodeDecodeError:
        raise _Unreadable(_NOT_TEXT) from None
    if "\x00" in text:
        raise _Unreadable(_NOT_TEXT)
    return re.sub(r"\r{1,2}\n|\r", "\n", text.replace("\ufeff", "")), guess_warnings(encoding)


def _name(heading: str) -> str:
    """`Customer Email`, `customer-email` and `customerEmail` are all `customer_email`."""
    heading = unicodedata.normalize("NFKC", heading).strip()
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", heading).lower()


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _row(line: int, values: dict[str, Any]) -> Row:
    trimmed = {k: v.strip() if isinstance(v, str) else v for k, v in values.items()}
    fields = {name: value for name, value in trimmed.items() if value not in ("", None)}
    id_ = fields.pop("id", None)
    if id_ is None:
        return Row(line, fault="It has no id.")
    if not isinstance(id_, str):
        return Row(line, fault="Its id must be a number or printable text.")
    if unseen := next((each for each in id_ if not each.isprintable()), None):
        return Row(line, fault=f"Its id holds the invisible character U+{ord(unseen):04X}.")
    if isinstance(said := fields.get("_recreate"), str):
        fields["_recreate"] = {"true": True, "false": False}.get(said.lower(), said)
    if whole := _WHOLE_NUMBER.fullmatch(str(fields.get("_version"))):
        fields["_version"] = int(whole[1])
    if isinstance(fields.get("_readers"), str):
        # An empty list would open the record to all staff, so text never yields one.
        parts = (part.strip() for part in re.split(r"[;|\n]", fields.pop("_readers")))
        if readers := [part for part in parts if part]:
            fields["_readers"] = readers
        if any(re.search(r"[,\s](?:user|group):", reader) for reader in readers):
            return Row(line, id_, fault="Separate the _readers with ; or |.")
    return Row(line, id_, fields, names=tuple(n for n in values if n not in ("", "id")))


def _find_header(text: str, delimiters: str) -> tuple[int, str]:
    """How many lines stand above the first row with an `id` cell, and that row's delimiter."""
    found = []
    for delimiter in delimiters:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        above = 0
        with suppress(csv.Error):
            for cells in islice(reader, _ROWS_ABOVE_HEADER):
                names = [name for name in map(_name, cells) if name]
                if "id" in names and len(names) > 1:
                    found.append((above, -len(names), delimiter))
                    break
                above = reader.line_num
    if not found:
        raise _Unreadable(
            "No header row was found. It needs a column named id, and the fields. If the records'"
            " numbers stand under another heading, rename that to id."
        )
    above, _, delimiter = min(found)
    return above, delimiter


def _cells(text: str) -> Iterator[tuple[int, list[str]]]:
    """The header and each row below it that is not blank, with the line on which it starts."""
    declared = _SEP_LINE.match(text)
    above, delimiter = _find_header(text, declared[1] if declared else _DELIMITERS)
    lines = islice(io.StringIO(text), above, None)
    # Strict, or a quote that is never closed would swallow the rows after it unseen.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise _Unreadable(
            f"The row on line {line} is not valid CSV ({error}). Check its quotation marks."
        ) from None


def _table_rows(text: str) -> Iterator[Row]:
    (header_line, header), *rows = _cells(text)
    names = list(map(_name, header))
    if twice := _repeated(filter(None, names)):
        raise _Unreadable(f"The header on line {header_line} has the column {twice} twice.")
    needed = max(position for position, name in enumerate(names, 1) if name)
    # Such as the row numbers that pandas writes first.
    names[0] = names[0] or "column 1"
    # Some exports end every row with a separator.
    usual = max(len(header), min((len(cells) for _, cells in rows), default=0) * (len(rows) > 1))
    for line, cells in rows:
        if cells == header:
            continue  # Exports that were joined, or printed by the page, repeat it.
        padded = [*names, *[""] * (len(cells) - len(names))]
        pairs = [(name, cell.strip()) for name, cell in zip(padded, cells, strict=False)]
        stray = next((n for n, (name, cell) in enumerate(pairs, 1) if cell and not name), None)
        if len(cells) < needed:
            # Any of its cells may be the missing one, and then the rest are in wrong columns.
            yield Row(line, fault=f"It has {len(cells)} cell(s), but the header has {needed}.")
        elif stray:
            fault = f"Column {stray} has a value but no name. Quote cells that hold the separator."
            yield Row(line, fault=fault)
        else:
            formulas = ((name, cell, _TEXT_FORMULA.fullmatch(cell)) for name, cell in pairs)
            row = _row(line, {name: held[1] if held else cell for name, cell, held in formulas})
            row.overlong = len(cells) > usual
            yield row


def _object_row(line: int, value: object) -> Row:
    if not isinstance(value, _Pairs):
        return Row(line, fault="It is not a JSON object.")
    if twice := _repeated(_name(key) for key, _ in value):
        return Row(line, fault=f"It has the key {twice} twice.")
    # Sent on, an empty object would be an empty list, which as _readers opens the record.
    if nested := next((key for key, each in value if isinstance(each, _Pairs)), None):
        return Row(line, fault=f"The value of {nested} is an object. Records are flat.")
    return _row(line, {_name(key): each for key, each in value})


def _not_json(error: json.JSONDecodeError) -> str:
    return f"Not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."


def _json_rows(text: str) -> Iterator[Row]:
    # Numbers stay as they were written: 12.50 is an amount, and not the float 12.5.
    decoder = json.JSONDecoder(object_pairs_hook=_Pairs, parse_int=str, parse_float=str)

    def after_space(position: int) -> int:
        return found.end() if (found := _SPACE.match(text, position)) else position

    at, end = after_space(0), len(text.rstrip())
    in_array = text.startswith("[", at)
    if in_array:
        # Checked whole and then walked again, since only a walk learns each object's line.
        try:
            decoder.decode(text)
        except json.JSONDecodeError as error:
            raise _Unreadable(_not_json(error)) from None
        at, end = after_space(at + 1), end - 1
    line, counted = 1, 0
    while at < end:
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            yield Row(line, fault=_not_json(error))
            at = following.end() if (following := _NEXT_OBJECT.search(text, at)) else end
            continue
        yield _object_row(line, value)
        at = after_space(at)
        if text.startswith(",", at):
            at = after_space(at + 1)


def _refuse_shared_ids(rows: Sequence[Row]) -> None:
    """All of them, since nothing says which is right."""
    by_id = defaultdict(list)
    for row in rows:
        by_id[unicodedata.normalize("NFC", row.id)].append(row)
    for id_, sharing in by_id.items():
        if id_ and len(sharing) > 1:
            lines = ", ".join(str(row.line) for row in sharing[:10])
            for row in sharing:
                row.fault = f"The id is used {len(sharing)} times (lines {lines})."


def read(file: File) -> tuple[list[Row], list[str]]:
    """The file's rows in order, and warnings about the file."""
    extension = PurePath(file.name).suffix.lower()
    try:
        text, warnings = _decode(file.content)
        is_json = extension in (".json", ".jsonl", ".ndjson") or (
            extension not in (".csv", ".tsv") and text.lstrip().startswith(("[", "{"))
        )
        rows = list(_json_rows(text) if is_json else _table_rows(text))
    except _Unreadable as cause:
        raise Failure(f"{file.name}: {cause}") from None
    except RecursionError:
        raise Failure(f"{file.name}: The JSON is nested too deeply.") from None
    if not rows:
        raise Failure(f"{file.name}: The file holds no records.")
    _refuse_shared_ids(rows)
    return rows, warnings
