"""POST /v1/tasks, GET /v1/tasks, GET /v1/tasks/{id}, and POST to its /retry."""

from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import StrictInt, StrictStr

from sluicegate_contracts._fields import Name, Text
from sluicegate_infra import telemetry

from ..core.approval import ERASED, RECALLED, RECORD_CHANGED
from ..core.base import Refusal
from ..core.exposure import Exposure
from ..core.grant import Grant, Narrowing, check_may_start, freeze, thawed
from ..entry.web.bodies import json_object, validated
from ..store import controls, passed_over, pipeline_queries, reads
from ..store.tables import tasks
from ..store.unit import Row, Unit, new_id
from .caller import Authenticated, Call, Caller, Paging, checked_id
from .record_ids import record_key, stored_record
from .views import Page, TaskState, TaskView

router = APIRouter()
_COLUMNS = tasks.c.keys()
_ROW = sa.result_tuple(_COLUMNS)


class _TaskRequest(Narrowing):
    workflow: Name
    instruction: Text
    record: StrictStr | StrictInt | None = None


class _TaskQuery(Paging):
    state: TaskState | None = None


async def _freeze(call: Caller, unit: Unit, asked: _TaskRequest) -> Grant:
    config, session = call.broker.config, call.session
    workflow = check_may_start(config.workflows.get(asked.workflow), session)
    if (workflow.record is None) != (asked.record is None):
        needs = f"needs the id of a {workflow.record}" if workflow.record else "takes none"
        raise Refusal("invalid", "invalid_request", f"record: this workflow {needs}")
    record = None
    if workflow.record:
        # Uploads name a record as KIND/ID, so that form is taken here too.
        id_ = str(asked.record).removeprefix(f"{workflow.record}/")
        record = await stored_record(call, unit, record_key(call, workflow.record, id_))
    return freeze(
        asked.workflow,
        workflow,
        session,
        config.records.get(workflow.record or ""),
        record,
        asked,
        config.connectors_for(session.account),
        await reads.last_document(unit, session),
    )


async def _view(call: Call, unit: Unit, id_: str) -> TaskView:
    return await _view_of(call, unit, await reads.task(unit, call.session, id_))


async def _view_of(call: Call, unit: Unit, row: Row) -> TaskView:
    actions = await reads.actions_of(unit, call.session, [row]) if row.state != "running" else ()
    since = await reads.since(unit, call.session, [row], actions)
    (view,) = await as_read_by(call, unit, [row], [TaskView.of(row, actions, unit.now, since)])
    return view


async def as_read_by(
    call: Caller, unit: Unit, rows: Sequence[Row], views: Sequence[TaskView]
) -> list[TaskView]:
    """With the notices that depend on who reads them."""
    more = await passed_over.notices(unit, call.session, rows)
    return [each.model_copy(update={"notices": each.notices + more[each.id]}) for each in views]


@router.post("/v1/tasks", status_code=202)
async def start_task(call: Authenticated) -> TaskView:
    return await start(call, await json_object(call.request))


def task_request(call: Caller, body: object) -> _TaskRequest:
    asked = validated(_TaskRequest, body)
    most = call.broker.config.limits.instruction_chars
    if len(asked.instruction) > most:
        detail = f"An instruction may have {most:,} characters."
        raise Refusal("invalid", "instruction_too_long", detail)
    if not asked.instruction.strip():
        raise Refusal("invalid", "invalid_request", "instruction: must not be empty")
    return asked


async def check(call: Call, body: object) -> None:
    """Refuse as `start` would, and start nothing."""
    async with call.transaction() as unit:
        await _freeze(call, unit, task_request(call, body))


async def add_task(
    call: Caller, unit: Unit, id_: str, asked: _TaskRequest, parent: str | None, **noted: object
) -> Row:
    """Check and start a task. `parent` is a traceparent, and `noted` goes in its ledger row."""
    account = call.session.account
    grant = await _freeze(call, unit, asked)
    await call.broker.store.open_tasks.admit(unit, account, call.broker.config.limits.open_tasks)
    attributes = {"gen_ai.operation.name": "invoke_agent", "sluicegate.task.id": id_}
    span = telemetry.start_span(f"invoke_agent {grant.workflow}", parent, attributes)
    unit.spans.append(span)
    here = telemetry.traceparent(span)
    record = grant.record
    values = {
        "id": id_,
        "account": account,
        "requester": call.session.user,
        "record": record.key if record else None,
        "home": grant.home,
        "last_document": grant.last_document,
        "instruction": asked.instruction,
        "frozen_grant": grant.model_dump_json(),
        "exposure": Exposure().model_dump_json(),
        "state": "running",
        "findings": "{}",
        "notices": "[]",
        "models": "{}",
        "settings": "{}",
        "traceparent": here,
        "trace_id": here.split("-")[1],
        "created_at": unit.now,
    }
    unit.insert(tasks, **values)
    unit.add_step("retrieve", account, id_, here)
    unit.record(
        account,
        "task.started",
        id_,
        call.actor,
        workflow=grant.workflow,
        tools=sorted(grant.tools),
        record=call.broker.pseudonym(account, record.key) if record else None,
        record_version=record.version if record else None,
        trace=here.split("-")[1],
        **noted,
    )
    return _ROW([values.get(name) for name in _COLUMNS])


async def start(call: Call, body: object) -> TaskView:
    asked = task_request(call, body)
    id_ = new_id("task")
    async with call.transaction() as unit:
        if earlier := await call.repeat_of(unit, id_, body):
            return await _view(call, unit, earlier)
        row = await add_task(call, unit, id_, asked, call.traceparent)
        return await _view_of(call, unit, row)


@router.get("/v1/tasks")
async def list_tasks(call: Authenticated) -> Page[TaskView]:
    query = validated(_TaskQuery, dict(call.request.query_params))
    async with call.transaction() as unit:
        rows = await reads.page(unit, call.session, tasks, query.state, query.before, query.limit)
        actions = await reads.actions_of(unit, call.session, rows)
        since = await reads.since(unit, call.session, rows)
        views = [TaskView.of(row, actions, unit.now, since) for row in rows]
        items = await as_read_by(call, unit, rows, views)
    return Page(items=items, next=rows[-1].id if len(rows) == query.limit else None)


@router.get("/v1/tasks/{id_}")
async def get_task(call: Authenticated, id_: str) -> TaskView:
    return await call.settled(
        checked_id(id_, "task"),
        lambda unit: reads.task(unit, call.session, id_),
        lambda row: row.state == "running",
        partial(_view_of, call),
    )


async def _check_grant_stands(call: Call, unit: Unit, row: Row) -> None:
    """A retry must bring back nothing that has been withdrawn since the task started."""
    if why := ERASED if row.erased_at else RECALLED if row.recalled_at else None:
        raise Refusal("conflict", why.code, f"{why.sentence} Start the task again.")
    config, grant = call.broker.config, thawed(row.frozen_grant)
    requester = call.session if call.session.user == row.requester else grant.session
    check_may_start(config.workflows.get(grant.workflow), requester)
    if await controls.revoked(unit, row.account, [row.requester]):
        raise Refusal("conflict", "user_revoked", "Its requester is revoked.")
    if unit.now >= row.created_at + config.limits.approval_hours * 3_600:
        raise Refusal("conflict", "expired", "It started too long ago. Start the task again.")
    versions = await pipeline_queries.record_versions(unit, [row])
    if grant.record and grant.record.version != versions[row.account, row.record]:
        raise Refusal("conflict", RECORD_CHANGED.code, RECORD_CHANGED.sentence)
    if (await reads.since(unit, call.session, [row])).retired:
        detail = "A document that it was shown has been retired. Start the task again."
        raise Refusal("conflict", "outdated_source", detail)


@router.post("/v1/tasks/{id_}/retry", status_code=202)
async def retry_task(call: Authenticated, id_: str) -> TaskView:
    """It goes on under its frozen grant, and keeps the actions that it has."""
    session = call.session
    async with call.transaction() as unit:
        row = await reads.task(unit, session, checked_id(id_, "task"), lock=True)
        if row.requester != session.user:
            session.require("admin")
        if await call.repeat_of(unit, id_, None):
            return await _view(call, unit, id_)
        if row.state != "failed":
            raise Refusal("conflict", "not_failed", f"The task is {row.state}, not failed.")
        await _check_grant_stands(call, unit, row)
        unit.update(tasks, id_, state="running", error=None)
        unit.add_step("retrieve", row.account, id_, row.traceparent)
        unit.record(row.account, "task.retried", id_, call.actor)
        await unit.flush()
        return await _view(call, unit, id_)
