"""What a change of configuration touches, for `check --against` and for `reload`."""

from pathlib import Path

from sluicegate_broker.config.folder import Files
from sluicegate_broker.config.outline import Outline

from ..._client.connection import Json, checked_url
from ..._failure import Exit, Failure
from ..._terminal.output import Terminal
from .as_operator import as_operator

_OF_ACTIONS = {
    "held_again": "carried over, and held for review again",
    "superseded": "superseded, and not sent",
    "unknown": "left unknown, since an earlier attempt may have taken effect",
}
_OF_THOSE_HELD = {
    "losing_approvals": "losing approvals",
    "were_unreviewed": "that would have run unreviewed",
}
_OF_TASKS = {
    "tasks_held": "any call is judged by the new rules, and held for review or superseded",
    "tasks_losing_tool": "no call is sent",
    "tasks_rerouted": "any call goes through the changed connector",
}


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def preview(folder: Path, url: str) -> Json:
    """For a folder that has been found valid."""
    try:
        url = checked_url(url, "--against")
    except ValueError as error:
        raise Failure(str(error), Exit.SETUP) from None
    outline = Outline.of(Files(folder)).model_dump(mode="json", exclude_unset=True)
    return as_operator(
        lambda api: api.call("POST", "configuration", "preview", body=outline), folder, url
    )


def show(out: Terminal, impact: Json, verb: str) -> None:
    actions = (
        f"{impact['touched_actions']:,} of {_some(impact['pending_actions'], 'pending action')}"
    )
    tasks = f"{impact['touched_tasks']:,} of {_some(impact['running_tasks'], 'running task')}"
    out.line(f"The change {verb} {actions} and {tasks}.", "bold yellow" if impact["items"] else "")
    for item in impact["items"]:
        out.line(f"  {item['tool']} in {item['workflow']}", "bold")
        for key, words in _OF_ACTIONS.items():
            if item[key]:
                among = [f"{item[k]:,} {w}" for k, w in _OF_THOSE_HELD.items() if item[k]]
                more = f" ({', '.join(among)})" if among and key == "held_again" else ""
                out.line(f"    {_some(item[key], 'action')}: {words}{more}")
        for key, words in _OF_TASKS.items():
            if item[key]:
                out.line(f"    {_some(item[key], 'running task')}: {words}")
