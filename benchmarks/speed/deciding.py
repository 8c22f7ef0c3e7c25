"""`decide` on a payout under 20 policies, against the one cedarpy call that it makes."""

import json
import timeit
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import cedarpy

from sluicegate_broker.core.decide import Context, Proposal, State, decide, examine
from sluicegate_broker.core.exposure import Exposure
from sluicegate_broker.core.grant import Grant
from sluicegate_broker.core.policy import Policy
from sluicegate_broker.pipeline.briefing import Briefing
from sluicegate_broker.text.canaries import Tripwires
from sluicegate_broker.text.jobs import Filtered
from sluicegate_broker.text.outlet import TaskOutlet

from .claims import AMOUNT

_POLICIES = 20
_MORE = """
@id("watched-{0}") forbid (principal, action == Action::"run_unreviewed", resource)
when {{ context.workflow == "claims" && resource.payee_account == "watched-{0}" }};
"""


def microseconds(starter: Path, task: Any) -> tuple[float, float]:
    """Ours and the bare call's. `task` is the stored row of one that ran unreviewed."""
    text = starter.read_text()
    text += "".join(map(_MORE.format, range(_POLICIES - text.count("\n@id("))))
    grant = Grant.model_validate_json(task["frozen_grant"])
    exposure = Exposure.model_validate_json(task["exposure"])
    briefing = Briefing.model_validate_json(task["briefing"])
    # In place of a child. The proposal has no text to filter, and needs no explanation.
    child = SimpleNamespace(
        leaks=Tripwires(briefing.canary, {}).leaks, filtered=lambda text, _: Filtered(text=text)
    )
    context = Context(TaskOutlet(briefing.kept, child), 0, 8, 1_000)
    state = State(Policy(text), grant.record.version, {})
    proposal = Proposal(json.dumps({"name": "pay_claim", "arguments": {"amount": AMOUNT}}))

    def decided() -> Any:
        return decide(grant, exposure, state, examine(grant, exposure, context, proposal))

    with patch.object(cedarpy, "is_authorized", wraps=cedarpy.is_authorized) as seen:
        if (decision := decided()).verdict != "allow":
            raise RuntimeError(decision.explanation)
    asked = seen.call_args.args
    calls = (
        decided,
        lambda: cedarpy.is_authorized(*asked),
    )
    # In turns, so that a change in the machine's speed falls on both.
    rounds = [[timeit.timeit(call, number=200) for call in calls] for _ in range(25)]
    ours, bare = (sorted(each)[len(each) // 2] / 200 * 1e6 for each in zip(*rounds, strict=True))
    return ours, bare
