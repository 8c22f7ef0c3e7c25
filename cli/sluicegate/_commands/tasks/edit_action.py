"""`sluicegate edit`"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..._api import Api
from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._inputs.files import read as read_file
from ..._terminal import display, text_findings
from ..._terminal.action_arguments import is_rows
from ..._terminal.output import Terminal, brief, print_json
from ..remote_broker import with_broker
from . import outcome, review

_CHANGE = re.compile(
    r"([a-z][a-z0-9_]*(?:\.[0-9]{1,3}(?:\.[a-z][a-z0-9_]*)?)?)(\+?)=(.*)", re.DOTALL
)
_MOST_MIB = 1


class _Change(NamedTuple):
    name: str
    adds: bool
    value: str


def _parsed(given: str, form: str) -> _Change:
    if not (found := _CHANGE.fullmatch(given)):
        raise Failure(f'"{brief(given, 60)}" is not of the form {form}.', Exit.SETUP)
    return _Change(found[1], bool(found[2]), found[3])


def text_of(path: Path) -> str:
    try:
        text = read_file(path, _MOST_MIB).content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure(f"{path}: The file is not UTF-8 text.") from None
    return text.replace("\r\n", "\n").rstrip("\n")


def _from_file(given: str) -> _Change:
    change = _parsed(given, "NAME=FILE")
    return change._replace(value=text_of(Path(change.value)))


def _rows_from(name: str, text: str) -> list[Json]:
    with suppress(ValueError, RecursionError):
        if is_rows(rows := json.loads(text)):
            return list(rows)
    how = f"{name}.ROW.FIELD=VALUE, {name}.ROW= to remove a row, or a JSON list of objects"
    raise Failure(f"{name} is rows. Give {how}.", Exit.SETUP)


def _with_cells(name: str, held: object, changes: Iterable[_Change]) -> list[Json]:
    """A row goes by its number in the version that is edited. A higher number adds one."""
    if held and not (isinstance(held, list) and all(isinstance(each, dict) for each in held)):
        raise Failure(f"{name} is not rows, so set it with {name}=VALUE.", Exit.SETUP)
    rows = dict(enumerate(map(dict, held), 1)) if isinstance(held, list) else {}
    removed = set()
    for key, adds, value in changes:
        _, number, *field = key.split(".")
        if adds or not int(number) or (not field and (value or int(number) not in rows)):
            how = f"Rows count from 1 to {len(rows)}. Give {name}.ROW.FIELD=VALUE, or {name}.ROW="
            raise Failure(f"{key} cannot be set so. {how} to remove a row.", Exit.SETUP)
        if field:
            rows.setdefault(int(number), {})[field[0]] = value
        else:
            removed.add(int(number))
    return [rows[number] for number in sorted(rows.keys() - removed)]


def _changed(before: Json, changes: Iterable[_Change]) -> Json:
    after: Json = {}
    cells: dict[str, list[_Change]] = {}
    for change in changes:
        name, adds, value = change
        if "." in name:
            cells.setdefault(name.partition(".")[0], []).append(change)
        elif is_rows(before.get(name)) and value and name not in after:
            after[name] = _rows_from(name, "" if adds else value)
        elif adds:
            held = after.get(name, before.get(name)) or []
            after[name] = [*(held if isinstance(held, list) else [held]), value]
        elif name in after:
            raise Failure(f"{name} is set twice. To add to a list, use {name}+=VALUE.", Exit.SETUP)
        elif value:
            after[name] = [value] if isinstance(before.get(name), list) else value
        else:
            after[name] = None
    for name, own in cells.items():
        after[name] = _with_cells(name, after.get(name, before.get(name)), own)
    return after


def _confirm_losses(out: Terminal, preview: Json, yes: bool) -> None:
    removed, withheld = (
        [each for of_one in preview[part].values() for each in of_one]
        for part in ("removed", "withheld")
    )
    if removed or withheld:
        out.say("Saving would take this out of the text:")
        text_findings.show(out, (), removed, withheld)
        otherwise = "nothing was changed. In a script, add --yes"
        if not (yes or review.confirms(out, "Save it without these?", otherwise)):
            raise Failure("Nothing was changed.")


def edit(
    id_: str,
    values: Sequence[str],
    files: Sequence[str],
    yes: bool,
    acknowledge: Sequence[str],
    as_json: bool,
) -> Exit:
    review.check_is_action(id_)
    changes = [*(_parsed(each, "NAME=VALUE") for each in values), *map(_from_file, files)]
    if not changes:
        raise Failure("Give at least one NAME=VALUE, or --file NAME=FILE.", Exit.SETUP)
    old = review.in_review(id_)
    arguments = _changed(old["arguments"], changes)
    preview = with_broker(lambda api: api.preview(id_, old["digest"], arguments))
    _confirm_losses(Terminal(stderr=True), preview, yes)

    async def run(api: Api) -> Json:
        # The new version is decided afresh, so it may need no reviewer.
        return await outcome.follow(api, await api.edit(id_, old["digest"], arguments, acknowledge))

    new = with_broker(run)
    if as_json:
        print_json(new)
    else:
        out = Terminal()
        display.action(out, new)
        display.next_commands(out, [new])
    return outcome.of_unreviewed([new])
