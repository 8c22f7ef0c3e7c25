"""Who may have a task drafted again, and what the new task's grant gives up."""

from collections.abc import Collection, Sequence

from .access import Session
from .approval import Action
from .base import Refusal
from .exposure import Exposure
from .grant import Grant, Narrowing, ToolLimits
from .policy import Case, Policy, PolicyError
from .workflow import Workflow


def _reviews(policy: Policy, session: Session, case: Case) -> bool:
    try:
        return policy.ask("review", session, case).permitted
    except PolicyError:
        return False


def may_review(
    policy: Policy,
    session: Session,
    grant: Grant,
    exposure: Exposure,
    ended: Sequence[Action],
    pending: Sequence[Action],
) -> bool:
    """A redraft voids what is `pending`, so it takes the right to reject each of those.

    With none, it takes the right to review one action that the task made, or could have made.
    An editor may reject an action, and so an earlier redrafter may redraft again.
    """

    def case_of(action: Action) -> Case:
        name, arguments = action.decision.name, action.decision.arguments
        return Case(action.grant, action.exposure, name, arguments, action.total, action.editors)

    if pending:
        return all(
            session.user in each.editors or _reviews(policy, session, case_of(each))
            for each in pending
        )
    if session.user in grant.redrafters:
        return True
    possible = [
        Case(grant, exposure, name, tool.bound, editors=grant.redrafters)
        for name, tool in grant.tools.items()
        if not tool.spec.lookup
    ]
    return any(_reviews(policy, session, case) for case in [*map(case_of, ended), *possible])


def narrowing_of(grant: Grant, workflow: Workflow) -> Narrowing:
    """What a grant's request gave up, for a new grant under the workflow as it is today."""
    tools = {
        name: ToolLimits(
            pins={key: list(values) for key, values in tool.pins.items()},
            max_calls=min(tool.max_calls, workflow.tools[name].max_calls),
        )
        for name, tool in grant.tools.items()
        if name in workflow.tools
    }
    return Narrowing(tools=tools if grant.names_tools else None, documents=grant.only_documents)


def grant_for(
    fresh: Grant, old: Grant, by: Session, used: Collection[str], unfinished: Collection[str]
) -> Grant:
    """`fresh` is what the requester would be granted today. Raises Refusal.

    `used` are the tools that may have taken effect in an earlier task, and `unfinished` those
    that the old task proposed in vain.
    """
    audiences = fresh.audiences & by.reads
    tools = {
        name: tool
        for name, tool in fresh.tools.items()
        if name not in used
        and (not tool.spec.shows_result or tool.spec.result_audience in audiences)
    }
    left = {name for name, tool in tools.items() if not tool.spec.lookup}
    replies = {name for name, tool in fresh.tools.items() if tool.spec.reply}
    only_the_reply_was_wanted = replies and replies.isdisjoint(left) and left.isdisjoint(unfinished)
    if used and (not left or only_the_reply_was_wanted):
        detail = (
            f"This task has used {', '.join(sorted(used))}, or may have, and a redraft never does "
            "that again. To send more, write a reply by hand or start a new task on the record."
        )
        raise Refusal("conflict", "already_sent", detail)
    if not left and any(not tool.spec.lookup for tool in old.tools.values()):
        detail = (
            "A redraft would have no tool to act with. The record lacks a value that the tools "
            "need, or the account no longer has them. Mend that, or dismiss the task."
        )
        raise Refusal("conflict", "no_tool_left", detail)
    redrafters = old.redrafters | {by.user}
    return fresh.model_copy(
        update={"audiences": audiences, "tools": tools, "redrafters": redrafters}
    )
