"""The forms on an action's screen, as calls of the use cases, which make every check."""

import hashlib
import json
from contextlib import suppress

from fastapi import APIRouter, Response

from ...app import action_details, actions, review_queue, warnings
from ...app.caller import Caller
from ...app.inputs import validated
from ...app.views import ActionView
from ...app.warnings import ReviewWarning
from ...core.base import Refusal, not_found
from . import queue, values
from .review import screen, tick_for
from .visit import Visit, Visitor

router = APIRouter()
VERBS = ("approve", "edit", "reject", "cancel", "settle")


def _changes(visit: Visit, lines: list[values.Line]) -> dict[str, object]:
    changes: dict[str, object] = {}
    for line in (each for each in lines if each.control):
        given = [value for value in visit.all(f"argument.{line.name}") if value]
        if sorted(given) != sorted(value.replace("\r\n", "\n") for value in line.values):
            changes[line.name] = given if line.control == "several" else "".join(given[:1])
    if not changes:
        raise Refusal("invalid", "nothing_changed", "Nothing was changed.")
    return changes


async def _before_saving(visit: Visit, id_: str, body: dict[str, object]) -> list[ReviewWarning]:
    """What an editor is told first. If the edit is refused, making it says why."""
    with suppress(Refusal):
        new = await actions.preview(visit.caller, id_, validated(actions.Edit, body))
        removed = [each for of_one in new.removed.values() for each in of_one]
        withheld = [each for of_one in new.withheld.values() for each in of_one]
        red = [each for each in new.warnings if each.level == "red" and new.sends_at_once]
        return [*red, *warnings.of_text((), removed, withheld)]
    return []


async def _carry_out(
    caller: Caller, id_: str, verb: str, body: dict[str, object], as_first: bool
) -> ActionView:
    match verb:
        case "approve":
            asked = validated(actions.Approval, body)
            return await actions.approve(caller, id_, asked, as_first=as_first)
        case "edit":
            return await actions.edit(caller, id_, validated(actions.Edit, body))
        case "reject":
            return await actions.reject(caller, id_, validated(actions.Rejection, body))
        case "cancel":
            return await actions.cancel(caller, id_, validated(actions.Cancellation, body))
    return await actions.settle(caller, id_, validated(actions.Settlement, body))


async def _act(visit: Visit, id_: str, verb: str) -> Response | str:
    """Gives the id of the action that it made or changed, or else a page that asks first."""
    form = await visit.form()
    body: dict[str, object] = {
        name: form[name].strip()
        for name in ("digest", "reason", "outcome", "reference")
        if form.get(name, "").strip()
    }
    if verb in ("approve", "edit"):
        opened = await action_details.opened(visit.caller, id_)
        view = opened.view
        shown = [each for each in view.warnings if each.level == "red"]
        if verb == "edit":
            lines = values.lines(opened.action, view) if opened.is_whole else []
            body["arguments"] = _changes(visit, lines)
            shown = await _before_saving(visit, id_, body)
        if form.get("acknowledged", "") == tick_for(shown, opened.latest_message):
            body["acknowledge"] = sorted({each.code for each in shown})
        elif verb == "edit" and shown:
            return await screen(visit, id_, verb, before_saving=shown)
    # The same form again is a double click, and gets the answer that the first got.
    key = hashlib.sha256(json.dumps([id_, verb, visit.fields]).encode()).hexdigest()
    caller, as_first = visit.with_key(key), bool(visit.all("as_first"))
    return (await _carry_out(caller, id_, verb, body, as_first)).id


@router.post("/actions/{id_}/{verb}")
async def decide(visit: Visitor, id_: str, verb: str) -> Response:
    if verb not in VERBS:
        raise not_found("page")
    filters = queue.filters_of(visit).query
    try:
        result = await _act(visit, id_, verb)
    except Refusal as refusal:
        if refusal.code == "warnings_not_acknowledged":
            refusal.detail = "Read the warnings as they now stand, and tick the box."
        return await screen(visit, id_, verb, refusal)
    if isinstance(result, Response):
        return result
    if verb in ("edit", "cancel"):
        return visit.go(f"/actions/{result}", **filters)
    following = await review_queue.next_after(visit.caller, queue.filters_of(visit), id_)
    return visit.go(f"/actions/{following}" if following else "/review", **filters, **{"from": id_})
