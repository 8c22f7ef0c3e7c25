"""Checks the extractor's facts, and asks for a draft."""

from collections.abc import Sequence

from sluicegate_contracts import DraftRequest, ExtractResult

from ..broker import Broker
from ..core.exposure import Exposure
from ..core.grant import thawed
from ..core.outlet import Leak
from ..store.tables import tasks
from ..store.unit import Unit
from . import outbox, turns
from .briefing import GIVEN, Briefing, draft_request, with_likeliest
from .endings import block
from .excluded_documents import quoted_warnings
from .task_settings import note_model
from .text_steps import Job, TextStage, unchanged

# None if the extractor repeated the prompt's canary.
_Request = tuple[DraftRequest, Exposure, Briefing] | None


async def _read(_: Broker, unit: Unit, job: Job[ExtractResult]) -> turns.SoFar:
    return await turns.so_far(unit, job.task)


async def _build(broker: Broker, job: Job[ExtractResult], so_far: turns.SoFar) -> _Request:
    if job.answer.repeated_canary:
        return None
    return await draft_request(
        broker,
        thawed(job.task.frozen_grant),
        with_likeliest(Exposure.model_validate_json(job.task.exposure), job.answer.likeliest),
        GIVEN.validate_json(job.step.context),
        job.answer.facts,
        Briefing.model_validate_json(job.task.briefing),
        [row for row, _ in (*so_far.inherited, *so_far.made)],
        so_far.used_up,
    )


def _ask_for_draft(broker: Broker, unit: Unit, job: Job[ExtractResult], built: _Request) -> None:
    task, result = job.task, job.answer
    if built is None:
        note_model(broker.config, unit, task, "extractor", result.model)
        block(unit, task, Exposure.model_validate_json(task.exposure), [Leak(kind="prompt_canary")])
        return
    request, exposure, briefing = built
    note_model(broker.config, unit, task, "extractor", result.model, *quoted_warnings(exposure))
    unit.update(
        tasks, task.id, exposure=exposure.model_dump_json(), briefing=briefing.model_dump_json()
    )
    unit.record(
        task.account,
        "task.facts",
        task.id,
        kept=len(exposure.facts),
        dropped=len(result.facts) - len(exposure.facts),
        prompt_revision=result.model.prompt_revision,
    )
    unit.add_step("draft", task.account, task.id, task.traceparent, request.model_dump_json())


async def _write(
    broker: Broker, unit: Unit, done: Sequence[tuple[Job[ExtractResult], _Request]]
) -> None:
    done, windows = await unit.together(
        unchanged(broker, unit, done), outbox.windows(broker, unit, "draft")
    )
    for job, built in done:
        unit.finish_step(job.step)
        _ask_for_draft(broker, unit, job, built)
    outbox.send_after_commit(broker, unit, windows)


STAGE = TextStage("extract", _read, _build, _write, "The facts could not be checked.")
