"""Sluicegate as it is deployed: a process for each service, on real Kafka and PostgreSQL."""

import asyncio
import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import asyncpg
from dotenv import dotenv_values

from sluicegate._embedded.workspace import Workspace
from sluicegate_contracts._topics import WORKERS, topic_for
from sluicegate_contracts._wire import KeyRing, decode, verify
from tests.end_to_end.forking import Forked
from tests.servers.process import free_ports
from tests.support.api import Api
from tests.support.identity_provider import IdentityProvider
from tests.support.mail_server import MailServer
from tests.support.model_server import ModelServer
from tests.support.otlp_server import OtlpServer
from tests.support.payment_server import PaymentServer
from tests.support.waiting import eventually

SERVICES = ("broker", *WORKERS)
SMTP_USER = "mailer"
# Planted in documents, addresses and secrets, and then looked for in all telemetry.
MARKER = "zq7marker"

_HTTP_SETTINGS = """
type = "http"
url = "{url}"
credential = {{ type = "bearer", secret_file = "bank-token" }}
timeout_seconds = 5
"""
_SETTINGS = """
host = "127.0.0.1"
port = {port}
ca_file = "smtp-ca.pem"
username = "{user}"
password_env = "SLUICEGATE_SMTP_PASSWORD"
timeout_seconds = 5

[delivery]
step_seconds = {step_seconds}
lease_seconds = 15
attempts = 10
"""


class Process:
    def __init__(self, service, environment, log, forked):
        self.service = service
        self.log = log
        if forked:
            self._process = Forked(["run", service], environment, log)
            return
        with log.open("wb") as out:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "sluicegate", "run", service],
                env=os.environ | environment,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
            )

    @property
    def alive(self):
        return self._process.poll() is None

    @property
    def said_ready(self):
        return f"sluicegate.{self.service} ready" in self.log.read_text()

    async def ready(self):
        def said_ready():
            assert self.alive, f"the {self.service} ended:\n{self.log.read_text()}"
            return self.said_ready

        await eventually(said_ready, 120)

    def suspend(self):
        self._process.send_signal(signal.SIGSTOP)

    def kill(self):
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()

    async def stop(self):
        self._process.send_signal(signal.SIGTERM)
        await eventually(lambda: not self.alive, 60)
        assert self._process.poll() == 0, self.log.read_text()


class Cluster:
    """Each process gets only its own Kafka principal and keys, as `sluicegate init` wrote them.

    A process is `forked` from one that has done the imports, or else is a new interpreter.
    """

    def __init__(self, kafka, database_url, folder, scripted, forked=False):
        self.kafka = kafka
        self.database_url = database_url
        self.folder = folder
        self.identity = IdentityProvider()
        self.mail = MailServer(username=SMTP_USER, password=f"{MARKER}-smtp-password")
        self.bank = PaymentServer(token=f"{MARKER}-bank-token")
        self.model = ModelServer()
        self.traces = OtlpServer()
        self.processes = []
        self.scripted = scripted
        self.forked = forked
        (self.port,) = free_ports(1)

    def configure(self, step_seconds):
        Workspace(self.folder).create()
        (self.folder / "smtp-ca.pem").write_text(self.mail.ca_pem)
        for path in self.folder.rglob("*.toml"):
            path.write_text(path.read_text().replace('["*"]', '["acme", "other"]'))
        (self.folder / "bank-token").write_text(self.bank.token)
        settings = self.folder / "sluicegate.toml"
        http = _HTTP_SETTINGS.format(url=self.bank.url)
        settings.write_text(
            settings.read_text().replace('\ntype = "http"\n', http)
            + _SETTINGS.format(port=self.mail.port, user=SMTP_USER, step_seconds=step_seconds)
        )

    def environment(self, service):
        values = self.kafka.env(service) | dotenv_values(self.folder / f"keys/{service}.env")
        values |= {"OTEL_EXPORTER_OTLP_ENDPOINT": self.traces.url, "OTEL_BSP_SCHEDULE_DELAY": "200"}
        if service == "broker":
            values |= self.identity.environment | {
                "SLUICEGATE_CONFIG": str(self.folder),
                "SLUICEGATE_DATABASE_URL": self.database_url,
                "SLUICEGATE_PORT": str(self.port),
                "SLUICEGATE_SMTP_PASSWORD": self.mail.password,
            }
        if service in ("extractor", "drafter") and self.scripted:
            values |= self.model.environment | {"SLUICEGATE_MODEL_KEY": f"{MARKER}-model-key"}
        return values

    def launch(self, service, **variables):
        log = self.folder / f"{service}-{len(self.processes)}.log"
        # Forks share a hash seed. A broker that comes later gets another, as it would in
        # production, so that nothing stored can depend on the order of a set.
        later_broker = service == "broker" and any(p.service == service for p in self.processes)
        environment = self.environment(service) | variables
        self.processes.append(Process(service, environment, log, self.forked and not later_broker))
        return self.processes[-1]

    async def start(self, *services, **variables):
        started = [self.launch(service, **variables) for service in services]
        for process in started:
            await process.ready()
        return started

    def running(self, *services):
        return [p for p in self.processes if p.alive and p.service in services]

    async def stop(self, *services):
        await asyncio.gather(*(process.stop() for process in self.running(*services)))

    def user(self, name, *roles, **claims):
        return Api(f"http://127.0.0.1:{self.port}", self.identity.token(name, *roles, **claims))

    def keys(self, worker):
        return KeyRing.parse(self.environment(worker)[f"SLUICEGATE_{worker.upper()}_KEYS"])

    async def messages(self, worker, kind):
        """What has been validly sent of one kind, in single frames."""
        topic, ring = topic_for(worker, kind), self.keys(worker)
        frames = await self.kafka.read_all(topic.name)
        typed = (f for f in frames if dict(f.headers).get("ce_type") == kind.TYPE.encode())
        return [decode([verify(topic, frame, ring)]) for frame in typed]

    async def sql(self, query, *values):
        connection = await asyncpg.connect(self.database_url)
        try:
            return await connection.fetch(query, *values)
        finally:
            await connection.close()

    async def ledger(self, subject):
        rows = await self.sql("SELECT * FROM ledger WHERE subject = $1 ORDER BY id", subject)
        return [(row["event"], json.loads(row["detail"])) for row in rows]

    def mails_for(self, action):
        return [m for m in self.mail.received if action["id"] in m.message["Message-ID"]]

    @property
    def logs(self):
        return "".join(process.log.read_text() for process in self.processes)


async def new_ticket(api, **fields):
    id_ = secrets.token_hex(4)
    await api.put_ticket(id_, **fields)
    return id_


async def held_reply(api, **upload):
    """A new ticket with a guide, and a reply to it in review."""
    ticket = await new_ticket(api)
    await api.upload(record=f"ticket/{ticket}", **upload)
    (action,) = (await api.run(ticket))["actions"]
    return action


@asynccontextmanager
async def prepared(cluster, step_seconds):
    """Empty topics, the servers around the cluster, and its configuration. No process is left."""
    await cluster.kafka.clear()
    async with AsyncExitStack() as stack:
        for server in (cluster.identity, cluster.mail, cluster.bank, cluster.model, cluster.traces):
            await stack.enter_async_context(server)
        cluster.configure(step_seconds)
        try:
            yield
        finally:
            for process in cluster.running(*SERVICES):
                process.kill()
    await cluster.kafka.clear()


@asynccontextmanager
async def running_cluster(kafka, postgres, folder, scripted=True, step_seconds=120, forked=True):
    """`scripted` points the extractor and the drafter at `cluster.model`."""
    cluster = Cluster(kafka, postgres.create_database(), folder, scripted, forked)
    async with prepared(cluster, step_seconds):
        await cluster.start(*SERVICES)
        yield cluster
        await cluster.stop(*SERVICES)
