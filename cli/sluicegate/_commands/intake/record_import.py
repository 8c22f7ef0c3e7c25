"""`sluicegate import`"""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..._api import Api, Problem
from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._inputs import files, record_file
from ..._inputs.record_file import Row
from ..._terminal.output import Terminal, error, note, print_json
from ..remote_broker import with_broker
from . import extra_columns

_MOST_MIB = 250
# A batch stays within what the broker takes in one body.
_BATCH_ROWS, _BATCH_BYTES, _BATCH_VALUES = 500, 1_000_000, 9_000
# Any other refusal, such as of the token, would be the same for every row.
_ABOUT_THE_BODY = (400, 413, 422)
_PROGRESS_SECONDS = 2
_GRACE_SECONDS = 5
_ERASED = (
    "This record has been erased, and was not imported. Remove its row from the file. "
    "If it is meant to exist again, import that row with --recreate."
)


def _item(row: Row) -> Json:
    return {"id": row.id, "fields": row.fields}


def _batches(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    first = size = values = 0
    for at, row in enumerate(rows):
        text = json.dumps(_item(row))
        # Counting the commas in its texts too only makes a batch smaller.
        own_size, own_values = len(text) + 2, text.count(",") + 4
        size, values = size + own_size, values + own_values
        full = at - first == _BATCH_ROWS or size > _BATCH_BYTES or values > _BATCH_VALUES
        if full and at > first:
            yield rows[first:at]
            first, size, values = at, own_size, own_values
    yield rows[first:]


class _Import:
    """Rows are settled in the file's order, so one line says how far it got."""

    def __init__(self, kind: str, path: Path, rows: Sequence[Row]) -> None:
        self.kind, self.path, self.rows = kind, path, rows
        self.imported: list[Json] = []
        self.refused: list[Json] = []
        self.left_out: list[str] = []
        self.started = False
        # Those that were sent, and have had no answer.
        self.in_doubt: Sequence[Row] = ()

    @property
    def settled(self) -> int:
        return len(self.imported) + len(self.refused)

    def _refuse(self, row: Row, reason: str) -> None:
        self.refused.append({"line": row.line, "id": row.id, "reason": reason})
        error(f"{self.path}, line {row.line}{f' (id {row.id})' if row.id else ''}: {reason}")

    async def _send(self, api: Api, batch: Sequence[Row]) -> None:
        self.in_doubt = sound = [row for row in batch if not row.fault]
        body = {"items": [_item(row) for row in sound]}
        try:
            answer = await api.call("POST", "records", self.kind, body=body) if sound else body
        except Problem as problem:
            # The broker can lose its database while it commits.
            self.in_doubt = sound if problem.status >= 500 else ()
            if problem.status not in _ABOUT_THE_BODY:
                raise
            if len(batch) == 1:
                self._refuse(batch[0], str(problem))
            else:
                # One row can spoil the body for all, and halving finds it.
                await self._send(api, batch[: len(batch) // 2])
                await self._send(api, batch[len(batch) // 2 :])
            return
        self.in_doubt, outcomes = (), iter(answer["items"])
        for row in batch:
            if row.fault:
                self._refuse(row, row.fault)
            elif cause := (outcome := next(outcomes))["error"]:
                self._refuse(row, _ERASED if cause["code"] == "erased" else cause["detail"])
            else:
                version = outcome["version"]
                self.imported.append({"line": row.line, "id": row.id, "version": version})

    async def run(self, api: Api) -> None:
        fields = await api.call("GET", "record-kinds", self.kind, "fields")
        declared = [field["name"] for field in fields["items"]]
        self.left_out = extra_columns.leave_out(self.path.name, self.rows, declared)
        if self.left_out:
            note(extra_columns.notice(self.kind, self.rows, declared, self.left_out))
        self.started, speak_at = True, 0.0
        for batch in _batches(self.rows):
            sending = asyncio.create_task(self._send(api, batch))
            try:
                await asyncio.shield(sending)
            except asyncio.CancelledError:
                # After Ctrl-C, a short wait for the answer leaves no row in doubt.
                with suppress(TimeoutError, Failure):
                    await asyncio.wait_for(sending, _GRACE_SECONDS)
                raise
            if self.settled < len(self.rows) and time.monotonic() >= speak_at:
                share = 100 * self.settled // len(self.rows)
                note(f"{self.settled:,} of {len(self.rows):,} rows are done ({share}%).")
                speak_at = time.monotonic() + _PROGRESS_SECONDS

    def report(self, as_json: bool) -> None:
        report: Json = {"imported": self.imported, "refused": self.refused}
        if self.left_out:
            report["left_out"] = self.left_out
        if self.started and self.settled < len(self.rows):
            line = self.rows[self.settled].line
            report["stopped_at"] = line
            report["in_doubt"] = [{"line": row.line, "id": row.id} for row in self.in_doubt]
            rest = "No row from there on was stored."
            if self.in_doubt:
                rest = (
                    f"The {len(self.in_doubt):,} row(s) from there to line {self.in_doubt[-1].line}"
                    " got no answer, and may have been stored. No later row was."
                )
            note(
                f"The import stopped at line {line}, with {len(self.imported):,} record(s) stored"
                f" before it. {rest} It is safe to import the same file again."
            )
        if as_json:
            print_json(report)
        elif self.started:
            counts = f"{len(self.imported):,} of {len(self.rows):,}"
            Terminal().line(f"Imported {counts} {self.kind} record(s).")


def import_records(kind: str, path: Path, recreate: bool, as_json: bool) -> Exit:
    rows, warnings = record_file.read(files.read(path, _MOST_MIB))
    for warning in warnings:
        note(warning)
    for row in rows if recreate else ():
        row.fields.setdefault("_recreate", True)
    work = _Import(kind, path, rows)
    try:
        with_broker(work.run)
    finally:
        # After a failure too, since the rows before it have been stored.
        work.report(as_json)
    return Exit.FAILED if work.refused else Exit.OK
