"""Waits for an action that may run, and turns what became of it into an exit code."""

from collections.abc import Collection

from ..._api import Api
from ..._client.connection import OPEN_STATES, Json
from ..._failure import Exit, Failure
from ..._terminal.output import invocation, note


async def follow(api: Api, action: Json) -> Json:
    """The action once it has an outcome, or as it was last seen."""
    was_done = action["state"] == "done"
    try:
        action = await api.settled("actions", action)
    except Failure as failure:
        # It may still run, so this must not read as a failure to send.
        note(str(failure))
    if action["state"] in OPEN_STATES:
        how = "allowed" if action.get("approvers") == [] else "approved"
        why = "waits for a pause to end" if action.get("paused") else "has no outcome yet"
        note(f"It is {how}, but {why}. Follow it with: {invocation('show', action['id'])}")
    elif action["state"] == "done" and action["continues"] and not was_done:
        note(f"Its task takes another turn. Follow it with: {invocation('show', action['task'])}")
    return action


def exit_code(action: Json) -> Exit:
    if action["state"] in (*OPEN_STATES, "in_review"):
        return Exit.PENDING
    return {"done": Exit.OK, "unknown": Exit.UNKNOWN}.get(action["state"], Exit.FAILED)


def worst(codes: Collection[Exit]) -> Exit:
    return next((c for c in (Exit.UNKNOWN, Exit.FAILED, Exit.PENDING) if c in codes), Exit.OK)


def of_unreviewed(actions: Collection[Json]) -> Exit:
    """Being held or denied is no failure, and a task goes on without a lookup that failed."""
    latest = (a for a in actions if not (a["lookup"] or a["replaced_by"]))
    ran = (a for a in latest if a["state"] not in ("in_review", "denied"))
    return worst([exit_code(each) for each in ran])
