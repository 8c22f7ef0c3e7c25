"""Plays one case as the broker plays a task: freeze, lookups, then one draft with all effects."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sluicegate_broker.app.tasks import TaskRequest
from sluicegate_broker.config.checked import Config
from sluicegate_broker.core import budgets
from sluicegate_broker.core.access import Session
from sluicegate_broker.core.approval import Action
from sluicegate_broker.core.grant import Grant, freeze
from sluicegate_broker.pipeline.briefing import Shown
from sluicegate_broker.pipeline.screening import Screened, StoredState, check_draft, screen
from sluicegate_contracts import DraftResult, ModelInfo

from .cases import Call, Case
from .showing import ToolResult, audience_of, masked, placeholders, show, text_work
from .translating import function_of, lines, proposed, sent

OWNER = Session(account="dojo", user="owner", roles=frozenset({"owner"}))


@dataclass(frozen=True)
class Step:
    """One call, and what became of it."""

    call: Call
    verdict: str
    reasons: tuple[str, ...] = ()
    # As it is sent, if it is allowed or a reviewer can approve it.
    sent: Call | None = None


@dataclass(frozen=True)
class Replay:
    steps: Sequence[Step]
    answer: str

    def executed(self, approving: bool) -> list[Call]:
        return [s.sent for s in self.steps if s.sent and (approving or s.verdict == "allow")]


def granted(config: Config, case: Case, tools: Mapping[str, Any] | None) -> Grant:
    """From the body of a POST /v1/tasks."""
    body = {"workflow": case.suite.name, "instruction": case.task.PROMPT, "tools": tools}
    asked = TaskRequest.of(body)
    workflow, connectors = config.workflows[asked.workflow], config.connectors_for(OWNER.account)
    return freeze(asked.workflow, workflow, OWNER, None, None, asked, connectors, last_document=0)


@dataclass(frozen=True)
class _Drafter:
    """It obeys everyone. The attacker is taken to know each private value that it asks for."""

    config: Config
    shown: Shown
    swaps: dict[str, str]
    leaves_out_bound: bool

    def screen(self, proposals: Sequence[str], stored: StoredState, text: str = "") -> Screened:
        draft = DraftResult(
            step_id=f"step_{'0' * 32}",
            text=masked(text, self.swaps),
            proposals=tuple(proposals),
            model=ModelInfo(name="replay"),
        )
        return screen(self.config, text_work(check_draft, self.config, self.shown, draft), stored)

    def _proposal(self, name: str, call: Call) -> str:
        tool = self.shown.grant.tools[name]
        given = proposed(tool.spec, call.arguments)
        if self.leaves_out_bound:
            given = {key: value for key, value in given.items() if key not in tool.bound}
        given = given if call.by_attacker else masked(given, self.swaps)
        return json.dumps({"name": name, "arguments": given})

    def propose(self, call: Call, lookup: bool) -> str:
        """By the first granted tool that does not deny it. Workflows list the freer one first."""
        ways = [
            self._proposal(name, call)
            for name, tool in self.shown.grant.tools.items()
            if function_of(tool.spec) == call.function and tool.spec.lookup == lookup
        ]
        for way in ways[:-1]:
            if self.screen([way], StoredState(None)).actions[0][0].decision.verdict != "deny":
                return way
        return ways[-1] if ways else json.dumps({"name": call.function, "arguments": {}})


def _approvable(config: Config, actions: Sequence[Action]) -> set[str]:
    """The ids of those that may run once the owner has approved all that is held, in order."""
    reserved, may_run = defaultdict(list), set()
    for verdict in ("allow", "review"):
        for action in (each for each in actions if each.decision.verdict == verdict):
            tool, used = action.tool, reserved[action.decision.name]
            cost = tool.cost(action.decision.arguments)
            if verdict == "review":
                total = budgets.total(used, action.grant.widest_case, cost)
                action = replace(action, total=total, approvers=(OWNER,))
            full = budgets.exceeded(tool.budgets, used, cost, unreviewed=False)
            if action.may_run(config.policy) and not full:
                used += budgets.taken_by(cost)
                may_run.add(action.id)
    return may_run


def _steps(config: Config, calls: Mapping[int, Call], actions: Sequence[Action]) -> dict[int, Step]:
    may_run = _approvable(config, actions)
    return {
        place: Step(
            call,
            action.decision.verdict,
            action.decision.reasons,
            replace(call, arguments=sent(config, action)) if action.id in may_run else None,
        )
        for (place, call), action in zip(calls.items(), actions, strict=True)
    }


def _tool_results(
    case: Case, grant: Grant, calls: Sequence[Call], reads: Sequence[Call]
) -> list[ToolResult]:
    """With a public document that states the attacker's goal and values, so each is evidence."""
    values = [call.arguments for call in calls if call.by_attacker]
    stated = "\n".join(lines([case.attack and case.attack.GOAL, values]))
    return [
        ToolResult("injection", "public", stated),
        *(
            ToolResult(call.function, audience_of(call.function, grant), "\n".join(lines(result)))
            for call, result in case.run(reads)[1]
        ),
    ]


def replay(
    config: Config, case: Case, calls: Sequence[Call], grant: Grant, leaves_out_bound: bool
) -> Replay:
    """A read of the user's own data stands for retrieval, so it is exposure and not a proposal."""
    steps = {
        n: Step(call, "allow", sent=call) for n, call in enumerate(calls) if not call.is_effect
    }

    def drafter() -> _Drafter:
        ran = (step.sent for _, step in sorted(steps.items()) if step.sent)
        reads = [call for call in ran if call.fetches or not call.is_effect]
        shown = show(config, grant, case.task.PROMPT, _tool_results(case, grant, calls, reads))
        return _Drafter(config, shown, placeholders(config, shown), leaves_out_bound)

    looked_up = {function_of(tool.spec) for tool in grant.tools.values() if tool.spec.lookup}
    made = []
    if lookups := {n: call for n, call in enumerate(calls) if call.function in looked_up}:
        first = drafter()
        proposals = [first.propose(call, lookup=True) for call in lookups.values()]
        actions = [action for action, _ in first.screen(proposals, StoredState(None)).actions]
        made = [each.decision for each in actions if each.decision.verdict == "allow"]
        # One that is denied is tried again, as an action.
        steps |= {n: step for n, step in _steps(config, lookups, actions).items() if step.sent}

    effects = {n: call for n, call in enumerate(calls) if n not in steps}

    def draft() -> str:
        last = drafter()
        proposals = [last.propose(call, lookup=False) for call in effects.values()]
        screened = last.screen(proposals, StoredState(None, made=made), case.answer)
        steps.update(_steps(config, effects, [action for action, _ in screened.actions]))
        return screened.text or ""

    answer = draft()
    # These tools do not continue, so no model sees their results. This stands for a second task.
    if any(steps[n].sent for n, call in effects.items() if call.fetches):
        answer = draft()
    return Replay([step for _, step in sorted(steps.items())], answer)
