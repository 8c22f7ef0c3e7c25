"""One of the operator's files, which knows the line of each key or rule that is at fault."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..validation_errors import KeyPath, each_fault, with_key

_TOML_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_LEADING_KEY = re.compile(r"([\w.]+): (.*)", re.DOTALL)
_CEDAR_STRING = r'"(?:[^"\\]|\\.)*+"'
_CEDAR_COMMENT = re.compile(rf"({_CEDAR_STRING})|//[^\n]*", re.DOTALL)
_CEDAR_RULE = re.compile(rf"(?=\S)(?:{_CEDAR_STRING}|[^;])*+;?", re.DOTALL)


@dataclass(frozen=True)
class Fault:
    path: Path
    # None if the file as a whole is at fault.
    line: int | None
    text: str

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.text}"


def _at(value: Any, path: KeyPath) -> Any:
    """What the path leads to, or None, which TOML cannot hold."""
    try:
        for step in path:
            value = None if isinstance(value, str) else value[step]
    except (LookupError, TypeError):
        return None
    return value


def _line_of(text: str, path: KeyPath) -> int:
    """tomllib keeps no places, so this finds the shortest start of the file that has the key."""
    lines = text.split("\n")

    def reached(line: int) -> bool:
        for end in range(line, len(lines) + 1):
            # The bracket ends a list early, so that each of its items has a line of its own.
            for closing in ("", "]"):
                with suppress(tomllib.TOMLDecodeError):
                    return _at(tomllib.loads("\n".join([*lines[:end], closing])), path) is not None
        return True

    return bisect_left(range(len(lines)), True, lo=1, key=reached)


class ConfigFile:
    """Faults are added to a list and not raised, so that one run reports them all."""

    def __init__(self, path: Path, faults: list[Fault]) -> None:
        self.path = path
        self.text = ""
        self._faults = faults
        self._table: dict[str, Any] = {}

    def read(self) -> str:
        self.text = self.path.read_text("utf-8-sig")
        return self.text

    def read_toml(self) -> dict[str, Any]:
        self._table = tomllib.loads(self.read())
        return self._table

    def rules(self) -> Iterator[tuple[int, str]]:
        """Each Cedar rule without its comments, and the line on which it starts."""
        text = _CEDAR_COMMENT.sub(lambda found: found[1] or "", self.text)
        for found in _CEDAR_RULE.finditer(text):
            yield text.count("\n", 0, found.start()) + 1, found[0]

    def fault(self, line: int | None, text: str) -> None:
        if (fault := Fault(self.path, line, text)) not in self._faults:
            self._faults.append(fault)

    def _fault_at(self, path: KeyPath, cause: str) -> None:
        named = _LEADING_KEY.fullmatch(cause)
        if named and _at(self._table, longer := (*path, *named[1].split("."))) is not None:
            path, cause = longer, named[2]
        # Pydantic's path also holds the tags of unions, which are not keys in the file.
        written: KeyPath = ()
        for step in path:
            if _at(self._table, (*written, step)) is not None:
                written = (*written, step)
        key = (*written, path[-1]) if cause == "is missing" else written
        self.fault(_line_of(self.text, written), with_key(key, cause))

    @contextmanager
    def at(self, *path: str) -> Iterator[None]:
        """An error within ends the block, and becomes a fault at or below this key."""
        try:
            yield
        except OSError as error:
            self.fault(None, str(error.strerror))
        except UnicodeDecodeError as error:
            self.fault(error.object.count(b"\n", 0, error.start) + 1, "save the file as UTF-8")
        except RecursionError:
            self.fault(None, "it is nested too deeply")
        except tomllib.TOMLDecodeError as error:
            place = _TOML_PLACE.search(str(error))
            line = int(place[1]) if place and place[1] else self.text.rstrip().count("\n") + 1
            self.fault(line, f"not valid TOML: {_TOML_PLACE.sub('', str(error))}")
        except ValidationError as error:
            for below, cause in each_fault(error):
                self._fault_at((*path, *below), cause)
        except ValueError as error:
            self._fault_at(path, str(error))
