"""A company's own systems: they write tickets to a topic, and read events."""

import hashlib
import itertools
import json
import re
import time
from pathlib import Path

import pytest

from sluicegate_broker.store import tables
from sluicegate_contracts._events import EVENT_MODELS
from sluicegate_contracts._topics import EVENTS
from sluicegate_contracts._wire import Frame
from sluicegate_infra.transport import BusUnavailable
from tests.compatibility.frames import check_frame
from tests.support.lone_broker import DATABASES
from tests.support.waiting import eventually

TOPIC = "helpdesk.tickets"
_MODELS = {model.TYPE.encode(): model for model in EVENT_MODELS}
# For what does not depend on the database, or needs this one.
on_postgresql = pytest.mark.parametrize("stopped", DATABASES[1:], indirect=True)
on_sqlite = pytest.mark.parametrize(
    "stopped", [pytest.param("sqlite", marks=pytest.mark.slow)], indirect=True
)

CLAIMS = """
[sources.core]
topic = "core.claims"
format = "json"
id = "/event"
account = "{account}"
user = "svc-core"
roles = ["system", "agent"]
records = ["claim"]
workflows = ["claims"]

[sources.core.on."*"]
record.kind = "claim"
record.id = "/number"
record.version = "/changed"
record.fields.claimant_email = "/email"
record.fields.payee_account = "/payee"
record.fields.assessed_amount = "/amount"
record.fields.currency = "/currency"
record.fields.fraud_review = "/fraud"
record.fields.status = {{ value = "open" }}
task = {{ workflow = "claims", instruction = {{ value = "Pay it." }} }}
"""
CLAIM = (
    '{"event": "c-1", "number": 7, "changed": "2030-01-31T09:30:00Z", "email": "c@example.com",'
    ' "payee": "DE02120300000000202051", "amount": 420.10, "currency": "EUR", "fraud": "clear"}'
)


def example(section, language):
    """The first block of this language in a section of the manual's page on sources and events."""
    page = (Path(__file__).parents[2] / "docs/reference/sources-and-events.md").read_text()
    text = page.split(f"\n## {section}\n")[1]
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def ticket(event="e-1001", **data):
    """The manual's message, with another id or other data."""
    message = json.loads(example("Sources", "json"))
    return message | {"id": event, "data": message["data"] | data}


def frame(body, topic=TOPIC, headers=(), **more):
    body = json.dumps(body) if isinstance(body, dict | list) else body
    body = body.encode() if isinstance(body, str) else body
    return Frame(topic, None, tuple(headers), body, **more)


def hashed(id_):
    return hashlib.sha256(id_.encode()).hexdigest()


def event_of(sent):
    check_frame(sent)
    return _MODELS[dict(sent.headers)["ce_type"]].model_validate_json(sent.body)


class Company:
    """On a LoneBroker's bus. While `events_fail`, the bus takes events and says that it has not."""

    def __init__(self, lone):
        self._lone = lone
        self._offsets = itertools.count()
        self.frames, self.unacknowledged = [], []
        self.events_fail = False
        self._send, lone.transport.send = lone.transport.send, self._overhear

    async def _overhear(self, frames):
        if told := [each for each in frames if each.topic == EVENTS.name]:
            (self.unacknowledged if self.events_fail else self.frames).extend(told)
            if self.events_fail:
                raise BusUnavailable
        await self._send(frames)

    async def send(self, *bodies, **more):
        now = int(time.time() * 1_000)
        frames = [frame(b, offset=next(self._offsets), timestamp=now, **more) for b in bodies]
        await self.deliver(*frames)
        return frames

    async def deliver(self, *frames):
        await self._send(frames)

    def events(self, kind=object, **fields):
        events = (event_of(each) for each in self.frames)
        return [e for e in events if isinstance(e, kind) and fields.items() <= vars(e).items()]

    async def told(self, kind, count=1, **fields):
        await eventually(lambda: len(self.events(kind, **fields)) >= count)
        return self.events(kind, **fields)

    async def stored(self):
        kinds = (tables.records, tables.documents, tables.tasks)
        return tuple([len(await self._lone.query(each.select())) for each in kinds])
