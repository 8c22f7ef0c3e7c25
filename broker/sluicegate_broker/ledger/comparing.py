"""Holds a candidate policy against past decisions. It runs as the child process of replaying.py."""

import pickle
import resource
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..config.file import ConfigFile, Fault
from ..config.folder import Files
from ..config.main_file import MainFile
from ..config.policy.validation import validated_rules
from ..core.access import Session
from ..core.approval import Action
from ..core.base import Value
from ..core.policy import Policy, PolicyError
from ..core.records import RecordKind
from ..core.workflow import Workflow

# The reasons that check 25 of `decide` gives. Any other holds an action whatever the policy says.
_THE_POLICYS = frozenset({"permitted", "policy_requires_review"})
_NAME = Path("policy")
SECONDS = 45


@dataclass(frozen=True)
class Job:
    policy: str
    workflows: dict[str, Workflow]
    records: dict[str, RecordKind]
    # False if there are more workflows, which the caller may not learn about.
    whole: bool
    # Each was put to the policy and not denied. By the id of its task.
    actions: list[tuple[str, Action]]


class Difference(Value):
    """Ids, names from the configuration, and codes. `rules` are the candidate's own @ids."""

    action: str
    task: str
    workflow: str
    tool: str
    was: Literal["allow", "review", "approved"]
    would_be: Literal["allow", "review", "deny", "refused"]
    code: Literal["permitted", "policy_requires_review", "policy_error", "not_permitted"]
    rules: tuple[str, ...] = ()


class Comparison(Value):
    faults: list[str] = []
    differences: list[Difference] = []


class _Text(ConfigFile):
    def read(self) -> str:
        return self.text


class _Candidate(Files):
    """The running configuration with another policy, as `sluicegate check` would read it."""

    def __init__(self, job: Job) -> None:
        # With a fault elsewhere, validation takes no unknown name for a typo.
        self.faults = [] if job.whole else [Fault(Path("workflows"), None, "some are left out")]
        self.main = MainFile.model_construct(records=job.records)
        self.workflows = job.workflows
        self.policy_file = _Text(_NAME, self.faults)
        self.policy_file.text = job.policy
        self.rules = list(self._read_rules())


def _faults(job: Job) -> list[str]:
    files = _Candidate(job)
    validated_rules(files)
    own = sorted((f for f in files.faults if f.path == _NAME), key=lambda f: f.line or 0)
    return [f"line {each.line}: {each.text}" if each.line else each.text for each in own]


def _answer(
    policy: Policy, action: Action, approver: Session | None
) -> tuple[str, tuple[str, ...]]:
    try:
        ruling = action.ask(policy, approver)
    except PolicyError:
        return "policy_error", ()
    refused = "not_permitted" if approver else "policy_requires_review"
    return "permitted" if ruling.permitted else refused, ruling.forbidden_by


def differences(policy: Policy, task: str, action: Action) -> Iterator[Difference]:
    """One if the verdict would differ, and one for each approval that would be refused."""
    decision = action.decision

    def differs(was: str, would_be: str, code: str, rules: tuple[str, ...]) -> Difference:
        about = {"action": action.id, "task": task, "workflow": action.grant.workflow}
        change = {"was": was, "would_be": would_be, "code": code, "rules": rules}
        return Difference.model_validate({**about, "tool": decision.name, **change})

    as_decided = action if decision.total is None else replace(action, total=decision.total)
    code, rules = _answer(policy, as_decided, None)
    # As check 14 does, an error denies even what is held for other reasons.
    if code == "policy_error":
        yield differs(decision.verdict, "deny", code, rules)
    elif _THE_POLICYS.issuperset(decision.reasons):
        verdict = "allow" if code == "permitted" else "review"
        if verdict != decision.verdict:
            yield differs(decision.verdict, verdict, code, rules)
    for approver in action.approvers:
        code, rules = _answer(policy, action, approver)
        if code != "permitted":
            yield differs("approved", "refused", code, rules)


def compare(job: Job) -> Comparison:
    if faults := _faults(job):
        return Comparison(faults=faults)
    policy = Policy(job.policy)
    return Comparison(differences=[d for each in job.actions for d in differences(policy, *each)])


def main() -> None:
    """The child's whole life. It ends itself in time, even if the broker is gone."""
    signal.alarm(SECONDS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Only the broker that started this process writes to its input.
    print(compare(pickle.load(sys.stdin.buffer)).model_dump_json())  # noqa: S301
