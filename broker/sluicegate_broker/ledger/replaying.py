"""Replays one page of an account's actions under a candidate policy. It only reads."""

import asyncio
import os
import pickle
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE

from ..config.checked import Config
from ..core.access import Session, serves
from ..core.base import Refusal, Value
from ..pipeline.actions import load
from ..store.past_actions import replay_window
from ..store.unit import Row, Unit
from . import comparing
from .comparing import Comparison, Difference, Job

PAGE = 1_000
_MAX_FAULTS = 20
_CHILD = f"from {comparing.__name__} import main; main()"


class Counts(Value):
    """Each action of a page is counted once."""

    compared: int = 0
    # A lookup, or denied before the policy was asked.
    unaffected: int = 0
    # Denied by an error in the policy of the time. Its checked arguments were not kept.
    policy_error: int = 0
    erased: int = 0
    # The session may not open it.
    closed: int = 0


class ReplayPage(Value):
    items: list[Difference]
    next: str | None
    counts: Counts
    typos_checked: bool


@dataclass(frozen=True)
class Past:
    to_compare: Sequence[Row]
    counts: Counts
    next: str | None


def _kind(opened: Row | None) -> str:
    # A policy can ask anything of a record or an argument, so its answers are content too.
    if opened is None:
        return "closed"
    if opened.verdict == "deny":
        return "policy_error" if opened.reason == "policy_error" else "unaffected"
    return "unaffected" if opened.lookup else "compared"


async def past(unit: Unit, session: Session, before: str | None, most: int) -> Past:
    """Newest first."""
    window, opened = await replay_window(unit, session, before, most)
    kinds = {r.id: "erased" if r.erased_at is not None else _kind(opened.get(r.id)) for r in window}
    return Past(
        [opened[id_] for id_, kind in kinds.items() if kind == "compared"],
        Counts(**Counter(kinds.values())),
        window[-1].id if len(window) == most else None,
    )


async def _in_a_child(job: bytes) -> Comparison:
    """Cedar's parser overflows the stack on deep nesting, which would end the whole broker."""
    # None of the broker's secrets.
    env = {k: v for k, v in os.environ.items() if k.startswith(("PYTHON", "LD_"))}
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", _CHILD),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env=env,
        # Or the SIGHUP that asks a process group for a reload would end it.
        start_new_session=True,
    )
    try:
        answer, _ = await child.communicate(job)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    # Ended by a signal: its stack or its time ran out.
    if (child.returncode or 0) < 0:
        detail = "The policy is nested too deeply, or takes too long. Make it simpler."
        raise Refusal("invalid", "policy_too_intricate", detail)
    if child.returncode:
        raise ChildProcessError
    return Comparison.model_validate_json(answer)


async def replay(config: Config, session: Session, policy: str, found: Past) -> ReplayPage:
    # Validation names workflows, tools and fields, and one that is closed to an account is secret.
    sees_all = serves(config.operator_accounts, session.account)
    workflows = {
        name: each
        for name, each in config.workflows.items()
        if sees_all or serves(each.accounts, session.account)
    }
    whole = len(workflows) == len(config.workflows)

    def job() -> bytes:
        loaded = [(row.task_id, load(row)) for row in found.to_compare]
        return pickle.dumps(Job(policy, workflows, config.records, whole, loaded))

    result = await _in_a_child(await asyncio.to_thread(job))
    if result.faults:
        raise Refusal("invalid", "invalid_policy", "\n".join(result.faults[:_MAX_FAULTS]))
    return ReplayPage(
        items=result.differences, next=found.next, counts=found.counts, typos_checked=whole
    )
