"""Expiry by class, and a document's own terms."""

import asyncio
import time
from pathlib import Path

import pytest

from sluicegate_broker.config.retention import Retention
from sluicegate_broker.erasure import retention
from sluicegate_broker.store import tables
from sluicegate_contracts import ExtractRequest, ExtractResult, ParseRequest
from tests.erasure.erasing import erase, hold, is_erased, places_with, preview
from tests.support.claims import reaches, report
from tests.support.lone_broker import MODEL, REPLY
from tests.support.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
_TIMES = {
    tables.documents: ("created_at", "retired_at"),
    tables.tasks: ("created_at",),
    tables.records: ("stored_at",),
}


async def days_pass(lone, days):
    for table, names in _TIMES.items():
        earlier = {name: table.c[name] - days * 86_400 for name in names}
        await lone.query(table.update().filter_by(account=lone.account).values(earlier))
    await retention.expire(lone.broker)


async def falls_due(lone, document):
    await lone.query(tables.documents.update().filter_by(id=document["id"]).values(delete_by=1))
    await retention.expire(lone.broker)


async def causes(root):
    return [each["cause"] for each in (await root.ok("GET", "/v1/erasures"))["items"]][::-1]


async def test_each_class_expires_at_its_own_age(lone, ann, cara, root):
    article = {"publish": "true", "external_id": "kb/1"}
    retired = await lone.add_document(cara, "Old.", **article)
    current = await lone.add_document(cara, "New.", **article)
    await ann.put_ticket("1", subject="Xkwvzzt")
    upload = await lone.add_document(ann, "Xkwvzzt.", record="ticket/1")
    task = await lone.run_task(ann, "1")
    items = (retired, upload, task, current)
    for days, gone in ((9, 0), (2, 1), (20, 2), (30, 3), (30, 3)):
        assert "records.record" in await places_with(lone, "kwvzzt")
        await days_pass(lone, days)
        assert [await is_erased(ann, each) for each in items] == [n < gone for n in range(4)]
    assert await places_with(lone, "kwvzzt") == set()
    assert await causes(root) == [
        f"{name}_days" for name in ("retired_articles", "uploads", "tasks", "records")
    ]


async def test_an_upload_that_has_expired_still_leads_an_erasure_to_its_tasks(lone, ann, root):
    upload = await lone.add_document(ann)
    task = await lone.run_task(ann)
    await days_pass(lone, 31)
    assert (await erase(root, document=upload["id"]))["erased"]["tasks"] == [task["id"]]


async def test_a_receipt_names_mail_whose_task_expired_earlier(lone, ann, root):
    sent = await lone.held_reply(ann)
    await ann.try_approve(sent)
    await report(lone, await lone.lease())
    await reaches(ann, sent, "done")
    await days_pass(lone, 61)
    receipt = await erase(root, record="ticket/1")
    assert (receipt["erased"]["tasks"], receipt["remains"][0]["actions"]) == ([], [sent["id"]])


async def test_open_work_does_not_expire_by_age(lone, ann, root):
    action = await lone.held_reply(ann)
    await days_pass(lone, 100)
    assert await causes(root) == []
    await ann.ok("POST", f"/v1/actions/{action['id']}/reject", json={})
    await days_pass(lone, 0)
    assert await is_erased(ann, action)


async def test_held_items_starve_nothing_and_expire_once_released(lone, ann, root, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    *held, free = [await lone.add_document(ann, text) for text in (*["Ada Roe."] * 3, "Nobody.")]
    placed = await hold(root, person=["Ada Roe"])
    await days_pass(lone, 31)
    assert [await is_erased(ann, each) for each in (*held, free)] == [False] * 3 + [True]
    with monkeypatch.context() as patch:
        stops = []
        patch.setattr(lone.broker.store, "alone", stops.append)
        await days_pass(lone, 0)
    assert stops == []
    await root.ok("DELETE", f"/v1/holds/{placed['id']}")
    await eventually(lambda: is_erased(ann, held[-1]))


async def test_by_default_only_a_deletion_date_erases_and_it_takes_open_work(lone, ann, root):
    stated = lone.broker.config.retention
    object.__setattr__(lone.broker.config, "retention", Retention())
    try:
        action = await lone.held_reply(ann)
        kept = await lone.add_document(ann)
        await days_pass(lone, 10_000)
        await falls_due(lone, action["documents"][0])
        assert await causes(root) == ["delete_by"]
        assert (await ann.action(action["id"]))["state"] == "superseded"
        assert not await is_erased(ann, kept)
    finally:
        object.__setattr__(lone.broker.config, "retention", stated)


async def test_a_deletion_date_outlasts_a_hold_on_the_task(lone, ann, cara, root):
    article = await lone.add_document(cara, publish="true", audience="public")
    await ann.put_ticket("1")
    task = await lone.run_task(ann, "1", [REPLY])
    placed = await hold(root, record="ticket/1")
    await falls_due(lone, article)
    assert [await is_erased(ann, each) for each in (article, task)] == [True, False]
    await root.ok("DELETE", f"/v1/holds/{placed['id']}")
    await eventually(lambda: is_erased(ann, task))
    assert (await ann.ok("GET", f"/v1/documents/{article['id']}"))["delete_by"] is None


async def test_a_document_keeps_its_terms(lone, ann, command):
    Path("a.txt").write_text("Words.")
    terms = ("--licence=CC-BY-4.0", "--permitted-use=Support only", "--delete-by=2999-01-31")
    uploading = asyncio.ensure_future(command("upload", "a.txt", *terms, "--json", api=ann))
    await lone.parse(await lone.next(ParseRequest))
    (view,) = (await uploading).json
    kept = [view[name] for name in ("licence", "permitted_use", "delete_by")]
    assert kept == ["CC-BY-4.0", "Support only", "2999-01-31"]
    for day in ("2001-01-01", "2999-02-30", "32472144000", "soon"):
        refused = await ann.try_upload(delete_by=day)
        assert (refused.status, refused.body["detail"][:10]) == (422, "delete_by:")


async def test_an_erased_file_that_was_recalled_still_cannot_come_back(lone, ann, root):
    document = await lone.add_document(ann)
    await root.ok("POST", f"/v1/documents/{document['id']}/recall", json={})
    await erase(root, document=document["id"])
    assert (await ann.try_upload()).problem == (409, "document_recalled")


async def test_sign_ins_that_have_run_out_are_deleted(lone):
    for id_, at in (("old", time.time() - 1), ("new", time.time() + 600)):
        row = {"id": id_, "kind": "session", "value": "{}", "expires_at": at}
        await lone.query(tables.sign_ins.insert().values(row))
    await retention.expire(lone.broker)
    assert [row.id for row in await lone.query(tables.sign_ins.select())] == ["new"]


@pytest.mark.parametrize("held", [False, True])
async def test_a_masked_value_that_nothing_quoted_expires_with_its_document(
    lone, ann, cara, root, held
):
    address = f"{lone.account}@example.org"
    article = {"publish": "true", "audience": "public", "external_id": "kb/1"}
    await lone.add_document(cara, f"For refunds, write to {address}.", **article)
    await ann.put_ticket("1")
    task, step = await ann.start("1"), await lone.next(ExtractRequest)
    await lone.send("extractor", ExtractResult(step_id=step.step_id, facts=(), model=MODEL))
    await lone.draft()
    await ann.task(task["id"])
    await lone.add_document(cara, "Newer.", **article)
    if held:
        await hold(root, record="ticket/1")
    await days_pass(lone, 11)
    assert await places_with(lone, address) - {"file"} == ({"tasks.briefing"} if held else set())
    found = (await preview(root, person=[address]))["items"]
    assert [each["id"] for each in found] == [task["id"]] * held


async def test_a_persons_hold_stays_on_their_record_when_their_address_changes(lone, ann, root):
    await ann.put_ticket("1", customer_email="ada@example.org")
    upload = await lone.add_document(ann, "No name.", record="ticket/1")
    await hold(root, person=["ada@example.org"])
    await ann.put_ticket("1", customer_email="moved@example.org")
    await days_pass(lone, 31)
    assert not await is_erased(ann, upload)


async def test_an_item_that_cannot_be_erased_keeps_no_other(lone, ann, monkeypatch):
    bad, good = [await lone.add_document(ann, text) for text in ("One.", "Two.")]
    wipe = retention.wipe

    async def failing(broker, unit, plan):
        if bad["id"] in plan.goes:
            raise ValueError
        await wipe(broker, unit, plan)

    monkeypatch.setattr(retention, "wipe", failing)
    await days_pass(lone, 31)
    assert [await is_erased(ann, each) for each in (bad, good)] == [False, True]
