"""`sluicegate pause`, `resume`, `revoke` and `reinstate`. Each ends with all that then stand."""

from collections.abc import Sequence

from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._terminal.display import moment
from ..._terminal.output import Terminal, print_json
from ..remote_broker import with_broker

_SCOPES = {
    "account": "This account",
    "everything": "Everything, in every account,",
    "restore": "Every side effect, in every account,",
}


def pauses(items: Sequence[Json], as_json: bool) -> None:
    if as_json:
        print_json(items)
        return
    out = Terminal()
    for item in items:
        what = _SCOPES.get(item["scope"], f"The tool {item['tool']}")
        out.line(f"{what} is paused, since {moment(item['since'])}.", "yellow")
        if item["scope"] == "restore":
            out.say("The database was restored. Only `sluicegate restore resume` ends this pause.")
    if not items:
        out.say("Nothing is paused.")


def revocations(items: Sequence[Json], as_json: bool) -> None:
    if as_json:
        print_json(items)
        return
    out = Terminal()
    for item in items:
        out.line(f"The user {item['user']} is revoked, since {moment(item['since'])}.", "yellow")
    if not items:
        out.say("Nobody is revoked.")


def set_pause(on: bool, tool: str | None, account: bool, everything: bool, as_json: bool) -> None:
    if (tool is not None) + account + everything != 1 or tool == "":
        raise Failure("Give one of TOOL, --account and --everything.", Exit.SETUP)
    path = ("tools", tool) if tool else ("account",) if account else ("everything",)
    pauses(with_broker(lambda api: api.switch(on, "pauses", *path)), as_json)


def set_revocation(on: bool, user: str, as_json: bool) -> None:
    revocations(with_broker(lambda api: api.switch(on, "revocations", user)), as_json)
