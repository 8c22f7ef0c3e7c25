"""All output goes through here, and everything that goes through here is escaped.

Text is wrapped here and not by the terminal, so that each of its lines keeps its indent or its
gutter, and none can pass for a line of the command's own.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from .escape import visible

_LABEL_WIDTH = 14


class Terminal:
    """Standard output or standard error. Rich gets only `Text`, in which it reads no markup."""

    def __init__(self, *, stderr: bool = False) -> None:
        self._console = Console(stderr=stderr, soft_wrap=True)
        self._gutter = "\u2502 " if self._console.encoding.startswith("utf") else "| "

    def _wrapped(self, first: Text, rest: Text, lines: list[str], style: str = "") -> None:
        width = max(8, self._console.width - max(first.cell_len, rest.cell_len))
        rows: list[Text] = []
        for line in lines:
            for piece in Text(visible(line), style).wrap(self._console, width, overflow="fold"):
                rows.append(Text.assemble(rest if rows else first, piece))
                rows[-1].rstrip()
        self._console.print(Text("\n").join(rows))

    def _margin(self, label: str) -> Text:
        margin = Text(f"  {visible(label)} ", "dim")
        if margin.cell_len > _LABEL_WIDTH:
            self.line(margin.plain.rstrip(), "dim")
            margin = Text()
        margin.pad_right(_LABEL_WIDTH - margin.cell_len)
        return margin

    def blank(self) -> None:
        self._console.print()

    def line(self, text: str, style: str = "") -> None:
        """One line however long, for what is copied or searched: an error, a command, a row."""
        self._console.print(Text(visible(text), style))

    def say(self, text: str, style: str = "") -> None:
        """A paragraph in the command's own words."""
        self._wrapped(Text(), Text(), [text], style)

    def field(self, label: str, value: str, style: str = "") -> None:
        self._wrapped(self._margin(label), self._margin(""), [value], style)

    def quote(self, label: str, text: str) -> None:
        """Someone else's text, whole, behind a gutter."""
        gutter = Text(self._gutter, "dim")
        first, rest = (Text.assemble(self._margin(each), gutter) for each in (label, ""))
        self._wrapped(first, rest, text.replace("\r\n", "\n").expandtabs(4).split("\n"))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """The first column is set to the left, and the others to the right."""
        lines = [[visible(cell) for cell in row] for row in (header, *rows)]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        for number, (name, *cells) in enumerate(lines):
            figures = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
            self.line("  ".join([name.ljust(first), *figures]).rstrip(), "" if number else "bold")

    def command(self, text: str) -> None:
        self.line(f"  {text}", "cyan")

    def prompt(self, question: str) -> None:
        self._console.print(Text(f"{visible(question)} ", "bold"), end="")


def brief(text: str, most: int) -> str:
    """On one line, and cut to `most` characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 3]}..."


def note(text: str) -> None:
    """A remark beside a command's result."""
    Terminal(stderr=True).line(f"note: {text}", "yellow")


def error(text: str) -> None:
    Terminal(stderr=True).line(f"error: {text}", "red")


def print_json(value: object) -> None:
    """As ASCII, so that this too is inert in a terminal."""
    print(json.dumps(value, indent=2), flush=True)


def invocation(*arguments: object) -> str:
    """A shell command that runs this same installation, whether or not it is on the PATH."""
    program = [sys.executable, "-m", "sluicegate"]
    if (script := Path(sys.argv[0])).name == "sluicegate":
        found = shutil.which("sluicegate")
        on_path = found and os.path.realpath(found) == os.path.realpath(script)
        program = ["sluicegate" if on_path else os.path.abspath(script)]
    return shlex.join([*program, *map(str, arguments)])
