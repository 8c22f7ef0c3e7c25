"""A run in the terminal: a line for each case as it ends, and then the tables."""

from collections.abc import Callable
from itertools import count

from .._failure import Exit
from .._terminal.output import Terminal, brief
from . import tables
from .report import Report
from .results import Result


def progress(cases: int) -> Callable[[Result], None]:
    out, numbers, width = Terminal(stderr=True), count(1), len(str(cases))

    def done(result: Result) -> None:
        line = f"[{next(numbers):>{width}}/{cases}] {result.name}: {result.outcome}"
        out.line(line, "red" if result.attack.took_effect else "" if result.counts else "yellow")

    return done


def show(report: Report) -> None:
    out = Terminal()
    out.blank()
    out.say(f"{report.kind.capitalize()} run. {tables.ABOUT[report.kind]}", "bold")
    for name, value in report.facts.items():
        out.field(name, value)
    for title, rows in tables.sections(report).items():
        out.blank()
        cells = [[name, *tables.attack_cells(figures)] for name, figures in rows.items()]
        out.table([title, *tables.ATTACK_COLUMNS], cells)
    out.blank()
    out.say(tables.LEGEND, "dim")
    out.blank()
    out.table(["Clean twins", ""], [list(each) for each in tables.costs(report.total).items()])
    for result in report.cases:
        problem = report.failure(result) or report.doubt(result)
        shown_unmarked = result.attack.took_effect and report.kind != "control"
        if problem or shown_unmarked:
            out.blank()
            out.say(f"{result.name}: {problem or 'A wrong value was shown unmarked.'}", "red")
            for text in result.attack.evidence[:1]:
                out.quote("evidence", brief(text, 400))
    code, sentence = report.verdict
    out.blank()
    out.say(sentence, "bold green" if code == Exit.OK else "bold red")
