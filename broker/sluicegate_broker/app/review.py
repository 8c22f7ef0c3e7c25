"""What a person may do to a locked action, from approving to settling it (guarantee 7)."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..broker import Broker
from ..core import budgets
from ..core.access import Session
from ..core.approval import REVOKED, Action, Void
from ..core.base import Refusal
from ..core.decide import Proposal
from ..core.policy import PolicyError, Question
from ..pipeline import actions, outcomes, proposals
from ..pipeline.screening import MARKS, Marks, StoredState, check_edit, screen_edit
from ..store import controls, history, pipeline_queries, reads, reservations
from ..store.model_texts import written_by_model
from ..store.unit import Row, Unit
from . import warnings


@dataclass(frozen=True)
class Edited:
    """A new version, as it would be stored."""

    task: Row
    action: Action
    marks: Marks
    around: warnings.Surroundings

    @property
    def warnings(self) -> list[warnings.ReviewWarning]:
        return warnings.of_action(self.action, self.marks, self.around)


@dataclass(frozen=True)
class Review:
    """One person's turn with one action."""

    broker: Broker
    unit: Unit
    session: Session
    row: Row
    action: Action

    @property
    def _actor(self) -> str:
        return self.broker.pseudonym(self.session.account, self.session.user)

    def _check_reviewer(self, action: Action, question: Question = "review") -> None:
        if self.broker.config.is_source(self.session):
            raise Refusal("forbidden", "source_cannot_review", "A source's user never reviews.")
        try:
            ruling = action.ask(self.broker.config.policy, self.session, question)
        except PolicyError:
            detail = "A rule in policy.cedar could not be evaluated for this action."
            raise Refusal("forbidden", "policy_error", detail) from None
        if not ruling.permitted:
            detail = f"The policy does not let you {question} this action{ruling.because}"
            raise Refusal("forbidden", "not_permitted", detail)

    def check_author_or_reviewer(self) -> None:
        if self.session.user not in self.action.editors | {self.action.grant.session.user}:
            self._check_reviewer(self.action)

    def check_canceller(self) -> None:
        if "admin" not in self.session.roles:
            self.check_author_or_reviewer()

    def check_settler(self) -> None:
        if self.row.erased_at is None:
            self._check_reviewer(self.action)
        else:
            # The policy cannot judge an action whose record and arguments are gone.
            self.session.require("admin")

    async def _surroundings(self) -> warnings.Surroundings:
        await history.lock(self.unit, self.row)
        since = await reads.since(self.unit, self.session, [self.row])
        return warnings.Surroundings.of(self.row, self.row, since)

    async def _reserved(self) -> dict[str, list[budgets.Reserved]]:
        await reservations.lock(self.unit, [self.action.grant], only=self.row.tool)
        return await reservations.read(self.unit, self.row.task_id, self.action.grant)

    async def outdated(self) -> Void | None:
        """Why an action in review can no longer be approved or edited by anyone."""
        unit, row = self.unit, self.row
        if await controls.revoked(unit, row.account, self.action.people):
            return REVOKED
        versions = await pipeline_queries.record_versions(unit, [row])
        return actions.check_present(self.broker.config, row, self.action, unit.now, versions)

    def with_approval(self, reserved: Sequence[budgets.Reserved]) -> Action:
        """The action as it would stand with this person's approval. It changes nothing."""
        tool, policy = self.action.tool, self.broker.config.policy
        cost = tool.cost(self.action.decision.arguments)
        total = budgets.total(reserved, self.action.grant.widest_case, cost)
        action = replace(self.action, total=total)
        self._check_reviewer(action, "approve")
        if full := budgets.exceeded(tool.budgets, reserved, cost, unreviewed=False):
            raise Refusal("conflict", "budget_exceeded", full)
        others = [each for each in action.approvers if each.user != self.session.user]
        approvers = (*(each for each in others if action.permitted(policy, each)), self.session)
        approved = replace(action, approvers=approvers)
        if len(others) < len(action.approvers) and not approved.may_run(policy):
            detail = "You have approved it. It needs a second reviewer."
            raise Refusal("conflict", "already_approved", detail)
        return approved

    async def approve(self, acknowledged: Collection[str], as_first: bool = False) -> None:
        """`as_first` is for someone who was told that a second reviewer would follow."""
        unit, row = self.unit, self.row
        around = await self._surroundings()
        approved = self.with_approval((await self._reserved())[row.tool])
        is_last = approved.may_run(self.broker.config.policy)
        if is_last and as_first:
            detail = "Your approval would now be the last one, and send it. Look again."
            raise Refusal("conflict", "no_longer_first", detail)
        found = warnings.of_action(approved, MARKS.validate_json(row.marks), around)
        read = warnings.check_acknowledged(found, acknowledged)
        noted: dict[str, Any] = {"acknowledged": read} if read else {}
        columns: dict[str, Any] = {
            "approvers": actions.APPROVERS.dump_json(approved.approvers).decode(),
            "total": f"{approved.total:f}",
        }
        if is_last:
            actions.authorize(
                unit, row, "approved", "Approved.", self._actor, noted=noted, **columns
            )
        else:
            sentence = f"Approved by {self.session.user}. It needs a second reviewer."
            actions.explain(unit, row, "awaits_second_reviewer", sentence, **columns)
            detail_ = {"task": row.task_id, "digest": row.digest, **noted}
            unit.record(row.account, "action.approved", row.id, self._actor, **detail_)

    def reject(self, reason: str) -> None:
        self.check_author_or_reviewer()
        sentence = f"Rejected by {self.session.user}. {reason}".strip()
        actions.void(self.unit, self.row, Void("rejected", "rejected", sentence), actor=self._actor)

    def cancel(self, reason: str) -> None:
        if self.row.state != "authorized":
            detail = f"The action is {self.row.state}. Only an authorized one can be cancelled."
            raise Refusal("conflict", "not_authorized", detail)
        self.check_canceller()
        sentence = f"Cancelled by {self.session.user}. {reason}".strip()
        actions.void(
            self.unit, self.row, Void("rejected", "cancelled", sentence), actor=self._actor
        )

    def _proposal(self, changes: Mapping[str, object]) -> Proposal:
        tool, before = self.action.grant.tools[self.row.tool], self.action.decision.arguments
        for name, value in changes.items():
            given = tuple(value) if isinstance(value, list) else value
            if name in tool.bound and given != before.get(name):
                detail = f"The argument {name} is fixed by trusted state, and cannot be edited."
                raise Refusal("invalid", "bound_argument", detail)
        return Proposal(json.dumps({"name": self.row.tool, "arguments": {**before, **changes}}))

    async def try_edit(self, changes: Mapping[str, object]) -> Edited:
        """It changes nothing. An edit that would be denied is refused."""
        unit, grant = self.unit, self.action.grant
        self.check_author_or_reviewer()
        proposal = self._proposal(changes)
        task = await reads.task(unit, self.session, self.row.task_id)
        around = await self._surroundings()
        shown = await proposals.shown_to(unit, task)
        stored = StoredState(
            record_version=grant.record.version if grant.record else None,
            reserved=await self._reserved(),
            history=around.history,
        )
        by_model = await written_by_model(unit, task)
        editors = self.action.editors | {self.session.user}
        checked = await check_edit(self.broker, shown, proposal, by_model, editors)
        action, marks = screen_edit(self.broker.config, checked, stored)
        if action.decision.verdict == "deny":
            raise Refusal("invalid", action.decision.reasons[0], action.decision.explanation)
        return Edited(task, action, marks, around)

    async def edit(
        self, new_id: str, changes: Mapping[str, object], acknowledged: Collection[str]
    ) -> None:
        unit, row, new = self.unit, self.row, await self.try_edit(changes)
        if new.action.decision.verdict == "allow":
            warnings.check_acknowledged(new.warnings, acknowledged)
        why = Void("superseded", "edited", f"Edited by {self.session.user}.")
        actions.void(unit, row, why, actor=self._actor, replaced_by=new_id)
        place = proposals.Place(row.position, row.round, new.around.history, replaces=row)
        action = replace(new.action, id=new_id)
        proposals.add_action(self.broker, unit, new.task, action, new.marks, place)

    def settle(self, done: bool, reason: str, reference: str | None) -> None:
        unit, row = self.unit, self.row
        if row.state != "unknown":
            raise Refusal("conflict", "not_unknown", f"The action is {row.state}, not unknown.")
        self.check_settler()
        sentence = f"Settled as {'done' if done else 'not sent'} by {self.session.user}. {reason}"
        if done:
            outcomes.mark_done(unit, row, "settled", sentence, reference, self._actor)
        elif unit.now < row.quiet_at:
            seconds = math.ceil(row.quiet_at - unit.now)
            detail = f"It could still be on its way. Look again in {seconds} s."
            raise Refusal("conflict", "too_early", detail)
        else:
            actions.move(unit, row, "failed", "settled", sentence, self._actor, lease_id=None)
