"""Holds a draft against its task's exposure. Pure, so that it can run off the event loop."""

import asyncio
import json
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from pydantic import TypeAdapter

from sluicegate_contracts import DraftResult

from ..broker import Broker
from ..config.checked import Config
from ..core import budgets
from ..core.approval import Action
from ..core.base import Value
from ..core.decide import Proposal, State, decide
from ..core.decision import Decision
from ..core.exposure import Excerpt, Exposure
from ..core.grant import Grant
from ..core.history import PastAction
from ..store.unit import new_id
from ..text.canaries import Leak, Tripwires
from ..text.filter import Removal
from ..text.links import urls_in
from ..text.marks import Checker, Mark, Statement
from ..text.outlet import Leaked, Outlet
from ..text.placeholders import Masker
from ..text.restoring import Withheld
from ..text.vouching import vouched_in
from .briefing import Briefing

Marks = dict[str, tuple[Mark, ...]]
# An action's marks, by text argument.
MARKS = TypeAdapter(Marks)


class Findings(Value):
    """About a task's text."""

    marks: tuple[Mark, ...] = ()
    removed: tuple[Removal, ...] = ()
    withheld: tuple[Withheld, ...] = ()


@dataclass(frozen=True)
class Shown:
    """All that one task's models were given."""

    instruction: str
    grant: Grant
    exposure: Exposure
    briefing: Briefing
    passages: Sequence[Excerpt]


@dataclass(frozen=True)
class StoredState:
    """What the store holds at the moment of deciding."""

    record_version: int | None
    reserved: Mapping[str, Sequence[budgets.Reserved]] = field(default_factory=dict)
    history: Sequence[PastAction] = ()
    made_lookups: Sequence[Decision] = ()
    may_look_up: bool = True


@dataclass(frozen=True)
class Checked:
    """A draft or an edit, with all of its text work done."""

    shown: Shown
    outlet: Outlet
    text: str
    proposals: Sequence[str]
    editors: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Screened:
    """With `leaks`, there is no text. Nor is there while the draft waits for lookups."""

    text: str | None
    findings: Findings
    leaks: tuple[Leak, ...]
    actions: list[tuple[Action, Marks]]


def _senders(config: Config, grant: Grant) -> list[str]:
    specs = (
        each.spec for each in config.connectors.values() if each.spec.serves(grant.session.account)
    )
    return [address for spec in specs for address in spec.sender_addresses]


def _outlet(config: Config, shown: Shown) -> Outlet:
    labels = {document.id: document.labels for document in shown.exposure.documents}
    excerpts = [*shown.passages, *shown.exposure.facts]
    protected = [each for each in excerpts if labels[each.document_id].never_reproduce]
    approved = [
        each.text
        for each in shown.passages
        if labels[each.document_id].origin == "approved"
        and not labels[each.document_id].never_reproduce
    ]
    quotable = list(approved)
    if protected:
        # A model copies what it saw, which has placeholders in it.
        mask = Masker(config.privacy.find, {}).mask
        protected += [each.model_copy(update={"text": mask(each.text, None)}) for each in protected]
        quotable += [mask(text, None) for text in approved]
    briefing = shown.briefing
    senders = _senders(config, shown.grant)
    return Outlet(
        kept=briefing.kept,
        tripwires=Tripwires(briefing.canary, briefing.document_canaries, protected, quotable),
        rules=config.links,
        approved_urls=frozenset().union(*map(urls_in, approved)),
        vouched=vouched_in(shown.grant, shown.exposure, shown.passages, shown.instruction, senders),
    )


def _statements(config: Config, shown: Shown) -> Iterator[Statement]:
    grant, exposure = shown.grant, shown.exposure
    documents = {document.id: document for document in exposure.documents}
    numbered = [*enumerate(exposure.facts, 1), *((None, each) for each in shown.passages)]
    for number, excerpt in numbered:
        document = documents[excerpt.document_id]
        yield Statement(
            text=excerpt.text,
            trusted=document.labels.origin == "approved",
            document_id=document.id,
            name=document.name,
            location=excerpt.location,
            quotable=not document.labels.never_reproduce,
            cited_as=number,
        )
    for each in grant.fields:
        text, trusted = each.label + each.value, each.origin == "approved"
        yield Statement(
            text=text, trusted=trusted, document_id=None, name="the record", location=each.name
        )
    if grant.customer:
        yield Statement(text=grant.customer, trusted=True, document_id=None, name="the record")
    if record := grant.record:
        text = f"{record.kind.replace('_', ' ')} {record.id}"
        yield Statement(text=text, trusted=True, document_id=None, name="the record")
    for sender in _senders(config, grant):
        yield Statement(text=sender, trusted=True, document_id=None, name="the configuration")
    yield Statement(text=shown.instruction, trusted=False, document_id=None, name="the instruction")


def _decide_each(
    config: Config,
    checked: Checked,
    stored: StoredState,
    awaits_lookup: bool = False,
    names: Sequence[str] = (),
) -> Iterator[Action]:
    """Each proposal meets the calls and the budgets as those before it have left them.

    `names` are the tools that the proposals ask for, once an earlier pass has read them.
    """
    shown, outlet, proposals = checked.shown, checked.outlet, checked.proposals
    grant = shown.grant
    calls = Counter(each.name for each in stored.made_lookups)
    made = [(each.name, each.arguments) for each in stored.made_lookups]
    reserved = {name: list(stored.reserved.get(name, ())) for name in grant.tools}
    for position, proposal in enumerate(proposals):
        alongside = [PastAction(name) for at, name in enumerate(names) if at != position]
        state = State(
            policy=config.policy,
            outlet=outlet,
            record_version=stored.record_version,
            earlier_proposals=position,
            earlier_calls=calls,
            max_proposals=config.limits.proposals,
            max_attachment_bytes=config.limits.file_bytes,
            reserved=reserved,
            history=[*stored.history, *alongside],
            may_look_up=stored.may_look_up,
            made_lookups=made,
            awaits_lookup=awaits_lookup,
            editors=checked.editors,
            minor_units=config.minor_units,
        )
        decision = decide(grant, shown.exposure, state, Proposal(proposal))
        name, total = decision.name, Decimal(0)
        if decision.verdict != "deny":
            calls[name] += 1
            made.append((name, decision.arguments))
            cost = grant.tools[name].spec.cost(decision.arguments)
            total = budgets.total(reserved[name], grant.widest_case, cost)
            if decision.verdict == "allow":
                reserved[name] += budgets.taken_by(cost)
        salt = secrets.token_hex(32)
        yield Action(new_id("act"), grant, shown.exposure, decision, salt, total, checked.editors)


def _marks(checker: Checker, action: Action) -> Marks:
    """A tool with no request sends mail, which is plain text."""
    decision = action.decision
    prose = (key for key, found in decision.provenance.items() if found.source == "text")
    return {
        key: checker.mark(str(decision.arguments[key]), markdown=action.tool.request is not None)
        for key in prose
    }


async def check_draft(broker: Broker, shown: Shown, draft: DraftResult) -> Checked:
    """Raises TextFailure."""
    outlet = await asyncio.to_thread(_outlet, broker.config, shown)
    return Checked(shown, outlet, draft.text, draft.proposals)


async def check_edit(
    broker: Broker,
    shown: Shown,
    proposal: Proposal,
    by_model: Sequence[str],
    editors: frozenset[str],
) -> Checked:
    """Raises TextFailure."""
    edited = (each for each in json.loads(proposal)["arguments"].values() if isinstance(each, str))
    outlet = await asyncio.to_thread(_outlet, broker.config, shown)
    return Checked(shown, outlet.for_edit(edited, by_model), "", [proposal], editors)


def screen(config: Config, checked: Checked, stored: StoredState) -> Screened:
    """A leak costs only the text or the proposal that it stands in."""
    shown, outlet = checked.shown, checked.outlet
    released, leaks = None, tuple[Leak, ...]()
    try:
        released = outlet.release(checked.text)
    except Leaked as leaked:
        leaks, stored = leaked.leaks, replace(stored, may_look_up=False)
    actions = list(_decide_each(config, checked, stored))
    if any(each.decision.verdict == "allow" and each.tool.lookup for each in actions):
        again = _decide_each(config, checked, stored, awaits_lookup=True)
        return Screened(None, Findings(), (), [(each, {}) for each in again])
    names = [each.decision.name for each in actions]
    if any(
        {*each.tool.not_after} & {*names} for each in actions if each.decision.verdict != "deny"
    ):
        actions = list(_decide_each(config, checked, stored, names=names))
    checker = Checker(list(_statements(config, shown)), config.privacy.phone_regions)
    marked = [(each, _marks(checker, each)) for each in actions]
    if released is None:
        return Screened(None, Findings(), leaks, marked)
    findings = Findings(
        marks=checker.mark(released.text), removed=released.removed, withheld=released.withheld
    )
    return Screened(released.text, findings, (), marked)


def screen_edit(config: Config, checked: Checked, stored: StoredState) -> tuple[Action, Marks]:
    """A person's words pass the same checks as a model's, since they are often pasted."""
    (action,) = _decide_each(config, checked, stored)
    checker = Checker(list(_statements(config, checked.shown)), config.privacy.phone_regions)
    return action, _marks(checker, action)
