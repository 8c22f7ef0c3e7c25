"""A running broker with one bad row: every other account's work goes on, and people are told."""

import pytest
import sqlalchemy as sa

from sluicegate_broker.erasure import retention
from sluicegate_broker.restore.quarantine import quarantine
from sluicegate_broker.store.tables import (
    actions,
    checkpoints,
    documents,
    holds,
    ledger,
    notices,
    steps,
)
from sluicegate_contracts import ExtractRequest
from tests.notices.announcing_broker import AnnouncingBroker, target
from tests.support.browser import signed_in
from tests.support.claims import reaches
from tests.support.lone_broker import DATABASES, REPLY, database_for
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(params=DATABASES)
async def lone(request, tmp_path):
    broker = AnnouncingBroker(tmp_path / "site", database_for(request, tmp_path))
    broker.configure(target("all", "*"))
    async with broker.running():
        yield broker


def staff(lone, account):
    return lone.user("ann", "agent", "system", "admin", account=account)


async def alerted(api):
    async def raised():
        return (await api.ok("GET", "/v1/alerts?kind=damaged_row"))["items"]

    await eventually(raised)
    return await raised()


async def test_a_damaged_ledger_shows_in_its_account_and_in_health(lone, caplog):
    acme, other = staff(lone, "acme"), staff(lone, "other")
    action = await lone.held_reply(acme)
    await acme.ok("GET", "/v1/ledger")
    await lone.query(checkpoints.update().filter_by(account="acme").values(checkpoint="junk"))
    await lone.query(ledger.update().filter_by(subject=action["id"]).values(detail="{", at=1e300))
    await acme.put_ticket("2")
    await other.put_ticket("1")

    page = await other.ok("GET", "/v1/ledger")
    assert (page["sealed"], page["unsealed"]) == (1, 0)
    alert = (await alerted(acme))[0]
    assert "(bad_checkpoint)" in alert["detail"] and f"alert={alert['id']}" in caplog.text
    assert (await other.ok("GET", "/v1/alerts"))["items"] == []
    assert (await other.ok("GET", "/healthz"))["status"] == "degraded"
    page = await acme.ok("GET", "/v1/ledger?after=1")
    assert page["checkpoint"] is None and "1e+300" in [row["at"] for row in page["items"]]

    auditor = await signed_in(lone, "aud", "auditor")
    assert "Its last checkpoint is damaged" in (await auditor.get("/audit")).text
    assert alert["detail"] in (await auditor.get(f"/audit/alerts/{alert['id']}")).text
    assert "Damaged row" in (await auditor.get(f"/audit/actions/{action['id']}")).text


async def test_a_step_that_cannot_be_sent_keeps_no_other_back_and_goes_once_mended(lone):
    acme, other = staff(lone, "acme"), staff(lone, "other")
    task = await acme.start()
    await lone.next(ExtractRequest)
    own = steps.update().filter_by(subject=task["id"])

    async def marked_as_sent():
        return await lone.query(steps.select().where(steps.c.sent_at.is_not(None)))

    await eventually(marked_as_sent)
    (step,) = await marked_as_sent()
    await lone.query(own.values(message="junk", sent_at=None, due_at=0))
    assert (await lone.run_task(other))["state"] == "completed"
    (alert,) = await alerted(acme)
    assert alert["detail"].startswith(f"steps subject={task['id']} (unprocessable)")

    await lone.query(own.values(message=step.message, due_at=0))
    await lone.extract()
    await lone.draft()
    assert (await acme.task(task["id"]))["state"] == "completed"


async def test_an_action_that_cannot_be_read_stops_no_other_deadline(lone):
    acme, other = staff(lone, "acme"), staff(lone, "other")
    both = []
    for api in (acme, other):
        both.append(await lone.held_reply(api))
        await api.approve(both[-1], wait=0)
        await lone.lease()
    await lone.query(actions.update().filter_by(account="acme").values(decision="junk"))
    await lone.query(actions.update().values(due_at=0))
    await reaches(other, both[1], "unknown", "no_outcome")
    (alert,) = await alerted(acme)
    assert alert["detail"].startswith(f"actions id={both[0]['id']} (unprocessable)")
    (row,) = await lone.query(actions.select().filter_by(account="acme"))
    assert row.state == "executing"


async def test_an_action_that_cannot_be_read_does_not_stop_a_restores_quarantine(lone):
    for account in ("acme", "other"):
        await lone.held_reply(staff(lone, account))
    await lone.query(actions.update().filter_by(account="acme").values(decision="junk"))
    await quarantine(lone.broker, "declared")
    assert [row.state for row in await lone.query(actions.select())] == ["unknown"] * 2


@pytest.mark.parametrize("table", ["actions", "notices"])
async def test_a_bad_row_keeps_no_other_account_from_its_notices(lone, table):
    acme, other = staff(lone, "acme"), staff(lone, "other")
    await lone.held_reply(acme)
    await lone.catch_up()
    if table == "actions":
        await lone.query(actions.update().values(noticed="junk", notice_due_at=0))
    else:
        await lone.query(notices.update().values(actions="junk", due_at=0))
        await lone.run_task(acme, "1", [REPLY | {"arguments": {"body": "Soon."}}])
    await lone.held_reply(other)
    theirs = notices.c.account == "other"

    async def ordered():
        await lone.query(notices.update().where(theirs, notices.c.due_at > 0).values(due_at=0))
        return await lone.query(sa.select(steps).filter_by(account="other", stage="order"))

    await eventually(ordered)
    assert (await alerted(acme))[0]["detail"].startswith(f"{table} id=")


async def test_a_damaged_hold_does_not_stop_expiry_in_other_accounts(lone):
    acme, other = staff(lone, "acme"), staff(lone, "other")
    await acme.ok("POST", "/v1/holds", json={"person": ["Ann Lee"], "reason": "A suit"})
    document = await lone.add_document(other, delete_by="2200-01-01")
    await lone.query(holds.update().values(subject="junk"))
    await lone.query(documents.update().values(delete_by=1))
    await retention.pin_records(lone.broker, set())
    lone.broker.store.signals.send([retention.SIGNAL])

    async def is_erased():
        return (await other.ok("GET", f"/v1/documents/{document['id']}"))["erased"]

    await eventually(is_erased)
    assert "holds id=hold_" in (await alerted(acme))[0]["detail"]
