"""Holds a draft against its task's exposure, and decides on each of its proposals.

`check_draft` and `check_edit` wait for children, and need no store. `screen` and `screen_edit` then
run under the budget lock, and ask no child.
"""

import json
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial

from pydantic import TypeAdapter

from sluicegate_contracts import DraftResult

from ..broker import Broker
from ..config.checked import Config
from ..core import budgets
from ..core.approval import Action
from ..core.base import Value
from ..core.decide import Context, Examined, Proposal, State, decide, examine
from ..core.decision import Decision
from ..core.grant import Grant
from ..core.history import PastAction
from ..core.outlet import Leak, Leaked, Released, Removal, Withheld
from ..store.unit import new_id
from ..text.answers import Answers, Markable
from ..text.mark import Mark
from ..text.outlet import TaskOutlet
from .briefing import Shown
from .text_checks import answers_about

Marks = dict[str, tuple[Mark, ...]]
# An action's marks, by text argument.
MARKS = TypeAdapter(Marks)


class Findings(Value):
    """About a task's text."""

    marks: tuple[Mark, ...] = ()
    removed: tuple[Removal, ...] = ()
    withheld: tuple[Withheld, ...] = ()


@dataclass(frozen=True)
class StoredState:
    """What the store holds at the moment of deciding."""

    record_version: int | None
    reserved: Mapping[str, Sequence[budgets.Reserved]] = field(default_factory=dict)
    history: Sequence[PastAction] = ()
    made_lookups: Sequence[Decision] = ()
    may_look_up: bool = True


@dataclass(frozen=True)
class Screened:
    """With `leaks`, there is no text. Nor is there while the draft waits for lookups."""

    text: str | None
    findings: Findings
    leaks: tuple[Leak, ...]
    actions: list[tuple[Action, Marks]]


@dataclass(frozen=True)
class Checked:
    """A draft or an edit, with all of its text work done."""

    shown: Shown
    # As yet with no actions.
    screened: Screened
    proposals: Sequence[tuple[Examined, Marks]]


def _prose(grant: Grant, examined: Examined) -> dict[str, Markable]:
    """A tool with no request sends mail, which is plain text."""
    decision = examined.so_far
    return {
        key: (str(decision.arguments[key]), grant.tools[decision.name].spec.request is not None)
        for key, found in decision.provenance.items()
        if found.source == "text"
    }


def _released(outlet: TaskOutlet, text: str) -> Released | Leaked:
    try:
        return outlet.release(text)
    except Leaked as leaked:
        return leaked


async def _check(
    config: Config,
    shown: Shown,
    answers: Answers,
    text: str,
    proposals: Sequence[str],
    editors: frozenset[str] = frozenset(),
) -> Checked:
    grant, limits, outlet = shown.grant, config.limits, TaskOutlet(shown.briefing.kept, answers)

    def examined(position: int) -> Examined:
        context = Context(
            outlet, position, limits.proposals, limits.file_bytes, editors, config.minor_units
        )
        return examine(grant, shown.exposure, context, Proposal(proposals[position]))

    def to_mark(result: Examined | Released | Leaked) -> Iterable[Markable]:
        if isinstance(result, Examined):
            return _prose(grant, result).values()
        return [(result.text, True)] if isinstance(result, Released) else []

    works = [partial(examined, position) for position in range(len(proposals))]
    results = await answers.settle([partial(_released, outlet, text), *works], to_mark)
    (released,) = (result for result in results if not isinstance(result, Examined))
    each = (result for result in results if isinstance(result, Examined))
    marked = [(e, {key: answers.marks(v) for key, v in _prose(grant, e).items()}) for e in each]
    if isinstance(released, Leaked):
        return Checked(shown, Screened(None, Findings(), released.leaks, []), marked)
    marks = answers.marks((released.text, True))
    findings = Findings(marks=marks, removed=released.removed, withheld=released.withheld)
    return Checked(shown, Screened(released.text, findings, (), []), marked)


async def check_draft(broker: Broker, shown: Shown, draft: DraftResult) -> Checked:
    """A leak costs only the text or the proposal that it stands in. Raises TextFailure."""
    answers = answers_about(broker, shown)
    return await _check(broker.config, shown, answers, draft.text, draft.proposals)


async def check_edit(
    broker: Broker,
    shown: Shown,
    proposal: Proposal,
    by_model: Sequence[str],
    editors: frozenset[str],
) -> Checked:
    """A person's words pass a model's checks, since they are often pasted. Raises TextFailure."""
    edited = [each for each in json.loads(proposal)["arguments"].values() if isinstance(each, str)]
    answers = answers_about(broker, shown, edited, by_model)
    return await _check(broker.config, shown, answers, "", [proposal], editors)


def _decide_each(
    config: Config,
    checked: Checked,
    stored: StoredState,
    awaits_lookup: bool = False,
    names: Sequence[str] = (),
) -> Iterator[tuple[Action, Marks]]:
    """Each proposal meets the calls and the budgets as those before it have left them.

    `names` are the tools that the proposals ask for, once an earlier pass has read them.
    """
    grant, exposure = checked.shown.grant, checked.shown.exposure
    calls = Counter(each.name for each in stored.made_lookups)
    made = [(each.name, each.arguments) for each in stored.made_lookups]
    reserved = {name: list(stored.reserved.get(name, ())) for name in grant.tools}
    for position, (examined, marks) in enumerate(checked.proposals):
        alongside = [PastAction(name) for at, name in enumerate(names) if at != position]
        state = State(
            policy=config.policy,
            record_version=stored.record_version,
            earlier_calls=calls,
            reserved=reserved,
            history=[*stored.history, *alongside],
            may_look_up=stored.may_look_up,
            made_lookups=made,
            awaits_lookup=awaits_lookup,
        )
        decision = decide(grant, exposure, state, examined)
        name, total = decision.name, Decimal(0)
        if decision.verdict != "deny":
            calls[name] += 1
            made.append((name, decision.arguments))
            cost = grant.tools[name].spec.cost(decision.arguments)
            total = budgets.total(reserved[name], grant.widest_case, cost)
            if decision.verdict == "allow":
                reserved[name] += budgets.taken_by(cost)
        salt = secrets.token_hex(32)
        action = Action(new_id("act"), grant, exposure, decision, salt, total, examined.editors)
        yield action, {} if decision.verdict == "deny" else marks


def screen(config: Config, checked: Checked, stored: StoredState) -> Screened:
    if checked.screened.leaks:
        stored = replace(stored, may_look_up=False)
    actions = list(_decide_each(config, checked, stored))
    if any(each.decision.verdict == "allow" and each.tool.lookup for each, _ in actions):
        again = _decide_each(config, checked, stored, awaits_lookup=True)
        return Screened(None, Findings(), (), [(each, {}) for each, _ in again])
    names = [each.decision.name for each, _ in actions]
    standing = (each for each, _ in actions if each.decision.verdict != "deny")
    if any({*each.tool.not_after} & {*names} for each in standing):
        actions = list(_decide_each(config, checked, stored, names=names))
    return replace(checked.screened, actions=actions)


def screen_edit(config: Config, checked: Checked, stored: StoredState) -> tuple[Action, Marks]:
    (only,) = _decide_each(config, checked, stored)
    return only
