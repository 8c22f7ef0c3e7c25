"""A LoneBroker with a mailbox. The test hands it mail as a fetch would."""

import json
import secrets
import time

import pytest
import sqlalchemy as sa

from sluicegate_broker.pipeline.fetched_mail import FetchedMail, keep
from sluicegate_broker.store import tables
from sluicegate_contracts import Outcome, ParseRequest
from sluicegate_executor.envelopes import envelope_of
from tests.support.api import CUSTOMER
from tests.support.lone_broker import DATABASES, REPLY
from tests.support.waiting import eventually

on_both = pytest.mark.parametrize(
    "stopped", [pytest.param("sqlite", marks=pytest.mark.slow), *DATABASES[1:]], indirect=True
)
MAILBOX = """
[connectors.inbox]
type = "imap"
accounts = ["acme"]

[mailboxes.support]
connector = "inbox"
account = "acme"
user = "svc-mail"
workflow = "support"
"""


def letter(text="How long does a refund take?", sender=CUSTOMER, id_=None, cites=(), **more):
    """A header's name has _ for -. With None it is left out."""
    headers = {
        "From": sender,
        "Subject": "My kettle",
        "Message-ID": id_ or f"<{secrets.token_hex(8)}@example.com>",
        "References": " ".join(cites) or None,
    } | {name.replace("_", "-"): value for name, value in more.items()}
    head = "".join(f"{name}: {value}\n" for name, value in headers.items() if value is not None)
    return f"{head}\n{text}\n".encode()


def bounce(of, text="The mailbox is full."):
    return letter(
        f"--b\n\n{text}\n--b\nContent-Type: text/rfc822-headers\n\nMessage-ID: {of}\n--b--",
        "MAILER-DAEMON@mx.example.net",
        Content_Type="multipart/report; report-type=delivery-status; boundary=b",
    )


def fetched(raw, identity=None):
    return FetchedMail(identity or secrets.token_hex(8), raw, envelope_of(raw), time.time())


class Desk:
    def __init__(self, lone):
        self.lone = lone
        self.ann = lone.user("ann", "agent", "system", "reviewer")
        self.root = lone.user("root", "admin")

    async def keep(self, *mails, mailbox="support"):
        """Gives the ids of the documents that are new."""
        mails = [each if isinstance(each, FetchedMail) else fetched(each) for each in mails]
        before = await self.mails()
        its = tables.mailbox_positions.select().filter_by(mailbox=mailbox)
        (position,) = await eventually(lambda: self.lone.query(its))
        async with self.lone.broker.store.in_pipeline() as unit:
            await keep(self.lone.broker, unit, position, mails)
        return [id_ for id_ in await self.mails() if id_ not in before]

    async def mails(self):
        rows = await self.lone.query(sa.select(tables.fetched_mails).order_by("document_id"))
        return {row.document_id: row for row in rows}

    async def filed(self, id_):
        async def document():
            reply = await self.ann.request("GET", f"/v1/documents/{id_}")
            return reply.status == 200 and reply.body

        return await eventually(document)

    async def parse(self, count=1):
        for _ in range(count):
            await self.lone.parse(await self.lone.next(ParseRequest))

    async def settled(self, id_):
        """Wait until the mail has its task, or is to have none."""

        async def is_settled():
            return (await self.mails())[id_].due_at is None

        await eventually(is_settled)

    async def receive(self, raw):
        """Gives its document."""
        (id_,) = await self.keep(raw)
        if (await self.filed(id_))["state"] == "parsing":
            await self.parse()
        await self.settled(id_)
        return await self.ann.ok("GET", f"/v1/documents/{id_}?wait=30")

    async def tasks(self):
        """Oldest first."""
        rows = await self.lone.query(sa.select(tables.tasks).order_by("created_at"))
        return [row.id for row in rows]

    async def draft(self, proposal=REPLY):
        """Play the models for the one running task, and give its action."""
        await self.lone.extract()
        await self.lone.draft(proposal)
        return (await self.ann.task((await self.tasks())[-1]))["actions"][0]

    async def send(self, action):
        """Approve it, and give the mail that an executor is leased."""
        assert (await self.ann.try_approve(action)).status == 200
        leased = await self.lone.lease()
        done = Outcome(step_id=leased.step_id, status="done", code="accepted")
        await self.lone.send("executor", done)
        assert (await self.ann.action(action["id"]))["state"] == "done"
        return leased.request

    async def answered(self, raw=None):
        """A mail with a sent reply. Gives its ticket, and the reply's Message-ID."""
        document = await self.receive(raw or letter())
        return document["record"], (await self.send(await self.draft())).message_id

    async def record(self, key):
        (row,) = await self.lone.query(sa.select(tables.records).filter_by(key=key))
        return json.loads(row.record)

    async def written_at(self, id_):
        (row,) = await self.lone.query(sa.select(tables.documents).filter_by(id=id_))
        return row.written_at

    async def attention(self):
        items = (await self.ann.ok("GET", "/v1/attention"))["items"]
        return [(each["code"], each["record"]) for each in items]


def warnings(action):
    return {each["code"]: each["level"] for each in action["warnings"]}
