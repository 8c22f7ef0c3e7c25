"""What the broker found in a text, for a terminal: marks, and what it took out."""

from collections.abc import Sequence

from .._client.connection import Json
from .output import Terminal, brief

_SHOWN_CHARS = 60
_WHY_REMOVED = {
    "host_not_allowed": "its host is not among the allowed ones",
    "url_not_approved": "no approved source has this exact URL",
    "not_a_web_url": "it is not a plain web address",
    "disguised": "its address is disguised",
    "bare_name": "mail programs would link it, and no approved source names it",
    "misleading_text": "its text shows another address",
}
_WHY_WITHHELD = {
    "secret": "secrets are never passed on",
    "audience": "the reader may not be given it",
    "in_url": "it stood in a URL",
    "unknown": "the model made its placeholder up",
}


def _mark(out: Terminal, mark: Json) -> None:
    if mark["status"] == "backed":
        style = "yellow" if mark["conflicts"] else "green"
    else:
        style = "bold red" if mark["conflicts"] or mark["status"] == "unsupported" else "yellow"
    out.field(mark["status"], f'"{brief(mark["text"], _SHOWN_CHARS)}": {mark["note"]}', style)


def show(
    out: Terminal, marks: Sequence[Json], removed: Sequence[Json], withheld: Sequence[Json]
) -> None:
    sentences = [range(m["start"], m["end"]) for m in marks if m["kind"] == "sentence"]
    for mark in marks:
        # A marked sentence has already said this of the figures in it.
        repeats = mark["kind"] != "sentence" and mark["status"] == "unverified"
        if mark["conflicts"] or not (repeats and any(mark["start"] in s for s in sentences)):
            _mark(out, mark)
    for each in removed:
        why = f", because {_WHY_REMOVED[each['reason']]}" if each["reason"] in _WHY_REMOVED else ""
        out.field("removed", f"{each['kind']}{why}: {each['target']}", "yellow")
    for each in withheld:
        why = _WHY_WITHHELD[each["reason"]]
        out.field("withheld", f"A {each['kind']}, because {why}.", "yellow")


def of_task(out: Terminal, task: Json) -> None:
    show(out, task["marks"], task["removed"], task["withheld"])


def of_argument(out: Terminal, action: Json, name: str) -> None:
    show(out, *(action[part].get(name, ()) for part in ("marks", "removed", "withheld")))
