"""Stops a broker with work at every stage, and stores what it leaves, for test_work_in_flight.py.

`python PATH/leaving_work.py NAME` runs whichever checkout is on PYTHONPATH, and writes to
stored/in_flight/ beside this file. Never rewrite an archive of a release.
"""

import asyncio
import json
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from typing import get_args
from unittest import mock

import sqlalchemy as sa

import sluicegate
from sluicegate_broker.ledger import sealing
from sluicegate_broker.store import tables
from sluicegate_broker.store.unit import Stage
from sluicegate_contracts import DraftRequest, EmbedRequest, ExtractRequest, Order, ParseRequest
from sluicegate_infra.transport import BusUnavailable
from tests.operations import dumps, releases
from tests.servers.postgres import running_postgres
from tests.support.claims import payout
from tests.support.waiting import eventually

IN_FLIGHT = Path(__file__).with_name("stored") / "in_flight"
PHONE = "+44 20 7946 0958"
_YEAR_2200 = 7_258_118_400


async def _leave_payouts(lone, ann, left):
    actions = left["actions"]
    actions["in_review"] = await payout(lone, ann, "in_review", assessed_amount="900.00")
    actions["executing"] = await payout(lone, ann, "executing")
    left["lease"] = (await lone.lease()).model_dump_json()
    actions["authorized"] = await payout(lone, ann, "authorized", assessed_amount="900.00")
    await lone.user("rita", "reviewer").approve(actions["authorized"], wait=0)
    left["sent"].append(await lone.next(Order))

    send = lone.transport.send

    async def send_no_lease(frames):
        if any("lease" in frame.topic for frame in frames):
            raise BusUnavailable
        await send(frames)

    lone.transport.send = send_no_lease
    actions["leased"] = await payout(lone, ann, "leased")
    left["executor_key"] = (await lone.claim(await lone.next(Order))).private_bytes_raw().hex()
    await eventually(lambda: lone.query(tables.steps.select().filter_by(stage="lease")))


async def _leave_tasks(lone, ann, left):
    """Each is on a ticket that is named for the stage at which it stops."""
    sent = left["sent"]

    async def start(stage):
        left["tasks"][stage] = (await ann.start(stage))["id"]

    for stage in ("draft", "extract", "query", "retrieve"):
        await ann.put_ticket(stage)
    await lone.add_document(ann, f"Call me on {PHONE}.", record="ticket/draft")
    await start("draft")
    await lone.extract()
    sent.append(await lone.next(DraftRequest))
    await start("extract")
    sent.append(await lone.next(ExtractRequest))
    lone.encoder = None
    await start("query")
    sent.append(await lone.next(EmbedRequest))
    article = await ann.upload("A bicycle goes by van.", wait=0, publish="true", audience="public")
    await lone.parse(await lone.next(ParseRequest))
    sent.append(await lone.next(EmbedRequest))
    upload = await ann.upload("My parcel is late.", wait=0, record="ticket/retrieve")
    sent.append(await lone.next(ParseRequest))
    await start("retrieve")
    left["documents"] = {"embed": article["id"], "parse": upload["id"]}


async def _leave_work(lone, seal):
    ann, left = releases.reader(lone), {"actions": {}, "tasks": {}, "sent": []}
    await lone.add_document(ann, publish="true", audience="public")
    left["checkpoint"] = (await ann.ok("GET", "/v1/ledger"))["checkpoint"]
    left["ledger_key"] = (await ann.ok("GET", "/v1/ledger/key"))["public_key"]
    # From here on nothing is sealed, as when a broker is killed.
    seal.return_value = False
    await _leave_payouts(lone, ann, left)
    await _leave_tasks(lone, ann, left)

    # So that nothing runs out on the shelf.
    a, s, late = tables.actions, tables.steps, _YEAR_2200
    await lone.query(a.update().where(a.c.due_at > 0).values(due_at=late, expires_at=late))
    await lone.query(s.update().where(s.c.sent_at > 0).values(due_at=late))
    assert {step.stage for step in await lone.query(s.select())} == set(get_args(Stage))
    unsealed = sa.select(tables.ledger).filter_by(sequence=None)
    left["unsealed"] = len(await lone.query(unsealed))
    left["sent"] = [(type(each).__name__, each.model_dump_json()) for each in left["sent"]]
    return left


async def _store(name, postgres, folder):
    kept = folder / "kept"
    lone = releases._broker(
        folder / "site", postgres.create_database() if postgres else folder / "db"
    )
    # The starter's own files, and not the tests' variant of them.
    starter = Path(sluicegate.__file__).with_name("starter")
    shutil.copytree(starter, kept / "config", ignore=shutil.ignore_patterns("lookups"))
    shutil.copytree(kept / "config", lone.folder, dirs_exist_ok=True)
    with mock.patch.object(sealing, "seal", mock.AsyncMock(wraps=sealing.seal)) as seal:
        async with lone.running():
            (kept / "answers.json").write_text(json.dumps(await _leave_work(lone, seal)))
    if postgres:
        options = ("--inserts", "--no-owner", "--no-privileges", f"--file={folder / 'dump'}")
        await dumps.run(postgres, "pg_dump", *options, lone.database)
        (kept / "database").write_text(
            releases._NOT_PORTABLE.sub("", (folder / "dump").read_text())
        )
    else:
        with closing(sqlite3.connect(lone.database, isolation_level=None)) as connection:
            connection.execute("VACUUM INTO ?", [str(kept / "database")])
    path = IN_FLIGHT / f"{name}-{'postgresql' if postgres else 'sqlite'}.tar.xz"
    with tarfile.open(path, "w:xz") as archive:
        for each in sorted(kept.iterdir()):
            archive.add(each, each.name)


if __name__ == "__main__":
    with running_postgres() as server:
        for database in (None, server):
            with tempfile.TemporaryDirectory() as scratch:
                asyncio.run(_store(sys.argv[1], database, Path(scratch)))
