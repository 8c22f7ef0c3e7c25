"""What a task ran under, kept with it so that a change in its answers can be explained."""

import json
from typing import Literal

from sluicegate_contracts import ModelInfo

from ..config.checked import Config
from ..core.base import Value
from ..core.grant import Grant
from ..store.tables import tasks
from ..store.unit import Row, Unit
from .wanted import most_facts


class Retrieval(Value):
    method: Literal["hybrid", "full_text"]
    passages: int
    facts: int
    fact_chars: int
    hidden_text: bool


class Settings(Value):
    """Each part is filled in when its stage has run."""

    retrieval: Retrieval | None = None
    # By stage. The default engine has no prompt.
    prompt_revisions: dict[str, str | None] = {}
    policy_revision: str | None = None


def of_retrieval(config: Config, grant: Grant, by_meaning: bool) -> Retrieval:
    return Retrieval(
        method="hybrid" if by_meaning else "full_text",
        passages=config.limits.passages,
        facts=most_facts(config, grant),
        fact_chars=config.limits.fact_chars,
        hidden_text=grant.hidden_text,
    )


def note_model(
    config: Config, unit: Unit, task: Row, stage: str, model: ModelInfo, *more: str
) -> None:
    """Record who answered a stage, and pass its remark and any `more` on to the task's readers."""
    remarks = list(dict.fromkeys([*json.loads(task.notices), *more]))
    if model.notice and model.notice not in remarks:
        remarks.append(model.notice)
    before = Settings.model_validate_json(task.settings)
    settings = Settings(
        retrieval=before.retrieval,
        prompt_revisions=before.prompt_revisions | {stage: model.prompt_revision},
        policy_revision=config.policy.revision,
    )
    unit.update(
        tasks,
        task.id,
        notices=json.dumps(remarks),
        models=json.dumps(json.loads(task.models) | {stage: model.name}),
        settings=settings.model_dump_json(),
        error=None,
    )
