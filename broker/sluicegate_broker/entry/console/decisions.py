"""The forms on an action's screen, as calls of the use cases, which make every check."""

import hashlib
import json
from collections.abc import Sequence

from fastapi import APIRouter, Response

from ...app import action_details, actions, review_queue, warnings
from ...app.action_details import OpenedAction
from ...app.caller import Caller
from ...app.inputs import validated
from ...app.views import ActionView
from ...app.warnings import ReviewWarning
from ...core.base import Refusal, not_found
from . import queue, rows, values
from .review import APPROVE, Asking, screen, tick_for
from .visit import Visit, Visitor

router = APIRouter()
VERBS = ("approve", "edit", "reject", "cancel", "settle")


def _changes(visit: Visit, opened: OpenedAction) -> dict[str, object]:
    if not opened.is_whole:
        return {}
    changes: dict[str, object] = {**rows.changes(opened.action, dict(visit.fields))}
    lines = values.lines(opened.action, opened.view)
    for line in (each for each in lines if each.control not in (None, "rows")):
        given = [value for value in visit.all(f"argument.{line.name}") if value]
        if sorted(given) != sorted(value.replace("\r\n", "\n") for value in line.values):
            changes[line.name] = given if line.control == "several" else "".join(given[:1])
    return changes


async def _carry_out(
    caller: Caller, id_: str, verb: str, body: dict[str, object], as_first: bool
) -> ActionView:
    match verb:
        case "approve":
            asked = validated(actions.Approval, body)
            return await actions.approve(caller, id_, asked, as_first=as_first)
        case "reject":
            return await actions.reject(caller, id_, validated(actions.Rejection, body))
        case "cancel":
            return await actions.cancel(caller, id_, validated(actions.Cancellation, body))
    return await actions.settle(caller, id_, validated(actions.Settlement, body))


def _once(visit: Visit, id_: str, verb: str) -> Caller:
    """The same form again is a double click, and gets the answer that the first got."""
    key = hashlib.sha256(json.dumps([id_, verb, visit.fields]).encode()).hexdigest()
    return visit.with_key(key)


def _acknowledged(visit: Visit, shown: Sequence[ReviewWarning], opened: OpenedAction) -> list[str]:
    is_ticked = visit.all("acknowledged") == [tick_for(shown, opened.latest_message)]
    return sorted({each.code for each in shown}) if is_ticked else []


async def _onward(visit: Visit, id_: str) -> Response:
    filters = queue.filters_of(visit)
    following = await review_queue.next_after(visit.caller, filters, id_)
    path = f"/actions/{following}" if following else "/review"
    return visit.go(path, **filters.query, **{"from": id_})


async def _act(visit: Visit, id_: str, verb: str) -> Response:
    form = await visit.form()
    body: dict[str, object] = {
        name: form[name].strip()
        for name in ("digest", "reason", "outcome", "reference")
        if form.get(name, "").strip()
    }
    if verb == "approve":
        opened = await action_details.opened(visit.caller, id_)
        red = [each for each in opened.view.warnings if each.level == "red"]
        body["acknowledge"] = _acknowledged(visit, red, opened)
    await _carry_out(_once(visit, id_, verb), id_, verb, body, bool(visit.all("as_first")))
    if verb == "cancel":
        return visit.go(f"/actions/{id_}", **queue.filters_of(visit).query)
    return await _onward(visit, id_)


async def _ask_first(visit: Visit, opened: OpenedAction, edit: actions.Edit) -> Asking:
    """If the edit is refused, making it says why."""
    try:
        new = await actions.preview(visit.caller, opened.view.id, edit)
    except Refusal:
        return Asking()
    removed = [each for of_one in new.removed.values() for each in of_one]
    withheld = [each for of_one in new.withheld.values() for each in of_one]
    sends = new.sends_at_once or visit.all("send") == [APPROVE]
    red = [each for each in new.warnings if each.level == "red" and sends]
    shown = [*red, *warnings.of_text((), removed, withheld)]
    if not new.sends_at_once or visit.all("send") == [APPROVE]:
        return Asking(shown)
    # The button that names the effect covers only these very values.
    seen = hashlib.sha256(json.dumps(new.arguments, sort_keys=True).encode()).hexdigest()
    return Asking(shown, seen, values.amount(opened.action, new.arguments))


async def _edit(visit: Visit, id_: str) -> Response:
    opened, form = await action_details.opened(visit.caller, id_), await visit.form()
    approves = form.get("send") == APPROVE
    body: dict[str, object] = {"digest": form.get("digest"), "arguments": _changes(visit, opened)}
    if not body["arguments"]:
        if approves:
            return await _act(visit, id_, "approve")
        raise Refusal("invalid", "nothing_changed", "Nothing was changed.")
    asking = await _ask_first(visit, opened, validated(actions.Edit, body))
    read = _acknowledged(visit, asking.warnings, opened)
    if (asking.warnings and not read) or asking.at_once not in (None, form.get("send")):
        return await screen(visit, id_, "edit", asking=asking)
    edit = validated(actions.Edit, body | {"acknowledge": read})
    new = await actions.edit(_once(visit, id_, "edit"), id_, edit)
    if not approves:
        return visit.go(f"/actions/{new.id}", **queue.filters_of(visit).query)
    if new.state == "in_review":
        approval = actions.Approval(digest=new.digest, acknowledge=read)
        try:
            await actions.approve(_once(visit, new.id, "approve"), new.id, approval)
        except Refusal as refusal:
            return await _refused(visit, new.id, "approve", refusal)
    return await _onward(visit, new.id)


async def _refused(visit: Visit, id_: str, verb: str, refusal: Refusal) -> Response:
    if refusal.code == "warnings_not_acknowledged":
        refusal.detail = "Read the warnings as they now stand, and tick the box."
    return await screen(visit, id_, verb, refusal)


@router.post("/actions/{id_}/{verb}")
async def decide(visit: Visitor, id_: str, verb: str) -> Response:
    if verb not in VERBS:
        raise not_found("page")
    # First, so that a damaged address is refused before anything is done.
    queue.filters_of(visit)
    try:
        return await (_edit(visit, id_) if verb == "edit" else _act(visit, id_, verb))
    except Refusal as refusal:
        return await _refused(visit, id_, verb, refusal)
