"""A broker whose notices gather until the test lets them go."""

import json

import sqlalchemy as sa

from sluicegate_broker.notices.announcing import announce
from sluicegate_broker.store.tables import actions, ledger, notices, steps
from sluicegate_contracts import Lease, Order, Outcome
from tests.support.lone_broker import REPLY, LoneBroker
from tests.support.waiting import eventually

HOUR = 3_600


def target(name, account, more=""):
    return (
        f'[notices.{name}]\naccounts = ["{account}"]\nconnector = "claims"\npath = "/{name}"\n'
        f"gather_seconds = {HOUR}\n{more}\n"
    )


def said(leased):
    """A webhook's path, event and action ids."""
    body = json.loads(leased.request.body)
    path = leased.request.url.rpartition("/")[2]
    return path, body["event"], [each["id"] for each in body["actions"]]


class AnnouncingBroker(LoneBroker):
    def __init__(self, folder, database):
        super().__init__(folder, database)
        flow = folder / "workflows/support.toml"
        flow.write_text(flow.read_text().replace('"always"', '"always"\nmax_calls = 8'))

    async def hold(self, api, count=1):
        """That many replies in review, from one task."""
        if not (await api.ok("GET", "/v1/tasks?limit=1"))["items"]:
            await api.put_ticket("1")
            await self.add_document(api, record="ticket/1")
        replies = [REPLY | {"arguments": {"body": "Soon" + "." * n}} for n in range(count)]
        return (await self.run_task(api, "1", replies))["actions"]

    async def catch_up(self):
        """Take the loop's turns, beside the loop itself, until nothing is due."""
        while await announce(self.broker):
            pass

    async def waiting(self):
        await self.catch_up()
        return await self.query(sa.select(notices).order_by("id"))

    async def let_go(self):
        """End the wait of each notice that is gathering, or is to be tried again."""
        await self.catch_up()
        waits = notices.c.due_at.is_not(None) & notices.c.lease_id.is_(None)
        await self.query(notices.update().where(waits).values(due_at=0))
        await self.catch_up()

    async def age(self, hours):
        """Make every action that much older."""
        times = ("created_at", "expires_at", "notice_due_at")
        await self.catch_up()
        await self.query(actions.update().values({t: actions.c[t] - hours * HOUR for t in times}))

    async def answer(self, leased, status="done", code="accepted", **more):
        """Report a notice's outcome, and wait until it is recorded."""
        await self.send(
            "executor", Outcome(step_id=leased.step_id, status=status, code=code, **more)
        )

        async def recorded():
            return not await self.query(sa.select(notices).filter_by(lease_id=leased.step_id))

        await eventually(recorded)

    async def deliver_all(self):
        """What each notice said, of all that there are."""
        sent = []
        await self.let_go()
        while await self.waiting():
            sent.append(await self.lease())
            await self.answer(sent[-1])
        return [said(each) for each in sent]

    async def ended(self, account):
        query = sa.select(ledger).filter_by(account=account).where(ledger.c.event.like("notice.%"))
        return [(r.event, json.loads(r.detail)) for r in await self.query(query.order_by("id"))]

    async def forget_all(self):
        await self.query(actions.update().values(due_at=None, notice_due_at=None))
        await self.catch_up()
        for table in (notices, steps):
            await self.query(table.delete())
        for queue in (self.inbox[Order], self.inbox[Lease]):
            while not queue.empty():
                queue.get_nowait()
