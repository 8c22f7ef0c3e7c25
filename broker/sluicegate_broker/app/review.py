"""What a person may do to a locked action, from approving to settling it (guarantee 7)."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..broker import Broker
from ..core import budgets
from ..core.access import Session
from ..core.approval import REVOKED, WITHDRAWN, Action, Void
from ..core.base import Refusal
from ..core.policy import PolicyError, Question
from ..pipeline import actions, outcomes
from ..pipeline.text_checks import Checked
from ..store import controls, history, pending_actions, pipeline_queries, reads, reservations
from ..store.reservations import Reservations
from ..store.unit import Row, Unit
from ..text.findings import MARKS
from . import warnings


@dataclass(frozen=True)
class Review:
    """One person at work on one action."""

    broker: Broker
    unit: Unit
    session: Session
    row: Row
    action: Action

    @property
    def actor(self) -> str:
        return self.broker.pseudonym(self.session.account, self.session.user)

    def _check_reviewer(self, action: Action, question: Question = "review") -> None:
        if self.broker.config.is_source(self.session):
            detail = "The user of a source or a mailbox never reviews."
            raise Refusal("forbidden", "source_cannot_review", detail)
        try:
            ruling = action.ask(self.broker.config.policy, self.session, question)
        except PolicyError:
            detail = "A rule in policy.cedar could not be evaluated for this action."
            raise Refusal("forbidden", "policy_error", detail) from None
        if not ruling.permitted:
            detail = f"The policy does not let you {question} this action.{ruling.because}"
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

    async def outdated(self) -> Void | None:
        """Why an action in review can no longer be approved or edited by anyone."""
        unit, row = self.unit, self.row
        revoked, withdrawn, versions = await unit.together(
            controls.revoked(unit, row.account, self.action.people),
            pending_actions.on_withdrawn_uploads(unit, [self.action]),
            pipeline_queries.record_versions(unit, [row]),
        )
        if revoked or withdrawn:
            return REVOKED if revoked else WITHDRAWN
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

    def approve(
        self,
        around: warnings.Surroundings,
        reserved: Reservations,
        acknowledged: Collection[str],
        as_first: bool,
    ) -> None:
        """`as_first` is for someone who was told that a second reviewer would follow."""
        unit, row = self.unit, self.row
        approved = self.with_approval(reserved.seen_by(row.task_id, self.action.grant)[row.tool])
        is_last = approved.may_run(self.broker.config.policy)
        if is_last and as_first:
            detail = "Your approval would now be the last one, and send it. Look again."
            raise Refusal("conflict", "no_longer_first", detail)
        found = warnings.of_action(approved, MARKS.validate_json(row.marks), around, reserved)
        read = warnings.check_acknowledged(found, acknowledged)
        noted: dict[str, Any] = {"acknowledged": read} if read else {}
        columns: dict[str, Any] = {
            "approvers": actions.APPROVERS.dump_json(approved.approvers).decode(),
            "total": f"{approved.total:f}",
        }
        if is_last:
            actions.authorize(
                unit, row, "approved", "Approved.", self.actor, noted=noted, **columns
            )
            reserved.reserve(row.task_id, approved)
        else:
            sentence = f"Approved by {self.session.user}. It needs a second reviewer."
            actions.explain(unit, row, "awaits_second_reviewer", sentence, **columns)
            detail_ = {"task": row.task_id, "digest": row.digest, **noted}
            unit.record(row.account, "action.approved", row.id, self.actor, **detail_)

    def reject(self, reason: str) -> None:
        self.check_author_or_reviewer()
        sentence = f"Rejected by {self.session.user}. {reason}".strip()
        actions.void(self.unit, self.row, Void("rejected", "rejected", sentence), actor=self.actor)

    def cancel(self, reason: str) -> None:
        if self.row.state != "authorized":
            detail = f"The action is {self.row.state}. Only an authorized one can be cancelled."
            raise Refusal("conflict", "not_authorized", detail)
        self.check_canceller()
        sentence = f"Cancelled by {self.session.user}. {reason}".strip()
        actions.void(self.unit, self.row, Void("rejected", "cancelled", sentence), actor=self.actor)

    def settle(self, done: bool, reason: str, reference: str | None) -> None:
        unit, row = self.unit, self.row
        if row.state != "unknown":
            raise Refusal("conflict", "not_unknown", f"The action is {row.state}, not unknown.")
        self.check_settler()
        sentence = f"Settled as {'done' if done else 'not sent'} by {self.session.user}. {reason}"
        if done:
            outcomes.mark_done(self.broker, unit, row, "settled", sentence, reference, self.actor)
        elif unit.now < row.quiet_at:
            seconds = math.ceil(row.quiet_at - unit.now)
            detail = f"It could still be on its way. Look again in {seconds} s."
            raise Refusal("conflict", "too_early", detail)
        else:
            actions.move(unit, row, "failed", "settled", sentence, self.actor, lease_id=None)


async def lock_surroundings(
    unit: Unit, reviews: Sequence[Review], edit: Checked | None = None
) -> tuple[list[warnings.Surroundings], Reservations]:
    """Lock these actions' records against other reviewers, and their budgets. Then read both."""
    rows, grants = [r.row for r in reviews], [(r.row.task_id, r.action.grant) for r in reviews]
    keys = [row.payee_key for row in rows]
    if edit:
        keys += (reservations.key_of(edit.shown.grant, each.so_far) for each, _ in edit.proposals)
    await unit.together(
        history.lock(unit, *rows),
        reservations.lock(unit, (grant for _, grant in grants), only={row.tool for row in rows}),
    )
    since, reserved = await unit.together(
        unit.each(reads.since(unit, each.session, [each.row]) for each in reviews),
        Reservations.of_tasks(unit, grants, payee_keys=keys),
    )
    around = [warnings.Surroundings.of(row, row, s) for row, s in zip(rows, since, strict=True)]
    return around, reserved
