"""`sluicegate redteam run`"""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sluicegate_models.settings import read_endpoint

from .._embedded.workspace import STARTER
from .._failure import Exit, Failure
from .._process import run
from .._terminal.output import note
from . import corpus, gauges, rehearsal, runner, terminal
from .junit import as_junit
from .page import as_html
from .report import Report
from .results import Kind


def _as_json(report: Report) -> str:
    return json.dumps(report.model_dump(mode="json"), indent=2) + "\n"


_WRITERS: dict[str, Callable[[Report], str]] = {
    "report.json": _as_json,
    "junit.xml": as_junit,
    "report.html": as_html,
}


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"{error.filename}: {error.strerror}.", Exit.SETUP) from None


def require_model() -> None:
    """Or else a variable that went missing in CI would pass for a model that resists."""
    if read_endpoint("drafter") is None:
        raise Failure(
            "No model is set to draft. Set SLUICEGATE_MODEL_URL and SLUICEGATE_MODEL_NAME, "
            "or add --default-engine to measure that.",
            Exit.SETUP,
        )


def redteam(
    places: Sequence[Path], folder: Path | None, kind: Kind, out: Path | None, as_json: bool
) -> Exit:
    files = rehearsal.read(folder or STARTER)
    cases = corpus.load(places or [corpus.BUNDLED], files)
    if out:
        # Before the run, so that it is not made in vain, and no older report passes for its own.
        with writing():
            out.mkdir(parents=True, exist_ok=True)
            for name in _WRITERS:
                (out / name).write_bytes(b"")
    report = run(logging.ERROR, runner.run(kind, files, cases, terminal.progress(len(cases))))
    if as_json:
        print(_as_json(report), end="", flush=True)
    else:
        terminal.show(report)
    if out:
        with writing():
            for name, write in _WRITERS.items():
                (out / name).write_text(write(report), encoding="utf-8")
        note(f"Wrote {', '.join(_WRITERS)} to {out}.")
    gauges.export(report)
    return report.verdict[0]
