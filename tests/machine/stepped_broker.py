"""The real API, handlers and store, with no loop of their own and a clock that the test moves."""

import asyncio
import shutil
import sqlite3
import time
from contextlib import AsyncExitStack, closing, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from sluicegate._embedded.workspace import Workspace
from sluicegate_broker import wiring
from sluicegate_broker.config.folder import load
from sluicegate_broker.connectors import Sinks
from sluicegate_broker.pipeline import (
    answers,
    embedding,
    loops,
    outbox,
    outcomes,
    reconfiguration,
    retries,
    retrieval,
    text_steps,
)
from sluicegate_broker.store import sqlite
from sluicegate_broker.store import unit as unit_module
from sluicegate_contracts import (
    Claim,
    DraftResult,
    EmbedResult,
    ExtractResult,
    Outcome,
    ParseResult,
    SmtpServer,
)
from sluicegate_infra.bus import Bus
from sluicegate_infra.transport import MemoryTransport
from tests.support.api import Api
from tests.support.operators import name_operators

# These appear only in leases that the test opens. Nothing connects to them.
_NO_SERVER = Sinks(SmtpServer(host="127.0.0.1", port=1, tls="none"), "http://127.0.0.1:1")
BANK, OTHER_BANK = "http://127.0.0.1:1/first", "http://127.0.0.1:1/second"
_WORKERS = {
    ParseResult: "parser",
    EmbedResult: "extractor",
    ExtractResult: "extractor",
    DraftResult: "drafter",
    Claim: "executor",
    Outcome: "executor",
}

_PAYS = """
[tools.{name}]
description = "Pay the payee on record."
connector = "payments"
destinations = ["payee"]
review = "by_policy"
origins = ["approved", "unverified"]
second_reviewer_above = "10000"
arguments.claim = {{ source = "bound", value = "record._id" }}
arguments.payee = {{ source = "bound", value = "record.payee_account" }}
arguments.amount = {{ source = "evidence", type = "money", equals = "record.assessed_amount" }}
arguments.currency = {{ source = "bound", type = "currency", value = "record.currency" }}
"""
_TOOLS = f"""
{_PAYS.format(name="pay_part")}
max_calls = 3
not_after = ["wire"]
request = {{ method = "POST", path = "/parts", idempotent = true }}
budgets = [
  {{ per = "task", count = 2 }},
  {{ per = "record", sum = "15000" }},
  {{ per = "day", sum = "40000" }},
  {{ per = "day", sum = "1000", unreviewed = true }},
]
{_PAYS.format(name="wire")}
request = {{ method = "POST", path = "/wires/{{_action}}", status = {{ path = \
"/requests/{{_action}}", not_sent_on_404 = true }} }}
budgets = [{{ per = "record", count = 2 }}]
"""
_POLICY = """
permit (principal, action == Action::"run_unreviewed", resource)
when { ["pay_part", "wire"].contains(context.tool) && context.total.lessThan(decimal("500.01")) };
forbid (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "claims" && resource.currency == "GBP" };
permit (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "billing" }
unless { context.tool == "book" && context.arguments.amount == decimal("400.00") };
"""
_STRICTER = """
forbid (principal, action == Action::"run_unreviewed", resource);
forbid (principal, action == Action::"approve", resource)
when { principal.groups.contains("trainees") };
"""
_MAIN = """
[limits]
requests_per_second = 1e6

[delivery]
attempts = 3
"""


def _configurations(folder):
    """The starter with more tools, and two changes that an operator could deploy."""

    def loaded(bank, more_policy=""):
        url = '# url = "https://payments.example.com/v1"'
        assert url in main
        (folder / "sluicegate.toml").write_text(main.replace(url, f'url = "{bank}"') + _MAIN)
        (folder / "policy.cedar").write_text(policy + _POLICY + more_policy)
        return load(folder, _NO_SERVER)

    main, policy = ((folder / name).read_text() for name in ("sluicegate.toml", "policy.cedar"))
    claims = folder / "workflows/claims.toml"
    believed = claims.read_text().replace('{_key}",', '{_key}", not_sent_on_404 = true,')
    claims.write_text(believed.replace('["deny_claim"]', '["deny_claim", "wire"]') + _TOOLS)
    shutil.copy(Path(__file__).with_name("billing.toml"), claims.parent)
    return {"usual": loaded(BANK), "strict": loaded(BANK, _STRICTER), "moved": loaded(OTHER_BANK)}


class SteppedBroker:
    """Nothing happens between two calls. `deployed` names the configuration in force."""

    def __init__(self, run, issuer, replicas, database):
        self.run = run
        self.now = 1_800_000_000.0
        self._deployed = "usual"
        self._token = cache(issuer.token)
        self._replicas = replicas
        self._database = database

    @property
    def deployed(self):
        return self._deployed

    @deployed.setter
    def deployed(self, name):
        """The replicas of the one before are gone, so no action follows them any more."""
        self._deployed = name
        self._database.executescript("DELETE FROM deployment WHERE name = 'configuration'")

    @property
    def _broker(self):
        return self._replicas[self.deployed][0]

    def api(self, account, user, roles, groups=()):
        return Api(self._replicas[self.deployed][1], self._token(account, user, roles, groups))

    def rows(self, sql, *values):
        """Through a connection of its own, which sees only what is committed."""
        return self._database.execute(sql, values).fetchall()

    def _commit(self, work):
        async def transact():
            async with self._broker.store.transaction() as unit:
                return await work(unit)

        return self.run(transact())

    def deliver(self, messages):
        """One batch, of one type. An error is raised, where a running broker would log it."""
        worker = _WORKERS[type(messages[0])]
        self._commit(self.run(answers.prepare(self._broker, worker, None, messages)))

    def retrieve(self):
        self.run(loops._take_own_steps(self._broker, retrieval.STAGE))

    def publish(self, stage):
        """What any replica has taken to send from memory, and then what waits in the outbox."""
        sent = []

        async def collect(_, messages):
            sent.extend(message for message, _ in messages)

        bus = SimpleNamespace(publish=collect)
        if stage == "embed":
            self.run(loops._take_own_steps(self._broker, embedding.STAGE))
        for broker, _ in self._replicas.values():
            if taken := [step for step in broker.to_send if step.stage == stage]:
                broker.to_send[:] = [step for step in broker.to_send if step.stage != stage]
                self.run(outbox.send(broker, bus, stage, taken))
        self.run(outbox.publish(self._broker, bus, stage))
        return sent

    def keep_deadlines(self):
        async def keep(unit):
            await retries.resend_overdue(self._broker, unit)
            await outcomes.settle_overdue(self._broker.config, unit)

        self._commit(keep)

    def sweep(self):
        """As a replica does that has just started."""
        self.run(reconfiguration.Sweep(self._broker).once())

    def drop_open_work(self):
        """So that what one example leaves behind cannot show up in the next."""
        self.deployed = "usual"
        for broker, _ in self._replicas.values():
            broker.to_send.clear()
        self._database.executescript(
            "DELETE FROM steps; DELETE FROM pauses;"
            " UPDATE actions SET due_at = NULL WHERE due_at IS NOT NULL;"
        )


def _in_this_thread(_, work):
    """Handing each statement to SQLite's thread and waiting for the disk would double the run."""
    done = asyncio.get_running_loop().create_future()
    done.set_result(work())
    return done


@contextmanager
def stepped_broker(folder):
    workspace, path = Workspace(folder), folder / "test.db"
    workspace.create()
    name_operators(folder, "*")
    stack, replicas = AsyncExitStack(), {}

    async def start():
        stack.enter_context(mock.patch.object(wiring, "run_pipeline", lambda *_: nullcontext()))
        stack.enter_context(mock.patch.object(wiring, "run_upkeep", lambda *_: nullcontext()))
        keys = workspace.ledger_key(), workspace.issuer().authenticator()
        for name, loaded in _configurations(folder).items():
            listener = stack.enter_context(wiring.listen("127.0.0.1", 0))
            serving = wiring.serve(Bus(MemoryTransport(), {}), loaded, path, *keys, listener)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            replicas[name] = await stack.enter_async_context(serving), url

    with (
        closing(asyncio.new_event_loop()) as loop,
        mock.patch.object(sqlite.SQLite, "_on_thread", _in_this_thread),
        # On a busy machine, a check would otherwise go on in the background.
        mock.patch.object(text_steps, "_PATIENCE_SECONDS", 600),
        mock.patch.object(sqlite, "_PRAGMAS", (*sqlite._PRAGMAS, "synchronous = OFF")),
    ):
        try:
            loop.run_until_complete(start())
            database = stack.enter_context(closing(sqlite3.connect(path)))
            database.execute("PRAGMA synchronous = OFF")
            database.row_factory = sqlite3.Row
            stepped = SteppedBroker(loop.run_until_complete, workspace.issuer(), replicas, database)
            # A transaction's `now` is the only time that the pipeline and the API decide by.
            clock = SimpleNamespace(**vars(time) | {"time": lambda: stepped.now})
            with mock.patch.object(unit_module, "time", clock):
                yield stepped
        finally:
            loop.run_until_complete(stack.aclose())
