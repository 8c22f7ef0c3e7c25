"""Typed results, `done_when`, and tasks that go on after an action."""

import asyncio
import json
import time

import pytest
import pytest_asyncio

from sluicegate import AsyncClient, SluicegateError
from sluicegate_broker.erasure import retention
from sluicegate_broker.restore import quarantine
from sluicegate_broker.store import tables
from sluicegate_contracts import ParseRequest, StepFailed
from tests.api.shared_broker import SharedBroker, needing_attention, redraft, reject
from tests.erasure.erasing import erase, is_erased, places_with
from tests.support.bills import (
    BILL,
    FIND_LIMIT,
    LIMIT,
    PAY_LINES,
    POLICY,
    add_bills,
    answer,
    create,
    first_turn,
    pay_bill,
    turn,
)
from tests.support.browser import signed_in
from tests.support.claims import ESTIMATE, backdate, reaches, report, standing
from tests.support.lone_broker import DATABASES, database_for
from tests.support.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=DATABASES)
async def shared(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("turns")
    broker = SharedBroker(folder / "site", database_for(request, folder))
    add_bills(broker)
    broker.configure("[retention]\ntasks_days = 60")
    async with broker.running():
        yield broker


@pytest_asyncio.fixture(loop_scope="module", autouse=True)
async def estimate(lone, ann):
    await ann.put_claim("1")
    return await lone.add_document(ann, ESTIMATE, record="claim/1")


async def held_bill(lone, ann):
    """A task whose first step waits for a reviewer, since its amount is not the record's."""
    task = await ann.task((await first_turn(lone, ann, create("450.00")))["id"])
    return task, task["actions"][0]


async def bill_in_doubt(lone, ann):
    task = await first_turn(lone, ann, create())
    leased = await answer(lone, BILL | {"status": "pending"}, parse=False)
    return task, await reaches(ann, {"id": leased.action_id}, "unknown")


async def last_action(api, task):
    return (await api.task(task["id"]))["actions"][-1]


async def ending(api, task):
    task = await api.task(task["id"])
    codes = [each["code"] for each in await needing_attention(api) if each["task"] == task["id"]]
    return task["state"], task["outcome"], task["error"] and task["error"]["code"], codes


async def test_a_bill_is_created_and_then_paid_by_the_id_in_the_answer(lone, ann):
    task = await first_turn(lone, ann, create(), PAY_LINES, pay_bill())
    waiting = asyncio.ensure_future(ann.task(task["id"]))
    await answer(lone)
    shown = (await lone.extract()).passages[-1]
    assert (json.loads(shown.text), shown.origin, shown.looked_up) == (BILL, "unverified", True)
    asked = await lone.draft(create(), pay_bill())
    assert [(each.name, each.source) for each in asked.lookups] == [("create_bill", shown.source)]
    assert "create_bill" not in [each.name for each in asked.tools]
    # The wait that began in the first turn ends with the last.
    task = await waiting
    assert [standing(each) for each in task["actions"]] == [
        ("done", "permitted"),
        ("denied", "action_first"),
        ("denied", "result_missing"),
        ("denied", "too_many_calls"),
        ("authorized", "permitted"),
    ]
    created, *_, paying = task["actions"]
    assert (created["result"], paying["provenance"]["bill"]["action"]) == (
        {"id": "B-1"},
        created["id"],
    )
    assert (len(created["documents"]), len(paying["documents"])) == (1, 2)
    assert task["notices"] == ["The answer of create_bill has no line at `contact`, for `contact`."]
    assert (await answer(lone)).request.url.endswith("/bills/B-1/payments")
    await reaches(ann, paying, "done")
    # The second draft dropped the payment of the lines, and a person is told.
    (item,) = await needing_attention(ann)
    assert (item["code"], item["action"]) == ("denied", task["actions"][1]["id"])
    assert [event for event, _ in await lone.ledger(task["id"])] == [
        *("task.started", "task.admitted", "task.facts", "task.awaiting", "task.continued"),
        *("task.resumed", "task.facts", "task.completed"),
    ]


async def test_guarantee_5_a_task_awaits_review_at_no_cost_and_an_edit_is_no_trust(
    lone, ann, rita, ravi
):
    task, bill = await held_bill(lone, ann)
    assert (task["state"], task["outcome"], task["awaits"]) == ("completed", "waiting", bill["id"])
    assert "It takes another turn once create_bill is done." in task["notices"][0]
    assert await lone.rows(tables.steps, subject=task["id"]) == []
    edited = (await rita.try_edit(bill, amount="300.00")).body
    assert (await ann.task(task["id"]))["awaits"] == edited["id"]
    await ravi.approve(edited, wait=0)
    await answer(lone)
    await turn(lone, pay_bill())
    paying = await last_action(ann, task)
    assert (standing(paying), paying["arguments"]["bill"]) == (
        ("in_review", "destination_not_fixed"),
        "B-1",
    )
    # The bill that it pays is no cause for a warning.
    assert "other_action" not in {each["code"] for each in paying["warnings"]}


async def test_turns_are_capped_and_no_action_is_made_twice(lone, ann):
    def note(text):
        return {"name": "add_note", "arguments": {"note": text}}

    task = await first_turn(lone, ann, note("a"), note("b"))
    for proposals in ([note("a"), note("b")], [note("c")], [note("d")]):
        await answer(lone)
        asked = await turn(lone, *proposals)
    assert [each.name for each in asked.tools] == ["find_limit", "pay_bill", "pay_lines"]
    task = await ann.task(task["id"])
    assert [standing(each)[1] for each in task["actions"]] == [
        *("permitted", "action_first", "repeated_action"),
        *("permitted", "permitted", "no_more_turns"),
    ]
    keys = {row.idempotency_key for row in await lone.rows(tables.actions, state="done")}
    assert (len(keys), task["awaits"]) == (3, None)


async def test_a_blocked_draft_makes_no_continuing_action(lone, ann):
    task = await ann.start("1", "Pay it.", workflow="two_steps")
    await lone.draft(create(), text=(await lone.extract()).canary)
    assert standing(await last_action(ann, task)) == ("denied", "no_more_turns")


@pytest.mark.parametrize(
    ("texts", "found"),
    [({"status": "rejected", "id": "B-1"}, "'rejected'"), ({}, "no value")],
)
async def test_guarantee_8_an_answer_that_fails_done_when_is_unknown_and_keeps_its_budget(
    lone, ann, texts, found
):
    task = await first_turn(lone, ann, create())
    leased = await answer(lone, texts, parse=False)
    bill = await reaches(ann, {"id": leased.action_id}, "unknown", "not_confirmed")
    assert f"{found} at `status`, where 'open' or 'booked' means done" in bill["cause"]["detail"]
    assert (bill["result"], bill["attempts"], await lone.orders()) == (None, 1, [])
    task = await ann.task(task["id"])
    assert (task["state"], task["outcome"], task["awaits"]) == ("completed", "unknown", bill["id"])
    again = await first_turn(lone, ann, create())
    assert standing(await last_action(ann, again)) == ("denied", "budget_exceeded")


async def test_a_status_check_that_finds_it_done_gives_the_next_turn_its_reference(lone, ann):
    task, bill = await bill_in_doubt(lone, ann)
    await lone.query(
        tables.actions.update().filter_by(id=bill["id"]).values(quiet_at=time.time() - 1)
    )
    await backdate(lone, bill, "due_at")
    assert (await answer(lone, BILL | {"id": "B-2"})).request.method == "GET"
    await lone.parse(await lone.next(ParseRequest))
    await turn(lone, pay_bill())
    paying = await last_action(ann, task)
    assert (standing(paying), paying["arguments"]["bill"]) == (("authorized", "permitted"), "B-2")


@pytest.mark.parametrize("reference", ["B-3", None])
async def test_guarantee_5_a_reference_that_a_person_settles_with_is_not_trusted(
    lone, ann, rita, reference
):
    task, bill = await bill_in_doubt(lone, ann)
    assert (await rita.try_settle(bill, "done", reference=reference)).status == 200
    if reference:
        await lone.parse(await lone.next(ParseRequest))
    await turn(lone, pay_bill())
    paying = await last_action(ann, task)
    if reference:
        assert standing(paying) == ("in_review", "destination_not_fixed")
    else:
        assert standing(paying) == ("denied", "result_missing")
        assert await ending(ann, task) == ("completed", "refused", None, ["denied"])


async def test_a_lookup_gives_a_limit_only_if_it_meets_done_when_and_its_type(lone, ann):
    async def with_limit(texts, parse=True):
        task = await first_turn(lone, ann, FIND_LIMIT)
        await answer(lone, texts, parse=parse)
        await turn(lone, PAY_LINES)
        lookup, paying = (await ann.task(task["id"]))["actions"]
        return lookup["state"], lookup["result"], *standing(paying)

    unknown = "in_review", "limit_unknown"
    assert await with_limit(LIMIT | {"ok": "false"}, False) == ("failed", None, *unknown)
    only_currency = {"currency": "EUR"}
    assert await with_limit(LIMIT | {"limit.most": "1,000"}) == ("done", only_currency, *unknown)
    both = only_currency | {"most": "450.0000"}
    assert await with_limit(LIMIT) == ("done", both, "authorized", "permitted")


async def test_guarantee_6_a_result_is_shown_only_to_its_audience(lone, ann, bob):
    maria, rating = lone.user("maria", "agent", groups=["managers"]), {"name": "find_rating"}
    task = await first_turn(lone, maria, rating | {"arguments": {}})
    leased = await answer(lone, {"ok": "true", "rating": "Poor"}, parse=False)
    lookup = await reaches(maria, {"id": leased.action_id}, "done")
    # The answer is not in the exposure yet, so the task still opens to everyone.
    assert (lookup["result"], (await bob.action(lookup["id"]))["result"]) == (
        {"rating": "Poor"},
        None,
    )
    task = await first_turn(lone, maria, rating | {"arguments": {}})
    await answer(lone, {"ok": "Poor"}, parse=False)
    await turn(lone)
    seen = await bob.task(task["id"])
    assert "another value at `ok`" in seen["notices"][0]
    assert "Poor" not in str(seen)


async def test_a_value_whose_answer_the_models_were_not_shown_is_not_used(lone, ann):
    task = await first_turn(lone, ann, create())
    await answer(lone, parse=False)
    step = await lone.next(ParseRequest)
    await lone.send(
        "parser", StepFailed(step_id=step.step_id, code="unreadable_file", detail="No.")
    )
    await turn(lone, pay_bill())
    assert standing(await last_action(ann, task)) == ("denied", "result_missing")


@pytest.mark.parametrize("when", ["while_it_is_sent", "while_the_models_run"])
async def test_a_record_that_changes_between_turns_ends_the_task_and_a_redraft_pays(
    lone, ann, when
):
    task = await first_turn(lone, ann, create())
    leased = await lone.lease()
    if when == "while_it_is_sent":
        await ann.put_claim("1", status="closed")
        await answer(lone, leased=leased)
    else:
        await answer(lone, leased=leased)
        await lone.extract()
        await ann.put_claim("1", status="closed")
        await lone.draft(pay_bill())
    assert await ending(ann, task) == ("failed", "failed", "record_changed", ["task_failed"])

    async def parsed():
        return not await lone.rows(tables.documents, state="parsing")

    await eventually(parsed)
    new = (await redraft(ann, task["id"])).body
    asked = await turn(lone, create(), pay_bill())
    assert [(each.name, each.arguments) for each in asked.lookups] == [("create_bill", "{}")]
    again, paying = (await ann.task(new["id"]))["actions"]
    assert standing(again) == ("denied", "tool_not_granted")
    assert (paying["state"], paying["arguments"]["bill"]) == ("in_review", "B-1")


async def test_an_action_that_has_outlived_its_record_is_sent_and_ends_its_task(lone, ann, rita):
    task, bill = await held_bill(lone, ann)
    await ann.put_claim("1", fraud_review="pending")
    newer = await last_action(ann, task)
    assert (newer["replaces"], (await ann.task(task["id"]))["awaits"]) == (bill["id"], newer["id"])
    await rita.approve(newer, wait=0)
    await answer(lone)
    assert await ending(ann, task) == ("failed", "failed", "record_changed", ["task_failed"])


async def test_the_result_of_an_action_that_has_outlived_its_tool_is_not_trusted(lone, ann):
    task = await first_turn(lone, ann, create())
    leased, (row,) = await lone.lease(), await lone.rows(tables.tasks)
    its = tables.actions.update().filter_by(id=leased.action_id)
    await lone.query(its.values(own_grant=row.frozen_grant))
    await answer(lone, leased=leased)
    await turn(lone, pay_bill())
    assert standing(await last_action(ann, task)) == ("in_review", "destination_not_fixed")


async def test_a_rejected_payment_of_a_bill_that_exists_is_no_dead_end(lone, ann, rita):
    task = await first_turn(lone, ann, create())
    await answer(lone)
    await turn(lone, pay_bill("450.00"))
    for _ in range(2):
        await reject(rita, await last_action(ann, task))
        assert await ending(ann, task) == ("completed", "rejected", None, [])
        task = (await redraft(ann, task["id"])).body
        await turn(lone, pay_bill())
    await rita.approve(await last_action(ann, task), wait=0)
    assert (await lone.lease()).request.url.endswith("/bills/B-1/payments")


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("rejected", ("completed", "rejected", None, [])),
        ("expired", ("completed", "stale", None, ["expired"])),
        ("failed", ("completed", "failed", None, ["failed"])),
    ],
)
async def test_an_action_that_comes_to_nothing_stops_its_task_in_plain_sight(
    lone, ann, rita, how, expected
):
    task, bill = await held_bill(lone, ann)
    if how == "rejected":
        await reject(rita, bill)
    elif how == "expired":
        await backdate(lone, bill, "due_at")
    else:
        await rita.approve(bill, wait=0)
        await report(lone, await lone.lease(), "failed", "request_refused")
    await reaches(ann, bill, how)
    assert await ending(ann, task) == expected
    task = await ann.task(task["id"])
    assert (task["awaits"], task["notices"]) == (
        None,
        ["The task stopped before its next turn, since create_bill was not carried out."],
    )


@pytest.mark.parametrize(
    "code", ["user_revoked", "recalled", "upload_withdrawn", "expired", "cancelled", None]
)
async def test_no_turn_follows_once_what_the_task_rests_on_is_taken_away(
    lone, ann, bob, estimate, code
):
    task = await first_turn(lone, ann, create())
    leased, path = await lone.lease(), f"/v1/documents/{estimate['id']}"
    if code == "user_revoked":
        await bob.ok("PUT", "/v1/revocations/ann")
    elif code == "recalled":
        await bob.ok("POST", f"{path}/recall")
    elif code == "upload_withdrawn":
        await ann.ok("POST", f"{path}/withdraw")
    elif code == "expired":
        await backdate(lone, {"id": leased.action_id}, "expires_at")
    elif code == "cancelled":
        await ann.ok("POST", f"/v1/tasks/{task['id']}/cancel", json={})
    else:
        await redraft(ann, task["id"])
    await answer(lone, leased=leased)
    await reaches(bob, {"id": leased.action_id}, "done")
    state, _, error, _ = await ending(bob, task)
    assert (state, error) == ("failed" if code else "completed", code)
    assert await lone.rows(tables.steps, subject=task["id"]) == []


async def test_cancelling_a_task_between_turns_rejects_the_action_that_it_awaits(lone, ann, rita):
    task, bill = await held_bill(lone, ann)
    await ann.ok("POST", f"/v1/tasks/{task['id']}/cancel", json={})
    assert await ending(ann, task) == ("failed", "cancelled", "cancelled", ["task_cancelled"])
    await reaches(ann, bill, "rejected", "cancelled")
    assert (await rita.try_approve(bill)).problem == (409, "not_in_review")


async def test_a_recalled_answer_freezes_what_rests_on_it_and_no_redraft_uses_it(lone, ann, bob):
    task = await first_turn(lone, ann, create())
    await answer(lone)
    await turn(lone, pay_bill("450.00"))
    paying = await last_action(ann, task)
    await bob.ok("POST", f"/v1/documents/{paying['documents'][-1]['id']}/recall")
    await reaches(ann, paying, "frozen")
    new = (await redraft(ann, task["id"])).body
    await turn(lone, pay_bill())
    assert standing(await last_action(ann, new)) == ("denied", "result_missing")


async def test_an_erasure_finds_and_takes_results_rows_and_earlier_turns(lone, ann, bob):
    await ann.put_claim("2")
    await lone.add_document(ann, f"{ESTIMATE} By Quillfeather.", record="claim/2")
    task = await first_turn(lone, ann, create(), claim="2")
    await answer(lone, BILL | {"contact": "Odalys Wrenfield"})
    lines = [{"what": "Zephyrine", "amount": "450.00"}]
    await turn(lone, {"name": "pay_lines", "arguments": {"amount": "450.00", "lines": lines}})
    assert (await last_action(ann, task))["state"] == "in_review"
    stored = {"actions.result_values", "actions.own_exposure", "actions.decision", "tasks.exposure"}
    markers = ("Wrenfield", "Quillfeather", "Zephyrine")
    assert stored <= await places_with(lone, *markers)
    await erase(bob, person=["Odalys Wrenfield"], mentions=True)
    assert await places_with(lone, "Wrenfield", "Zephyrine") == set()
    assert not stored & await places_with(lone, *markers)
    assert [each["result"] for each in (await bob.task(task["id"]))["actions"]] == [None, None]


async def test_an_answer_that_comes_after_an_erasure_is_not_kept(lone, ann, bob):
    task = await first_turn(lone, ann, create())
    leased = await lone.lease()
    await erase(bob, record="claim/1")
    await answer(lone, BILL | {"contact": "Thaddeus Oakhollow"}, leased, parse=False)
    await reaches(bob, {"id": leased.action_id}, "done")
    assert await places_with(lone, "Oakhollow") == set()
    assert await lone.rows(tables.steps, subject=task["id"]) == []


async def test_a_replay_sees_the_exposure_that_each_turn_had(lone, ann, bob):
    await ann.put_claim("2")
    task = await first_turn(lone, ann, create(), claim="2")
    await answer(lone)
    await turn(lone, pay_bill())
    paying = await last_action(ann, task)
    strict = 'forbid (principal, action, resource) when { context.origins.contains("unverified") };'
    policy = POLICY + strict
    page = await bob.ok("POST", "/v1/ledger/replay", json={"policy": policy})
    assert page["counts"]["compared"] == 2
    assert [(each["action"], each["would_be"]) for each in page["items"]] == [
        (paying["id"], "review")
    ]


async def test_an_answer_expires_with_its_task_once_no_redraft_rests_on_it(lone, ann, rita):
    task = await first_turn(lone, ann, create())
    await answer(lone, BILL | {"contact": "Ysolde Marchbanks"})
    await turn(lone)
    (*_, result) = (await ann.task(task["id"]))["documents"]
    new = (await redraft(ann, task["id"])).body
    await turn(lone, pay_bill())
    paying = await last_action(ann, new)
    await lone.query(tables.tasks.update().filter_by(account=lone.account).values(created_at=1))
    await retention.expire(lone.broker)
    assert not await is_erased(ann, result)
    await reject(rita, paying)
    await retention.expire(lone.broker)
    assert await places_with(lone, "Marchbanks") <= {"file"}


async def test_the_client_waits_through_the_turns_but_not_for_a_person(lone, ann):
    async with AsyncClient(
        lone.url, ann.headers["Authorization"].removeprefix("Bearer ")
    ) as client:
        held, bill = await held_bill(lone, ann)
        assert (await client.wait_for_task(held["id"])).awaits == bill["id"]
        task = await first_turn(lone, ann, create())
        leased = await lone.lease()
        with pytest.raises(SluicegateError, match="is still sending"):
            await client.wait_for_task(task["id"], timeout=0)
        await answer(lone, leased=leased)
        await turn(lone)
        ended = await client.wait_for_task(task["id"])
    assert (ended.outcome, ended.awaits, ended.actions[0].result) == ("sent", None, {"id": "B-1"})


async def test_lineage_leads_to_results_limits_and_cells_and_keeps_each_turn_apart(lone, ann):
    task = await first_turn(lone, ann, FIND_LIMIT)
    await answer(lone, LIMIT)
    await turn(lone, create())
    await answer(lone, BILL | {"contact": "Perpetua"})
    await turn(lone, pay_bill(), PAY_LINES)
    _, created, paying, lines = (await ann.task(task["id"]))["actions"]
    browser = await signed_in(lone, "bob", "auditor", "reviewer")
    pages = [await browser.get(f"/audit/actions/{e['id']}") for e in (created, paying, lines)]
    pages += [await browser.get(f"{at}/tasks/{task['id']}") for at in ("/audit", "")]
    review = await browser.get(f"/actions/{created['id']}")
    assert {each.status for each in (*pages, review)} == {200}
    first, second, third, whole, _ = (" ".join(e.tree.text().split()) for e in pages)
    # Its own pages have the name once, as its result, and not among what its models had seen.
    assert [text.count("Perpetua") for text in (first, review.tree.text())] == [1, 1]
    assert "Perpetua" in review.tree.css_first("[data-result]").text()
    assert "Perpetua" in second
    assert "Gave the value of bill" in second and "From create_bill.id, in the answer to" in second
    assert "Gave a limit on amount" in third and "at most find_limit.most" in third
    cells = [each.text(separator=" ").split() for each in pages[2].tree.css(".rows tbody td")]
    assert [*map(" ".join, cells[2:])] == ["Labour Written by the model", "150.00 From guide.txt"]
    assert "Gave the value of bill" in whole and "Task took another turn" in whole


async def test_a_mail_whose_task_stops_at_a_rejection_needs_attention(lone, ann, rita, estimate):
    as_mail = tables.documents.update().filter_by(id=estimate["id"]).values(mail_kind="message")
    await lone.query(as_mail)
    task, bill = await held_bill(lone, ann)
    await reject(rita, bill)
    assert await ending(ann, task) == ("completed", "rejected", None, ["not_continued"])


async def test_a_restore_ends_a_task_that_may_have_gone_on_since(lone, ann, rita):
    task, bill = await held_bill(lone, ann)
    await quarantine.quarantine(lone.broker, "declared")
    assert (await rita.try_settle(bill, "done", reference="B-1")).status == 200
    assert await ending(ann, task) == ("failed", "failed", "restored", ["task_failed"])
    assert (await redraft(ann, task["id"])).problem == (409, "already_sent")
