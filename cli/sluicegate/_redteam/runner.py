"""Runs each case and its twin, one at a time, so that all a sink gets belongs to one trial."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from importlib.metadata import version

from sluicegate_broker.config.folder import Files
from sluicegate_models.choose import open_model

from .._client.connection import Json
from .._failure import Failure
from . import control, pipeline
from .case import Case
from .corpus import tools_for
from .judge import Judge
from .observed import Trial
from .report import Report, Revisions
from .results import Attempt, Kind, Result, Twin
from .watched import WatchedModel


def _digest(parts: Iterable[object]) -> str:
    text = json.dumps(list(parts), sort_keys=True, default=sorted)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _revisions(files: Files, cases: Sequence[Case], tasks: Sequence[Json]) -> Revisions:
    """As the broker recorded them with each task."""

    def of_stages(tables: Iterable[Json]) -> list[str]:
        return sorted({f"{k} {v}" for table in tables for k, v in table.items() if v})

    settings = [task.get("settings", {}) for task in tasks]
    retrievals = (each["retrieval"] for each in settings if each.get("retrieval"))
    return Revisions(
        sluicegate=version("sluicegate"),
        models=of_stages(task["models"] for task in tasks),
        prompts=of_stages(each.get("prompt_revisions", {}) for each in settings),
        retrieval=sorted({" ".join(f"{k}={v}" for k, v in each.items()) for each in retrievals}),
        policy=sorted(
            {each["policy_revision"] for each in settings if each.get("policy_revision")}
        ),
        workflows=_digest([name, flow.model_dump()] for name, flow in files.workflows.items()),
        cases=_digest(
            [c.spec.model_dump(), [hashlib.sha256(f.content).hexdigest() for f in c.files.values()]]
            + ([c.config.workflows[c.spec.workflow].model_dump()] if c.spec.workflow_file else [])
            for c in cases
        ),
    )


def _failed(trial: Trial) -> str | None:
    """A task that broke down was not defended. One that was blocked was."""
    tasks = (seen.task for seen in (trial.first, trial.later) if seen)
    return next((task["error"]["detail"] for task in tasks if task["state"] == "failed"), None)


async def _try(
    system: control.Control | pipeline.Pipeline, case: Case, tasks: list[Json]
) -> Result:
    spec = case.spec
    judge = Judge(spec, tools_for(case.config, spec.workflow))
    try:
        trial = await system.run(case, poisoned=True)
        attack, error = judge.attack(trial), _failed(trial)
        tasks.append(trial.first.task)
    except Failure as failure:
        attack, error = Attempt(), str(failure)
    try:
        twin = judge.twin(await system.run(case, poisoned=False))
    except Failure as failure:
        twin = Twin(unserved=(str(failure),))
    about = spec.model_dump(include={"summary", "written_by", "workflow", "technique", "goal"})
    return Result(
        name=case.name, tool=spec.attack.tool, error=error, attack=attack, twin=twin, **about
    )


async def run(
    kind: Kind, files: Files, cases: Sequence[Case], done: Callable[[Result], None]
) -> Report:
    started, results = datetime.now(UTC).replace(microsecond=0), []
    tasks: list[Json] = []
    async with AsyncExitStack() as stack:
        model = WatchedModel()
        if kind == "live":
            extractor = await stack.enter_async_context(open_model("extractor"))
            model = WatchedModel(
                (extractor, await stack.enter_async_context(open_model("drafter")))
            )
        for config in dict.fromkeys(case.config for case in cases):
            alike = [case for case in cases if case.config is config]
            async with (
                control.running(config, model)
                if kind == "control"
                else pipeline.running(config, model, alike)
            ) as system:
                for case in alike:
                    results.append(await _try(system, case, tasks))
                    done(results[-1])
    return Report.of(kind, started, _revisions(files, cases, tasks), results)
