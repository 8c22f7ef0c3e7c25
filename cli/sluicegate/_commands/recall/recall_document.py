"""`sluicegate recall`"""

from collections.abc import Sequence

from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._terminal.display import colour, moment
from ..._terminal.output import Terminal, print_json
from ..remote_broker import with_broker


def _summary(out: Terminal, view: Json) -> None:
    since = view["recalled_at"]
    standing = f"is recalled, since {moment(since)}" if since else "is not recalled"
    out.line(f"{view['id']} {standing}.", "bold")
    copies = [each for each in view["documents"] if each != view["id"]]
    out.field("Copies", " ".join(copies) or "none")
    if view["repeats"]:
        out.field("Repeats", " ".join(view["repeats"]))
    out.field("Made from it", " ".join(view["made"]) or "nothing")
    if view["unlisted"]:
        out.field("Unlisted", f"{view['unlisted']:,} that you may not open")
    total = view["unlisted"] + sum(len(view[each]) for each in ("documents", "repeats", "made"))
    taken = f"{view['taken']:,} taken now" if "taken" in view else f"{view['in_use']:,} to take"
    out.field("Documents", f"{total:,} in all, {taken}")
    if "stopped" in view:
        tasks, actions = f"{view['stopped']:,} stopped", f"{view['frozen']:,} frozen"
    else:
        pending = sum(view["actions"].get(state, 0) for state in ("in_review", "authorized"))
        tasks, actions = f"{view['running']:,} to stop", f"{pending:,} to freeze"
    out.field("Tasks", f"{view['tasks']:,} exposed, {tasks}")
    out.field("Actions", f"{sum(view['actions'].values()):,} exposed, {actions}")


def _ran(out: Terminal, actions: Sequence[Json]) -> None:
    out.blank()
    if not actions:
        out.say("No action that was exposed to it has run.")
        return
    out.say("These were exposed to it, and have run or may have. A recall does not undo them.")
    for each in actions:
        cells = [each["id"], each["state"], each["name"], moment(each["created_at"])]
        out.line("  ".join(filter(None, [*cells, each["message_id"]])), colour(each["state"]))
        if each["filed"]:
            out.line(f"  filed {'its result' if each['lookup'] else 'its mail'} as {each['filed']}")


def recall(id_: str, preview: bool, lift: bool, as_json: bool) -> None:
    if preview and lift:
        raise Failure("Give at most one of --preview and --lift.", Exit.SETUP)
    if not id_.startswith("doc_"):
        raise Failure(f"{id_} is not a document's id, which starts with doc_.", Exit.SETUP)
    method = "GET" if preview else "DELETE" if lift else "POST"
    view = with_broker(lambda api: api.call(method, "documents", id_, "recall"))
    out = Terminal()
    if lift:
        if as_json:
            print_json(view)
        else:
            out.line(f"{id_} is not recalled. Stopped tasks and frozen actions stay as they are.")
        return
    # Said at once, since the list can be long.
    if not as_json:
        _summary(out, view)
    ran = with_broker(lambda api: api.every("documents", id_, "recall", "actions"))
    if as_json:
        print_json(view | {"ran": ran})
    else:
        _ran(out, ran)
