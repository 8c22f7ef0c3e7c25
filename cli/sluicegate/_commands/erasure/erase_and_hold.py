"""How previews, receipts and legal holds are asked for, and how they look in a terminal."""

from collections.abc import Iterator, Sequence

from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._terminal.display import moment
from ..._terminal.output import Terminal, brief, invocation, print_json
from ..remote_broker import with_broker

_FATES = {
    "erase": ("Would be erased", "bold red"),
    "held": ("Kept under a legal hold", "bold yellow"),
    "left": ("Found, and left alone unless you add --also ID", "bold"),
}
_WHY = {
    "named": "named by you",
    "own_record": "their own record",
    "own_document": "it came while they were the customer",
    "mention": "mentions them",
    "older_version": "an older version",
    "newer_version": "a newer version",
    "copy": "an identical file",
    "derived": "goes with another item",
}


def subject(**options: object) -> Json:
    given = {name: value for name, value in options.items() if value is not None}
    if len(given) != 1:
        raise Failure(f"Give one of {', '.join(f'--{name}' for name in options)}.", Exit.SETUP)
    return given


def _ids(out: Terminal, label: str, ids: Sequence[str]) -> None:
    if ids:
        out.field(label, " ".join(ids))


def _remains(out: Terminal, remnants: Sequence[Json]) -> None:
    out.line("What remains elsewhere", "bold")
    for each in remnants:
        until = f"Until {moment(each['until'])}. " if each["until"] else ""
        out.field(each["what"].partition("_")[0], until + each["detail"])
        _ids(out, "", each["actions"])


def _flags(asked: Json) -> Iterator[str]:
    for name, value in asked.items():
        if value is True:
            yield f"--{name}"
        elif value:
            yield from (f"--{name}={v}" for v in (value if isinstance(value, list) else [value]))


def _reading(out: Terminal, answer: Json) -> None:
    if answer["searched"]:
        out.field("searched", " | ".join(answer["searched"]))
    for note in answer["notes"]:
        out.say(note, "yellow")


def _item(item: Json) -> str:
    name = "(not open to you)" if item["name"] is None else brief(item["name"], 60)
    return f"  {item['id']:<37}  {name}"


def _preview(out: Terminal, asked: Json, preview: Json) -> None:
    if not preview["items"]:
        out.say("Nothing was found.")
    for fate, (title, style) in _FATES.items():
        if items := [each for each in preview["items"] if each["fate"] == fate]:
            out.line(title, style)
        for each in items:
            out.line(f"{_item(each)} ({each['hold'] or _WHY[each['why']]})")
    if preview["cancelled"]:
        out.line("Open work that would be cancelled", "bold")
    for id_ in preview["cancelled"]:
        out.line(f"  {id_}")
    if preview["unread"]:
        text = "document(s) are not parsed, and were searched as plain text only."
        out.say(f"{preview['unread']} {text}", "yellow")
    _remains(out, preview["remains"])
    out.blank()
    _reading(out, preview)
    if going := sum(each["fate"] == "erase" for each in preview["items"]):
        out.say(f"Nothing is erased yet. To erase exactly these {going} item(s), for good:")
    else:
        out.say("This would erase nothing. To get a receipt that says so:")
    out.command(invocation("erase", *_flags(asked), "--confirm", preview["digest"]))


def _receipt(out: Terminal, receipt: Json) -> None:
    out.line(f"Erasure {receipt['id']}: {receipt['cause']}", "bold")
    out.field("when", moment(receipt["created_at"]))
    out.field("by", receipt["by"] or "retention")
    for kind, ids in receipt["erased"].items():
        out.field(kind, " ".join(ids) or "none")
    _ids(out, "cancelled", receipt["cancelled"])
    for item, hold in receipt["held"].items():
        out.field("held", f"{item} by {hold}", "yellow")
    _ids(out, "left alone", receipt["left"])
    _remains(out, receipt["remains"])


def erase(asked: Json, digest: str | None, as_json: bool) -> None:
    if digest is None:
        answer = with_broker(lambda api: api.call("POST", "erasures", "preview", body=asked))
    else:
        answer = with_broker(
            lambda api: api.call("POST", "erasures", body=asked | {"digest": digest})
        )
    if as_json:
        print_json(answer)
    elif digest is None:
        _preview(Terminal(), asked, answer)
    else:
        _receipt(Terminal(), answer)


def receipt(id_: str, as_json: bool) -> None:
    found = with_broker(lambda api: api.get("erasures", id_))
    if as_json:
        print_json(found)
    else:
        _receipt(Terminal(), found)


def receipts(as_json: bool) -> None:
    items = with_broker(lambda api: api.every("erasures"))
    if as_json:
        print_json(items)
        return
    out = Terminal()
    for each in items:
        counts = ", ".join(f"{len(v)} {k[:-1]}(s)" for k, v in each["erased"].items() if v)
        out.line(f"{each['id']}  {moment(each['created_at'])}  {each['cause']}: {counts or 'none'}")
    if not items:
        out.say("Nothing has been erased.")


def _covered(out: Terminal, answer: Json) -> None:
    out.field("covers", ", ".join(f"{n} {kind[:-1]}(s)" for kind, n in answer["covers"].items()))
    for item in answer.get("items", ()):
        out.line(_item(item))
    _reading(out, answer)


def _hold(out: Terminal, hold: Json) -> None:
    style = "bold red" if hold["state"] == "covers_nothing" else "bold"
    out.line(f"Hold {hold['id']}: {hold['state'].replace('_', ' ')}", style)
    out.field(hold["kind"], ", ".join(hold["subject"]) or "all of it")
    out.quote("reason", hold["reason"])
    out.field("placed", f"by {hold['placed_by']}, {moment(hold['created_at'])}")
    if hold["released_at"] is None:
        _covered(out, hold)
        return
    out.field("released", f"by {hold['released_by']}, {moment(hold['released_at'])}")
    if hold["release_reason"]:
        out.quote("because", hold["release_reason"])


def holds(released: bool, item: str | None, as_json: bool) -> None:
    state = "released" if released else None
    items = with_broker(lambda api: api.every("holds", state=state, item=item))
    if as_json:
        print_json(items)
        return
    out = Terminal()
    for each in items:
        _hold(out, each)
    if not items:
        out.say("No hold has been released." if released else "Nothing is held.")


def preview_hold(asked: Json, as_json: bool) -> None:
    seen = with_broker(lambda api: api.call("POST", "holds", "preview", body=asked))
    if as_json:
        print_json(seen)
        return
    out = Terminal()
    _covered(out, seen)
    out.say("Nothing is held by this yet. To place the hold:")
    out.command(invocation("holds", "place", *_flags(asked), "--reason", "TEXT"))


def hold(method: str, *path: str, body: Json | None = None, as_json: bool) -> None:
    """Any route under /v1/holds that answers with one hold."""
    answer = with_broker(lambda api: api.call(method, "holds", *path, body=body))
    if as_json:
        print_json(answer)
    else:
        _hold(Terminal(), answer)
