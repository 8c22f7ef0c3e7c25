"""Checks the extractor's facts, and asks for a draft."""

from collections.abc import Sequence

from sluicegate_contracts import ExtractResult

from ..broker import Broker
from ..core.exposure import Exposure
from ..core.grant import thawed
from ..core.outlet import Leak
from ..store import pipeline_queries
from ..store.tables import tasks
from ..store.unit import Row, Unit
from . import lookups
from .batches import answered
from .briefing import GIVEN, Briefing, draft_request
from .completion import block
from .excluded_documents import quoted_warnings
from .task_settings import note_model


async def _ask_for_draft(
    broker: Broker, unit: Unit, task: Row, step: Row, result: ExtractResult, earlier: Sequence[Row]
) -> None:
    config = broker.config
    exposure = Exposure.model_validate_json(task.exposure)
    if result.repeated_canary:
        note_model(config, unit, task, "extractor", result.model)
        block(unit, task, exposure, [Leak(kind="prompt_canary")])
        return
    given = GIVEN.validate_json(step.context)
    grant = thawed(task.frozen_grant)
    briefing = Briefing.model_validate_json(task.briefing)
    may_look_up = lookups.next_round(earlier) < lookups.ROUNDS
    request, exposure, briefing = await draft_request(
        broker, grant, exposure, given, result.facts, briefing, lookups.made(earlier), may_look_up
    )
    note_model(config, unit, task, "extractor", result.model, *quoted_warnings(exposure))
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


async def request_drafts(broker: Broker, unit: Unit, results: Sequence[ExtractResult]) -> None:
    pairs = await answered(unit, ("extract",), results)
    found = await pipeline_queries.load_tasks(unit, (step.subject for _, step in pairs))
    earlier = await lookups.proposed_before(unit, found.values())
    for result, step in pairs:
        unit.finish_step(step)
        await _ask_for_draft(broker, unit, found[step.subject], step, result, earlier[step.subject])
