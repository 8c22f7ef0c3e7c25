"""Recall through the API: what it quarantines, stops, freezes and lists, and its races."""

import asyncio

import pytest

from sluicegate_broker.pipeline import recall as recalling
from sluicegate_broker.store import tables
from sluicegate_contracts import (
    DraftRequest,
    DraftResult,
    EmbedRequest,
    ExtractRequest,
    Lease,
    Order,
    ParseRequest,
    StepFailed,
)
from tests.audit import scenes
from tests.audit.scenes import POISON, exposed, on_ticket, recall, reply
from tests.erasure.erasing import erase
from tests.support.claims import reaches, report
from tests.support.lone_broker import MODEL
from tests.support.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
ARTICLE = {"publish": "true", "audience": "public"}


async def seen_by_next_task(lone, api, ticket="1"):
    return [each["id"] for each in (await lone.run_task(api, ticket))["documents"]]


async def events(lone, item):
    return [event for event, _ in await lone.ledger(item["id"])]


async def test_one_step_quarantines_stops_freezes_and_lists(lone, ann, ada):
    first, copy = await on_ticket(lone, ann), await on_ticket(lone, ann, "2")
    await on_ticket(lone, ann, "3", "A clean guide.")
    held, clean = await reply(lone, ann), await reply(lone, ann, "3")
    sent = await scenes.carried_out(lone, ann, await reply(lone, ann, "2"))
    (row,) = await lone.rows(tables.actions, id=sent["id"])
    filed = await ann.ok("GET", f"/v1/documents/{row.result_id}?wait=30")
    running = await ann.start("1")
    await lone.next(ExtractRequest)

    preview = await recall(ada, first, "GET")
    assert preview == {
        "id": first["id"],
        "recalled_at": None,
        "documents": [copy["id"], first["id"]],
        "repeats": [],
        "made": [filed["id"]],
        "unlisted": 0,
        "in_use": 3,
        "tasks": 3,
        "running": 1,
        "actions": {"in_review": 1, "done": 1},
    }
    assert (await ann.action(held["id"], 0))["state"] == "in_review"

    done = await recall(ada, first)
    assert (done["stopped"], done["frozen"], done["running"]) == (1, 1, 0)
    assert done["actions"] == {"frozen": 1, "done": 1}
    stopped = await ann.task(running["id"], 0)
    assert (stopped["state"], stopped["error"]["code"]) == ("failed", "recalled")
    assert await lone.rows(tables.steps, subject=running["id"]) == []
    retried = await ann.request("POST", f"/v1/tasks/{running['id']}/retry")
    assert retried.problem == (409, "recalled")
    assert (await ann.action(held["id"], 0))["cause"]["code"] == "recalled"
    assert (await ann.try_approve(held)).problem == (409, "not_in_review")
    assert (await ann.action(clean["id"], 0))["state"] == "in_review"
    marked = {row.id for row in await lone.rows(tables.tasks) if row.recalled_at}
    assert marked == {held["task"], sent["task"], running["id"]}

    (ran,) = (await exposed(ada, first))["items"]
    assert (ran["id"], ran["state"], ran["message_id"]) == (sent["id"], "done", sent["message_id"])
    assert ran["filed"] == filed["id"] and filed["name"].startswith("Sent reply")
    assert await seen_by_next_task(lone, ann, "2") == []
    assert (await ann.try_upload(POISON, "renamed.txt")).problem == (409, "document_recalled")

    assert (await events(lone, copy))[-1] == "document.recalled"
    assert (await events(lone, held))[-1] == "action.frozen"
    assert (await events(lone, running))[-1] == "task.failed"
    rows = len(await lone.rows(tables.ledger))
    nothing_new = {"id": copy["id"], "taken": 0, "stopped": 0, "frozen": 0}
    assert await recall(ada, copy) == done | nothing_new
    assert len(await lone.rows(tables.ledger)) == rows


async def test_the_next_task_is_told_what_was_left_out(lone, ann, ada):
    document = await on_ticket(lone, ann)
    await recall(ada, document)
    task = await lone.run_task(ann, "1")
    assert task["notices"] == ["guide.txt was left out: it has been recalled."]
    assert dict(await lone.ledger(task["id"]))["task.admitted"]["held_back"] == {
        document["id"]: "recalled"
    }


async def test_guarantee_1_another_account_keeps_its_identical_file(lone, ann, ada):
    other = lone.user("ann", "agent", "system", "admin", account=f"other-{lone.account}")
    ours, theirs = await on_ticket(lone, ann), await on_ticket(lone, other)
    held = await reply(lone, other)
    path = f"/v1/documents/{ours['id']}/recall"
    for method, end in (("GET", ""), ("POST", ""), ("DELETE", ""), ("GET", "/actions")):
        answer = await other.request(method, path + end)
        missing = await other.request(method, f"/v1/documents/doc_{'0' * 32}/recall{end}")
        assert (answer.status, answer.body) == (404, missing.body)
    assert (await recall(ada, ours))["documents"] == [ours["id"]]
    assert await seen_by_next_task(lone, other) == [theirs["id"]]
    assert (await other.approve(held, 0))["state"] == "authorized"


async def test_who_may_look_recall_and_lift(lone, ann, ada, cara):
    document, private = await on_ticket(lone, ann), await lone.add_document(ann, "Mine.")
    path = f"/v1/documents/{document['id']}/recall"
    others = lone.user("eve", "agent", "reviewer", "system")
    auditor = lone.user("aud", "auditor")
    refused = [(others, "GET", ""), (others, "GET", "/actions"), (others, "POST", "")]
    refused += [(auditor, "POST", ""), *((api, "DELETE", "") for api in (others, auditor, cara))]
    for api, method, end in refused:
        assert (await api.request(method, path + end)).problem == (403, "role_required")
    for method in ("GET", "POST"):
        assert (await cara.request(method, f"/v1/documents/{private['id']}/recall")).status == 404
    assert (await recall(auditor, private, "GET"))["recalled_at"] is None
    assert (await recall(cara, document))["recalled_at"]
    assert (await recall(ada, private))["recalled_at"]


async def test_a_document_that_is_still_parsing_stops_the_task_that_waits(lone, ann, ada):
    await ann.put_ticket("1")
    document = await ann.upload(POISON, wait=0, record="ticket/1")
    parsing, task = await lone.next(ParseRequest), await ann.start("1")
    assert (await recall(ada, document))["stopped"] == 1
    assert "waiting for" in (await ann.task(task["id"], 0))["error"]["detail"]
    await lone.parse(parsing)
    # It saw nothing of the document, so it may go on without it.
    await ann.ok("POST", f"/v1/tasks/{task['id']}/retry")
    assert (await lone.extract()).passages == ()


async def test_a_lookup_cannot_bring_the_poison_in_or_back(lone, ann, ada):
    task, parsing = await scenes.looking_up(lone, ann)
    (result,) = await lone.rows(tables.documents)
    assert (await recall(ada, {"id": result.id}))["stopped"] == 1
    await lone.parse(parsing)
    assert (await ann.request("POST", f"/v1/tasks/{task['id']}/retry")).problem == (409, "recalled")

    _, parsing = await scenes.looking_up(lone, ann)
    await lone.parse(parsing)
    assert (await lone.extract()).passages == ()
    await lone.draft()

    await erase(ada, document=result.id)
    _, parsing = await scenes.looking_up(lone, ann)
    await lone.parse(parsing)
    assert (await lone.extract()).passages == ()


async def test_what_an_exposed_task_looked_up_is_listed(lone, ann, ada):
    document = await lone.add_document(ann, "Read the note.")
    _, parsing = await scenes.looking_up(lone, ann)
    await recall(ada, document)
    (lookup,) = (await exposed(ada, document))["items"]
    assert (lookup["name"], lookup["lookup"]) == ("read_note", True)
    assert (await ann.ok("GET", f"/v1/documents/{lookup['filed']}"))["name"] == parsing.name


async def test_a_task_that_had_failed_cannot_be_retried(lone, ann, ada):
    document = await on_ticket(lone, ann)
    task, step = await ann.start("1"), await lone.next(ExtractRequest)
    await lone.send(
        "extractor", StepFailed(step_id=step.step_id, code="model_refused", detail="No.")
    )
    assert (await ann.task(task["id"]))["state"] == "failed"
    await recall(ada, document)
    assert (await ann.request("POST", f"/v1/tasks/{task['id']}/retry")).problem == (409, "recalled")


async def test_the_list_is_paged_and_every_task_is_marked(lone, ann, ada, monkeypatch):
    monkeypatch.setattr(recalling, "_TASKS_AT_A_TIME", 1)
    document, _ = await on_ticket(lone, ann), await on_ticket(lone, ann)
    proposals = [{"name": "no_such_tool", "arguments": {}}] * 2
    tasks = [await lone.run_task(ann, "1", proposals) for _ in range(3)]
    await recall(ada, document)
    assert all(row.recalled_at for row in await lone.rows(tables.tasks))
    first = await exposed(ada, document, "state=denied&limit=3")
    rest = await exposed(ada, document, f"state=denied&limit=4&before={first['next']}")
    wanted = sorted((each["id"] for task in tasks for each in task["actions"]), reverse=True)
    assert [each["id"] for each in first["items"] + rest["items"]] == wanted
    assert rest["next"] is None


async def test_lifting_brings_back_only_what_the_recall_took(lone, ann, ada, cara):
    document = await on_ticket(lone, ann)
    retired = await lone.add_document(cara, POISON, **ARTICLE)
    replaced = await lone.add_document(cara, POISON, external_id="kb/a", **ARTICLE)
    await cara.ok("POST", f"/v1/documents/{retired['id']}/retire")
    held = await reply(lone, ann)
    await recall(ada, document)
    assert (await cara.ok("GET", "/v1/library"))["items"] == []
    mended = await lone.add_document(cara, "Mended.", external_id="kb/a", **ARTICLE)

    assert (await recall(ada, retired, "DELETE"))["recalled_at"] is None
    standing = {
        r.id: (r.recalled_at, bool(r.retired_at)) for r in await lone.rows(tables.documents)
    }
    assert standing == {
        document["id"]: (None, False),
        retired["id"]: (None, True),
        replaced["id"]: (None, True),
        mended["id"]: (None, False),
    }
    assert document["id"] in await seen_by_next_task(lone, ann)
    assert (await ann.action(held["id"], 0))["state"] == "frozen"
    assert (await events(lone, document))[-2:] == ["document.recalled", "document.recall_lifted"]


async def test_a_lifted_article_is_found_by_meaning_again(lone, ann, ada, cara):
    article = await lone.add_document(cara, "Your bicycle is insured.", **ARTICLE)

    async def vectors_are(state):
        lone.broker.store.signals.send(["deadline"])
        return (await lone.rows(tables.documents))[0].vectors == state

    await recall(ada, article)
    await eventually(lambda: vectors_are(None))
    await recall(ada, article, "DELETE")
    await lone.run_task(ann, instruction="Anything.")
    await eventually(lambda: vectors_are("done"))
    task = await lone.run_task(ann, instruction="My two-wheeler?")
    assert [each["id"] for each in task["documents"]] == [article["id"]]


# Each race runs with either side first, and with both at once. Only a lease can send anything.
ORDERS = pytest.mark.parametrize("order", ["recall first", "together", "recall last"])


async def race(order, one, other):
    if order == "together":
        await asyncio.gather(one, other)
    else:
        for each in (one, other) if order == "recall first" else (other, one):
            await each


async def gone(lone, table, **where):
    async def none_left():
        return not await lone.rows(table, **where)

    await eventually(none_left)


async def leased(lone):
    """Claim whatever is ordered, and count the leases. None may follow the recall."""
    for order in await lone.orders():
        await lone.query(tables.steps.update().filter_by(id=order.id).values(due_at=0))
        await lone.claim(Order.model_construct(step_id=order.id))
    await gone(lone, tables.steps, stage="order")
    rows = sorted(await lone.rows(tables.ledger), key=lambda row: row.id)
    found = [row.event for row in rows if row.event in ("action.executing", "document.recalled")]
    assert found[-1] == "document.recalled"
    return len(found) - 1


@ORDERS
async def test_a_draft_that_races_a_recall_pays_nothing(lone, ann, ada, order):
    await ann.put_claim("1")
    document = await lone.add_document(ann, POISON, record="claim/1")
    task = await ann.start("1", "Pay it.", workflow="claims")
    await lone.extract()
    step = await lone.next(DraftRequest)
    proposal = '{"name": "pay_claim", "arguments": {"amount": "420.00"}}'

    async def draft():
        result = DraftResult(step_id=step.step_id, text="Paid.", proposals=(proposal,), model=MODEL)
        await lone.send("drafter", result)
        await ann.task(task["id"])

    await race(order, recall(ada, document), draft())
    # The drafter's answers are handled in order, so the late one has been by now.
    await lone.run_task(ann)
    assert await leased(lone) == 0
    task = await ann.task(task["id"])
    ends = {"recall first": ("failed", []), "recall last": ("completed", ["frozen"])}
    end = (task["state"], [each["state"] for each in task["actions"]])
    assert end == ends[order] if order in ends else end in ends.values()


@ORDERS
async def test_an_approval_that_races_a_recall_pays_nothing(lone, ann, ada, rita, order):
    document, action = await scenes.payout(lone, ann, amount="450.00")
    await race(order, recall(ada, document), rita.try_approve(action))
    assert await leased(lone) == 0
    assert (await ann.action(action["id"], 0))["state"] == "frozen"
    assert [row.reserved_at for row in await lone.rows(tables.actions)] == [None]


@ORDERS
async def test_a_claim_that_races_a_recall_is_frozen_or_listed(lone, ann, ada, order):
    document, action = await scenes.payout(lone, ann)
    ordered = await lone.next(Order)

    async def claim():
        await lone.claim(ordered)
        await gone(lone, tables.steps, stage="order")

    await race(order, recall(ada, document), claim())
    leases = await leased(lone)
    assert leases in {"recall first": [0], "together": [0, 1], "recall last": [1]}[order]
    assert len(await lone.rows(tables.leases)) == leases
    listed = [each["state"] for each in (await exposed(ada, document))["items"]]
    state = (await ann.action(action["id"], 0))["state"]
    assert (state, listed) == (("executing", ["executing"]) if leases else ("frozen", []))
    if leases:
        await lone.next(Lease)


@ORDERS
@pytest.mark.parametrize(("status", "end"), [("failed", "frozen"), ("unknown", "unknown")])
async def test_an_executing_action_is_not_tried_again(lone, ann, ada, order, status, end):
    document, action = await scenes.payout(lone, ann)
    lease = await lone.lease()

    async def fail():
        await report(lone, lease, status, "server_error", retryable=True)
        await gone(lone, tables.leases)

    await race(order, recall(ada, document), fail())
    assert await leased(lone) == 1
    await reaches(ann, action, end, "recalled")
    listed = [each["state"] for each in (await exposed(ada, document))["items"]]
    assert listed == (["unknown"] if end == "unknown" else [])


async def test_what_was_exposed_to_an_erased_copy_is_listed(lone, ann, ada):
    _, paid = await scenes.payout(lone, ann)
    await report(lone, await lone.lease())
    await reaches(ann, paid, "done")
    copy = await on_ticket(lone, ann)
    await erase(ada, record="claim/1")
    assert (await recall(ada, copy))["actions"] == {"done": 1}
    assert [each["id"] for each in (await exposed(ada, copy))["items"]] == [paid["id"]]


async def test_a_version_that_could_not_be_read_does_not_keep_a_lift_from_working(lone, ada, cara):
    article = await lone.add_document(cara, **ARTICLE, external_id="kb/1")
    later = await cara.upload("Unreadable.", wait=0, **ARTICLE, external_id="kb/1")
    step = (await lone.next(ParseRequest)).step_id
    await lone.send("parser", StepFailed(step_id=step, code="unsupported_format", detail="No."))
    await cara.ok("GET", f"/v1/documents/{later['id']}?wait=30")
    await recall(ada, article)
    await recall(ada, article, "DELETE")
    assert (await cara.ok("GET", f"/v1/documents/{article['id']}"))["current"]


async def test_a_document_recalled_while_it_is_parsed_is_not_encoded(lone, ann, ada, monkeypatch):
    monkeypatch.setattr(lone, "encoder", None)
    document = await ann.upload(POISON, wait=0)
    parsing = await lone.next(ParseRequest)
    await recall(ada, document)
    await lone.parse(parsing)
    assert (await ann.ok("GET", f"/v1/documents/{document['id']}?wait=10"))["state"] == "ready"
    assert lone.inbox[EmbedRequest].empty()
