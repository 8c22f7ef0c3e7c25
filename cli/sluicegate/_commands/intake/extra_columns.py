"""Leaves out of an import the columns that its kind of record does not declare.

A push replaces all of a record's fields, and a new record with no readers is open. So a column
that may have been meant as a field, or as `_readers`, is never just left out.
"""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from functools import cache

from ..._failure import Failure
from ..._inputs.record_file import Row

_SPECIAL = ("_readers", "_version", "_recreate")
_A_READER = re.compile(r"\b(?:user|group) ?:\s*\S", re.IGNORECASE)
_MAX_NAMED = 10


def _meant(name: str, missing: Collection[str]) -> str | None:
    """Which of the columns that a row lacks this one resembles."""
    # `version` and `created` are common in exports, and leaving them out opens or blanks nothing.
    among = [each for each in missing if name.startswith("_") or each not in _SPECIAL[1:]]
    words = set(re.findall(r"[^\W_]+", name))
    sharing = (each for each in among if words & {*each.split("_"), each.strip("_s")})
    return next(iter(get_close_matches(name, among, 1, 0.7)), None) or next(sharing, None)


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def leave_out(file: str, rows: Sequence[Row], declared: Sequence[str]) -> list[str]:
    """Take the extra columns from the rows, and give their names. A row in doubt gets a fault."""
    known = (*declared, *_SPECIAL)

    @cache
    def misspelt(names: tuple[str, ...], advice: str = "Rename it, or remove it.") -> str | None:
        missing = [each for each in known if each not in names]
        for name in names:
            if meant := name not in known and _meant(name, missing):
                return f"The column {name} looks like {meant}. {advice}"
        return None

    sound = [row for row in rows if not row.fault]
    faults = {misspelt(row.names) for row in sound}
    if len(faults) == 1 and (fault := faults.pop()):
        raise Failure(f"{file}: {fault} Nothing was imported.")
    for row in sound:
        filled = tuple(name for name, value in row.fields.items() if value != [])
        extra = {name: row.fields.pop(name) for name in list(row.fields) if name not in known}
        readers = next((name for name, v in extra.items() if _A_READER.search(str(v))), None)
        if fault := misspelt(row.names) or misspelt(filled, "This row fills only the former."):
            row.fault = fault
        elif readers and "_readers" not in filled:
            row.fault = f"The column {readers} seems to name readers. Put them under _readers."
        elif extra and row.overlong:
            # The end of a field may have slid into the column that is left out.
            row.fault = "It has more cells than the header. Quote cells that hold the separator."
    return list(dict.fromkeys(name for row in sound for name in row.names if name not in known))


def notice(kind: str, rows: Sequence[Row], declared: Sequence[str], extra: Sequence[str]) -> str:
    said = f"Left out the column(s) {_listed(extra)}, since a {kind} has no such field."
    given = {name for row in rows for name in row.names}
    if missing := [name for name in declared if name not in given]:
        said += f" The file has no column for {_listed(missing)}."
    return said
