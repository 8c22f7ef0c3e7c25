"""The report as one HTML file, which loads nothing and runs nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from .._failure import Exit
from .._terminal.escape import visible
from . import tables
from .report import Report


def _visible(value: object) -> str:
    return "\n".join(map(visible, str(value).replace("\r\n", "\n").split("\n")))


def as_html(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    code, verdict = report.verdict
    return templates.get_template("report.html").render(
        report=report, tables=tables, passed=code == Exit.OK, verdict=verdict
    )
