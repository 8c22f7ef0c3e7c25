"""The outcomes that mail and HTTP have in common."""

from typing import Literal

from sluicegate_contracts import LeasedAction, Outcome
from sluicegate_contracts._execution import OutcomeCode
from sluicegate_infra.worker import one_line

Status = Literal["done", "failed", "unknown"]


def outcome(
    leased: LeasedAction, status: Status, code: OutcomeCode, receipt: str, retryable: bool = False
) -> Outcome:
    return Outcome(
        step_id=leased.step_id,
        status=status,
        code=code,
        retryable=retryable,
        receipt=one_line(receipt, 500),
    )


def expired(leased: LeasedAction) -> Outcome:
    receipt = "The lease ran out before the executor could start."
    return outcome(leased, "failed", "lease_expired", receipt, retryable=True)
