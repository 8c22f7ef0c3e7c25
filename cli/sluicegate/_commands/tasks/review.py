"""`sluicegate approve`, `reject` and `settle`

An approval sends either the digest that the user gave, or that of the action just printed. It
acknowledges the red warnings that the user named, or that the question named.
"""

import sys
from collections.abc import Sequence

from ..._api import Api, Problem, red_codes
from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._terminal import action_arguments, display
from ..._terminal.output import Terminal, error, print_json
from ..remote_broker import with_broker
from .outcome import exit_code, follow, worst


def confirms(out: Terminal, question: str, in_a_script: str) -> bool:
    out.blank()
    out.prompt(f"{question} [y/N]")
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer or not sys.stdin.isatty():
        out.blank()
    if not answer:
        raise Failure(f"No answer came, so {in_a_script}.")
    return answer.strip().lower() in ("y", "yes")


def _agrees(out: Terminal, action: Json) -> bool:
    # Said again, because a long text can push them off the screen.
    amount, to = action_arguments.amount(action), action["arguments"].get("to")
    words = [action["name"], *(["of", amount] if amount else [])]
    if isinstance(to, str):
        words += ["to", to]
    elif action["record"]:
        words += ["for", action["record"]]
    if red := red_codes(action):
        words += ["despite", ", ".join(red)]
    otherwise = "it was not approved. In a script, give ID and --digest"
    return confirms(out, f"Approve this {' '.join(words)}?", otherwise)


def _carry_out(id_: str, digest: str, acknowledge: Sequence[str]) -> Json:
    async def run(api: Api) -> Json:
        return await follow(api, await api.approve(id_, digest, acknowledge))

    return with_broker(run)


def _report(action: Json, as_json: bool) -> None:
    if as_json:
        print_json(action)
    else:
        out = Terminal()
        display.action_heading(out, action)
        display.outcome(out, action)
        display.next_commands(out, [action])


def check_is_action(id_: str) -> None:
    if not id_.startswith("act_"):
        text = f"{id_} is not an action's id, which starts with act_. `sluicegate list` shows them."
        raise Failure(text, Exit.SETUP)


def in_review(id_: str) -> Json:
    action = with_broker(lambda api: api.get("actions", id_))
    if action["state"] != "in_review":
        why = f" {action['cause']['detail']}" if action["state"] == "superseded" else ""
        newer = f" The new version is {action['replaced_by']}." if action["replaced_by"] else ""
        raise Failure(f"The action is {action['state']}, not in review.{why}{newer}")
    return action


def approve(
    id_: str, digest: str | None, yes: bool, acknowledge: Sequence[str], as_json: bool
) -> Exit:
    check_is_action(id_)
    if digest is None:
        action = in_review(id_)
        out = Terminal(stderr=as_json)
        display.action(out, action)
        if yes:
            out.blank()
        elif _agrees(out, action):
            acknowledge = [*acknowledge, *red_codes(action)]
        else:
            raise Failure("It was not approved, and still awaits review.")
        digest = action["digest"]
    action = _carry_out(id_, digest, acknowledge)
    _report(action, as_json)
    return exit_code(action)


def approve_each(as_json: bool) -> Exit:
    """Ask about each action that awaits review, oldest first."""
    out = Terminal(stderr=as_json)
    held = with_broker(lambda api: api.every("actions", state="in_review"))
    approved: list[Json] = []
    codes: set[Exit] = set()
    if not held:
        out.say("Nothing awaits review.")
    try:
        for position, action in enumerate(reversed(held)):
            if position:
                out.blank()
            display.action(out, action)
            if not _agrees(out, action):
                out.say("Left in review.")
                continue
            try:
                approved.append(_carry_out(action["id"], action["digest"], red_codes(action)))
            except Problem as problem:
                error(str(problem))
                codes.add(Exit.FAILED)
                continue
            codes.add(exit_code(approved[-1]))
            if not as_json:
                _report(approved[-1], as_json=False)
    finally:
        if as_json:
            print_json(approved)
    return worst(codes)


def reject(id_: str, reason: str, as_json: bool) -> None:
    check_is_action(id_)
    _report(with_broker(lambda api: api.reject(id_, reason)), as_json)


def cancel(id_: str, reason: str, as_json: bool) -> None:
    if not id_.startswith(("task_", "act_")):
        text = f"{id_} is not the id of a task or an action, which starts with task_ or act_."
        raise Failure(text, Exit.SETUP)
    if id_.startswith("act_"):
        _report(with_broker(lambda api: api.cancel("actions", id_, reason)), as_json)
        return
    task = with_broker(lambda api: api.cancel("tasks", id_, reason))
    if as_json:
        print_json(task)
    else:
        display.task(Terminal(), task)


def settle(id_: str, outcome: str, reason: str, reference: str | None, as_json: bool) -> None:
    check_is_action(id_)
    if reference is not None and outcome != "done":
        raise Failure("Only an action that was done has a --reference.", Exit.SETUP)
    _report(with_broker(lambda api: api.settle(id_, outcome, reason, reference)), as_json)
