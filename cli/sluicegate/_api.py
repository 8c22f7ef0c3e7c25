"""The broker's HTTP API, as the commands use it."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from ._client.connection import (
    OPEN_STATES,
    Connection,
    Json,
    SluicegateError,
    Upload,
    carried_over_to,
    is_between_turns,
)
from ._failure import Failure
from ._inputs.files import File
from ._terminal.output import note

PATIENCE_SECONDS = 300
_POLL_SECONDS = 2
_QUIET_SECONDS = 15
_HINTS = {
    "tls_failed": " For a private CA, set SSL_CERT_FILE.",
    "unreachable": " Start one with `sluicegate up`, or set SLUICEGATE_URL.",
    "redirected": " Set SLUICEGATE_URL to the broker's own address.",
}


class Problem(Failure):
    """The broker refused a request, and said why."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code


def red_codes(holder: Mapping[str, Any]) -> list[str]:
    """Of the warnings of an action, a preview or a problem."""
    red = (each["code"] for each in holder.get("warnings", ()) if each["level"] == "red")
    return list(dict.fromkeys(red))


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except SluicegateError as error:
        if error.problem is None or error.status is None:
            raise Failure(error.detail + _HINTS.get(error.code, "")) from None
        hint = " Check SLUICEGATE_TOKEN." if error.status == 401 else ""
        if unread := red_codes(error.problem):
            hint = f" To go on, add: {' '.join(f'--acknowledge {code}' for code in unread)}"
        raise Problem(error.status, error.code, error.detail + hint) from None


class Api:
    def __init__(self, connection: Connection, traceparent: str | None) -> None:
        self._connection = connection
        self._traceparent = traceparent

    async def call(
        self,
        method: str,
        *path: str,
        query: Mapping[str, object] | None = None,
        body: Json | Upload | None = None,
    ) -> Json:
        """Any route under /v1 whose answer has an `id` or `items`."""
        with _as_failure():
            return await self._connection.request(
                method, *path, query=query, body=body, traceparent=self._traceparent
            )

    async def put_record(self, kind: str, id_: str, fields: Json) -> Json:
        return await self.call("PUT", "records", kind, id_, body=fields)

    async def upload(self, file: File, fields: Mapping[str, str]) -> Json:
        return await self.call("POST", "documents", body=Upload(file.name, file.content, fields))

    async def start_task(
        self, workflow: str, instruction: str, record: str | None, wait: bool = False
    ) -> Json:
        """`wait` is for a command's own broker: from another, the task's id could be lost."""
        body = {"workflow": workflow, "instruction": instruction, "record": record}
        query = {"wait": _POLL_SECONDS, "until": "settled"} if wait else None
        return await self.call("POST", "tasks", query=query, body=body)

    async def approve(self, id_: str, digest: str, acknowledge: Sequence[str] = ()) -> Json:
        body = {"digest": digest, "acknowledge": list(acknowledge)}
        return await self.call("POST", "actions", id_, "approve", body=body)

    async def reject(self, id_: str, reason: str) -> Json:
        return await self.call("POST", "actions", id_, "reject", body={"reason": reason})

    async def cancel(self, collection: str, id_: str, reason: str) -> Json:
        return await self.call("POST", collection, id_, "cancel", body={"reason": reason})

    async def preview(self, id_: str, digest: str, arguments: Json) -> Json:
        body = {"digest": digest, "arguments": arguments}
        return await self.call("POST", "actions", id_, "preview", body=body)

    async def edit(
        self, id_: str, digest: str, arguments: Json, acknowledge: Sequence[str] = ()
    ) -> Json:
        body = {"digest": digest, "arguments": arguments, "acknowledge": list(acknowledge)}
        return await self.call("POST", "actions", id_, "edit", body=body)

    async def settle(self, id_: str, outcome: str, reason: str, reference: str | None) -> Json:
        body = {"outcome": outcome, "reason": reason, "reference": reference}
        return await self.call("POST", "actions", id_, "settle", body=body)

    async def retry(self, id_: str) -> Json:
        return await self.call("POST", "tasks", id_, "retry")

    async def redraft(self, id_: str, feedback: str) -> Json:
        return await self.call("POST", "tasks", id_, "redraft", body={"feedback": feedback})

    async def redrive(self, id_: str) -> Json:
        return await self.call("POST", "dead-letters", id_, "redrive")

    async def switch(self, on: bool, *path: str) -> list[Json]:
        """Start or end a pause or a revocation. Gives all of its kind that then stand."""
        return list((await self.call("PUT" if on else "DELETE", *path))["items"])

    async def get(self, collection: str, id_: str) -> Json:
        return await self.call("GET", collection, id_)

    async def retire(self, id_: str) -> Json:
        return await self.call("POST", "documents", id_, "retire")

    async def hidden_passages(self, id_: str) -> list[Json]:
        query: Json = {"hidden": "true", "limit": 200}
        page = await self.call("GET", "documents", id_, "passages", query=query)
        return list(page["items"])

    async def every(self, *path: str, **filters: str | None) -> list[Json]:
        """All pages of a list, newest first."""
        query = {name: value for name, value in filters.items() if value}
        with _as_failure():
            return [item async for item in self._connection.items(*path, query=query)]

    async def _awaits_paused_lookup(self, task: Json) -> bool:
        """A running task does not list its actions."""
        waiting = await self.every("pauses") and await self.every("actions", state="authorized")
        return any(a["task"] == task["id"] and a["lookup"] and a["paused"] for a in waiting)

    async def settled(
        self, collection: str, item: Json, patience: float | None = None, quietly: bool = False
    ) -> Json:
        """Wait for a document, task or action, saying what holds it up. It may still be open."""
        started, said = time.monotonic(), ""
        while (item["state"] in OPEN_STATES and not item.get("paused")) or is_between_turns(item):
            waited = time.monotonic() - started
            slow_task = collection == "tasks" and waited >= _POLL_SECONDS
            if slow_task and await self._awaits_paused_lookup(item):
                note(f"{item['id']} waits for a lookup that is paused.")
                break
            if cause := item.get("error"):
                delay = f"{item['id']} is waiting to try again: {cause['detail']}"
            elif (cause := item.get("cause")) and cause["code"] not in ("approved", "leased"):
                delay = f"{item['id']}: {cause['detail']}"
            elif waited > _QUIET_SECONDS and not said:
                delay = f"{item['id']} is still {item.get('outcome', item['state'])}."
            else:
                delay = said
            if delay != said and not quietly:
                note(said := delay)
            if waited >= (patience or PATIENCE_SECONDS):
                break
            item = await self.call("GET", collection, item["id"], query={"wait": _POLL_SECONDS})
            while newer := carried_over_to(item):
                note(f"{item['cause']['detail']} It goes on as {newer}, which needs an approval.")
                item = await self.get(collection, newer)
        return item


@asynccontextmanager
async def connect(url: str, token: str, traceparent: str | None = None) -> AsyncIterator[Api]:
    connection = Connection(url, token)
    try:
        yield Api(connection, traceparent)
    finally:
        await connection.close()
