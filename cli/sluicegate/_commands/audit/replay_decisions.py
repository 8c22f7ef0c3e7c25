"""`sluicegate audit replay`"""

from collections import Counter
from pathlib import Path

from ..._api import Api, Problem
from ..._client.connection import Json
from ..._failure import Exit
from ..._terminal.output import Terminal, error, print_json
from ..remote_broker import with_broker
from .given_files import read_text

_NOT_COMPARED = {
    "unaffected": "lookups, or denied before the policy was asked",
    "policy_error": "denied by an error in the policy of the time",
    "erased": "of tasks that have been erased or have expired",
    "closed": "you may not open them",
}


async def _every_page(api: Api, policy: str) -> Json:
    items: list[Json] = []
    counts, before = Counter[str](), None
    while True:
        body = {"policy": policy, "before": before}
        page = await api.call("POST", "ledger", "replay", body=body)
        items += page["items"]
        counts.update(page["counts"])
        if not (before := page["next"]):
            return {"items": items, "counts": counts, "typos_checked": page["typos_checked"]}


def _show(result: Json) -> None:
    out, counts = Terminal(), result["counts"]
    for item in result["items"]:
        change = f"{item['was']} -> {item['would_be']}"
        why = item["code"] + (f" ({', '.join(item['rules'])})" if item["rules"] else "")
        out.line(f"{item['action']}  {item['workflow']}/{item['tool']}  {change}  {why}")
    differing = len({item["action"] for item in result["items"]})
    out.say(f"{differing:,} of {counts['compared']:,} compared action(s) would differ.", "bold")
    for name, why in _NOT_COMPARED.items():
        if counts[name]:
            out.say(f"{counts[name]:,} not compared: {why}.")
    if not result["typos_checked"]:
        out.say("Names were not checked for typos, since some workflows are other accounts'.")


def replay(path: Path, as_json: bool) -> Exit:
    policy = read_text(path)
    try:
        result = with_broker(lambda api: _every_page(api, policy))
    except Problem as problem:
        if problem.status not in (413, 422):
            raise
        for fault in str(problem).splitlines():
            error(f"{path}: {fault}")
        return Exit.SETUP
    if as_json:
        print_json(result)
    else:
        _show(result)
    return Exit.OK
