"""A ticket's subject and address share the fate of the mail that opened it."""

import sqlalchemy as sa

from sluicegate_broker.erasure.retention import expire
from sluicegate_broker.restore.quarantine import quarantine
from sluicegate_broker.store import tables
from sluicegate_contracts import Outcome
from tests.api.shared_broker import redraft, write
from tests.erasure.erasing import erase, hold, places_with
from tests.mail_filing.desk import Desk, fetched, letter, on_both
from tests.support.api import CUSTOMER
from tests.support.lone_broker import REPLY

FIRST, SUBJECT = "<first@example.com>", "Quuxsubject"
BLANK = {"subject": "(no subject)"}
ADDRESSED = BLANK | {"customer_email": CUSTOMER}


def opening():
    return letter("Zanzibarquux", id_=FIRST, Subject=SUBJECT)


async def fields(desk, mail):
    return (await desk.record(mail["record"]))["fields"]


def remains(receipt):
    return [each["what"] for each in receipt["remains"]]


async def recall(desk, mail, method="POST"):
    return await desk.root.ok(method, f"/v1/documents/{mail['id']}/recall", json={})


@on_both
async def test_erasing_a_tickets_only_mail_leaves_nothing_of_it(desk):
    mail = await desk.receive(opening())
    await desk.send(await desk.draft())
    note = await desk.lone.add_document(desk.ann, "A note.", record=mail["record"])
    # These hold the subject, and are shown no passage of the mail.
    await desk.lone.run_task(desk.ann, mail["record"], [REPLY], documents=[note["id"]])
    await desk.ann.start(mail["record"], documents=[])
    receipt = await erase(desk.root, document=mail["id"])
    assert await places_with(desk.lone, SUBJECT, "Zanzibarquux", CUSTOMER) == set()
    assert await fields(desk, mail) == BLANK and "customer_address" not in remains(receipt)
    assert receipt["erased"]["tasks"] == sorted(await desk.tasks())
    assert not (await desk.ann.ok("GET", f"/v1/documents/{note['id']}"))["erased"]


@on_both
async def test_the_address_stays_until_the_senders_last_mail_goes(desk):
    first = await desk.receive(opening())
    ours = (await desk.send(await desk.draft())).message_id
    second = await desk.receive(letter("And abroad?", cites=[ours]))
    await desk.draft()
    await write(desk.ann, record=first["record"])
    receipt = await erase(desk.root, document=first["id"])
    assert await places_with(desk.lone, SUBJECT, "Zanzibarquux") == set()
    assert await fields(desk, first) == ADDRESSED and "customer_address" in remains(receipt)
    assert first["record"] in dict(await desk.attention()).values()

    task = await desk.lone.run_task(desk.ann, first["record"], [REPLY])
    sent = await desk.send(task["actions"][0])
    assert (sent.subject, await desk.attention()) == ("Re: (no subject)", [])
    assert (await erase(desk.root, document=first["id"]))["erased"]["tasks"] == []
    await erase(desk.root, document=second["id"])
    assert await places_with(desk.lone, CUSTOMER) == set()


async def test_erasing_a_later_mail_leaves_the_ticket_as_it_is(desk):
    key, ours = await desk.answered(opening())
    before, later = await desk.record(key), await desk.receive(letter(cites=[ours]))
    await erase(desk.root, document=later["id"])
    assert await desk.record(key) == before


@on_both
async def test_a_hold_keeps_what_it_covers_until_the_mail_is_erased_again(desk):
    mail = await desk.receive(opening())
    await desk.draft()
    on_ticket = await hold(desk.root, record=mail["record"])
    await erase(desk.root, document=mail["id"])
    assert (await fields(desk, mail))["subject"] == SUBJECT
    await desk.root.ok("POST", f"/v1/holds/{on_ticket['id']}/release", json={"reason": "Over"})

    note = await desk.lone.add_document(desk.ann, "A note.", record=mail["record"])
    task = await desk.lone.run_task(desk.ann, mail["record"], [REPLY], documents=[note["id"]])
    on_note = await hold(desk.root, document=note["id"])
    receipt = await erase(desk.root, document=mail["id"])
    assert task["id"] in receipt["held"] and await fields(desk, mail) == ADDRESSED
    assert (await desk.ann.action(task["actions"][0]["id"]))["state"] == "superseded"
    await desk.root.ok("POST", f"/v1/holds/{on_note['id']}/release", json={"reason": "Over"})
    await erase(desk.root, document=mail["id"])
    assert await places_with(desk.lone, SUBJECT, CUSTOMER) == set()


@on_both
async def test_expiry_takes_the_subject_with_the_mail_and_the_address_with_the_tasks(stopped):
    stopped.configure("[retention]\nuploads_days = 30\ntasks_days = 60")
    async with stopped.running():
        desk = Desk(stopped)
        mail = await desk.receive(opening())
        await desk.send(await desk.draft())
        times = sa.select(tables.records.c["stored_at", "active_at"])
        before = await stopped.query(times)
        await stopped.query(tables.documents.update().values(created_at=1))
        await expire(stopped.broker)
        assert await fields(desk, mail) == ADDRESSED
        assert [*map(tuple, await stopped.query(times))] == [*map(tuple, before)]
        await stopped.query(tables.tasks.update().values(created_at=1))
        await expire(stopped.broker)
        assert await places_with(stopped, SUBJECT, CUSTOMER) == set()


@on_both
async def test_after_a_recall_no_model_sees_the_subject_until_it_is_lifted(desk):
    mail = await desk.receive(opening())
    await desk.draft()
    blind = await desk.lone.run_task(desk.ann, mail["record"], [REPLY], documents=[])
    recalled = await recall(desk, mail)
    assert (recalled["tasks"], recalled["frozen"]) == (2, 2)
    assert (await fields(desk, mail))["subject"] == SUBJECT

    await redraft(desk.ann, blind["id"])
    requests = await desk.lone.extract(), await desk.lone.draft(REPLY)
    assert all(SUBJECT not in each.model_dump_json() for each in requests)
    (action,) = (await desk.ann.task((await desk.tasks())[-1]))["actions"]
    assert (await recall(desk, mail))["frozen"] == 0
    assert (await desk.send(action)).subject == "Re: (no subject)"

    await recall(desk, mail, "DELETE")
    await desk.ann.start(mail["record"])
    assert [each.value for each in (await desk.lone.extract()).fields] == [SUBJECT]


async def test_a_recall_takes_a_reply_on_its_way_whose_models_saw_only_the_subject(desk):
    mail = await desk.receive(letter(Subject=SUBJECT, Precedence="bulk"))
    (action,) = (await desk.lone.run_task(desk.ann, mail["record"], [REPLY], documents=[]))[
        "actions"
    ]
    await desk.ann.try_approve(action)
    leased = await desk.lone.lease()
    await recall(desk, mail)
    await desk.lone.send(
        "executor", Outcome(step_id=leased.step_id, status="done", code="accepted")
    )
    assert (await desk.ann.action(action["id"]))["state"] == "done"
    rows = await desk.lone.query(sa.select(tables.documents).order_by("number"))
    assert [row.recalled_as for row in rows] == [None, "made"]


async def test_a_copy_of_a_recalled_mail_gives_its_ticket_no_subject(desk):
    raw = letter(Subject=SUBJECT, Precedence="bulk")
    await recall(desk, await desk.receive(raw))
    assert await fields(desk, await desk.receive(raw)) == ADDRESSED


async def test_an_erasure_that_is_repeated_after_a_restore_clears_the_ticket_again(desk):
    old = fetched(opening())
    await quarantine(desk.lone.broker, "declared")
    await erase(desk.root, document=(await desk.receive(old))["id"])
    assert await desk.keep(old) == await desk.attention() == []
    assert await places_with(desk.lone, SUBJECT, CUSTOMER) == set()
