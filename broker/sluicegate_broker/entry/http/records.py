"""/v1/records and /v1/record-kinds"""

from starlette.requests import Request

from ...app import records
from ...app.caller import Caller
from ...app.record_ids import record_key, record_kind
from ...app.views import (
    RecordView,
)
from ..web.bodies import json_object
from .routing import Routes, body

routes = Routes()


@routes.add("GET /v1/record-kinds/{kind}/fields")
async def list_fields(caller: Caller, _: Request, kind: str) -> records.FieldList:
    return await records.fields_of(caller, kind)


@routes.add("POST /v1/records/{kind}")
async def put_records(caller: Caller, request: Request, kind: str) -> records.PushedBatch:
    # Before the body is read.
    records.put_batch.check(caller)
    record_kind(caller, kind)
    return await records.put_batch(caller, kind, await body(request, records.Batch))


@routes.add("PUT /v1/records/{kind}/{id_:path}")
async def put_record(caller: Caller, request: Request, kind: str, id_: str) -> RecordView:
    # Before the body is read.
    records.put.check(caller)
    record_key(caller, kind, id_)
    return await records.put(caller, kind, id_, await json_object(request))
