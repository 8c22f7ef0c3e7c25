"""Jobs of several steps, where people, erasure and other requests get in between."""

import asyncio
import json
import re

import pytest
import pytest_asyncio

from sluicegate_broker.erasure import retention
from sluicegate_broker.restore import quarantine
from sluicegate_broker.store import tables
from sluicegate_contracts import ParseRequest
from tests.api.shared_broker import SharedBroker, cancel, needing_attention, redraft
from tests.core.invoice_scene import IBAN, OTHER_IBAN
from tests.erasure.erasing import is_erased, places_with
from tests.support.bills import BILL, add_bills, answer, create, first_turn, pay_bill, turn
from tests.support.claims import ESTIMATE, reaches, report, standing
from tests.support.lone_broker import DATABASES, database_for
from tests.support.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]
WORKFLOW = """
accounts = ["*"]
record = "purchase_order"
visible_fields = ["supplier_iban"]
origins = ["approved", "unverified"]
audiences = "requester"

[tools.find]
description = "Find an entry."
connector = "erp"
lookup = true
audience = "staff"
may_receive = ["record", "staff"]
confined_by = "order"
arguments.order = { source = "bound", value = "record._id" }
arguments.numbers = { source = "evidence", type = "id", many = true }
request = { method = "POST", path = "/orders/{order}/entries" }
result.remark = { path = "remark" }

[tools.pay_either]
description = "Pay one of the accounts."
connector = "erp"
destinations = ["payee"]
arguments.payee = { source = "choice", type = "iban", fields = ["record.supplier_iban"], values = [
  "NL91ABNA0417164300",
] }
request = { method = "POST", path = "/payments" }

[tools.tell]
description = "Pass something on to the supplier."
connector = "erp"
audience = "record"
arguments.words = { type = "rows", fields.word = { source = "evidence", type = "id" } }
request = { method = "POST", path = "/words" }

[tools.pass_on]
description = "Pass the remark on to the supplier."
connector = "erp"
audience = "record"
arguments.remark = { source = "result", value = "find.remark" }
request = { method = "POST", path = "/remarks" }
"""
ORDER = {
    "supplier": "Bolt Works",
    "supplier_iban": IBAN,
    "total": "1000.00",
    "currency": "EUR",
    "status": "open",
}


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=DATABASES)
async def shared(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    broker = SharedBroker(folder / "site", database_for(request, folder))
    add_bills(broker)
    broker.configure(WORKFLOW, "workflows/entries.toml")
    broker.configure("[retention]\ntasks_days = 60\nuploads_days = 30")
    async with broker.running():
        yield broker


async def claim(lone, api, text=ESTIMATE, id_="1"):
    await api.put_claim(id_)
    return await lone.add_document(api, text, record=f"claim/{id_}")


async def on_an_order(lone, api, text, workflow="entries"):
    await api.ok("PUT", "/v1/records/purchase_order/1", json=ORDER)
    await lone.add_document(api, text, record="purchase_order/1")
    return await api.start("1", "Do it.", workflow=workflow)


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


async def last_action(api, task):
    return (await api.task(task["id"]))["actions"][-1]


def red(action):
    return {each["code"]: each["text"] for each in action["warnings"] if each["level"] == "red"}


async def codes(api):
    return [each["code"] for each in await needing_attention(api)]


async def retry(api, task):
    return await api.request("POST", f"/v1/tasks/{task['id']}/retry")


async def test_a_step_that_a_person_cancelled_too_late_leads_to_no_payment(lone, ann, rita):
    await claim(lone, ann)
    task = await first_turn(lone, ann, create())
    leased = await lone.lease()
    await report(lone, leased, "unknown", "server_error", retryable=True)
    bill = await reaches(ann, {"id": leased.action_id}, "authorized")
    assert (await cancel(rita, bill)).body["state"] == "unknown"
    assert (await rita.try_settle(bill, "done", reference="B-1")).status == 200
    await lone.parse(await lone.next(ParseRequest))
    assert await lone.rows(tables.steps, subject=task["id"]) == []
    assert (await ann.task(task["id"]))["error"]["code"] == "cancelled"
    assert await codes(ann) == ["task_failed"]
    assert (await retry(ann, task)).problem == (409, "cancelled")
    new = (await redraft(ann, task["id"])).body
    await turn(lone, pay_bill())
    assert (await last_action(ann, new))["state"] == "in_review"


@pytest.mark.parametrize("job", ["invoice", "half"])
async def test_a_task_that_proposes_no_payment_needs_attention(lone, ann, job):
    if job == "invoice":
        task = await on_an_order(lone, ann, "Invoice INV-1 for 600.00 EUR.", "bills")
    else:
        await claim(lone, ann)
        task = await first_turn(lone, ann, create())
        await answer(lone)
    await lone.extract()
    await lone.draft(text="I found this [1].")
    task = await ann.task(task["id"])
    assert task["outcome"] == ("unanswered" if job == "invoice" else "sent")
    assert await codes(ann) == ["not_proposed"]


async def test_a_lookups_arguments_do_not_unmask_a_private_value(lone, ann):
    await on_an_order(lone, ann, "Entry E-7. Our bank account is 55512345.")
    (passage,) = (await lone.extract()).passages
    (placeholder,) = re.findall(r"\[BANK_\w+\]", passage.text)
    await lone.draft(call("find", numbers=["E-7", placeholder]))
    assert b"55512345" in (await answer(lone, {"remark": "None."})).request.body
    asked = await turn(lone)
    assert "55512345" not in asked.model_dump_json()
    (placeholder,) = re.findall(r"\[BANK_\w+\]", asked.facts[0].quote)
    assert json.loads(asked.lookups[0].arguments) == {"numbers": ["E-7", placeholder]}


async def test_another_account_is_shown_where_the_payee_is_a_choice(lone, ann):
    task = await on_an_order(lone, ann, f"Our new IBAN is {OTHER_IBAN}.")
    await turn(lone, call("pay_either", payee=IBAN))
    assert OTHER_IBAN in red(await last_action(ann, task))["other_account"]


@pytest.mark.parametrize(
    "proposal", [call("tell", words=[{"word": "Poor"}, {"word": "payer"}]), call("pass_on")]
)
async def test_rows_and_results_that_could_disclose_something_say_so(lone, ann, proposal):
    task = await on_an_order(lone, ann, "Entry E-7.")
    await turn(lone, call("find", numbers=["E-7"]))
    await answer(lone, {"remark": "Poor payer"})
    await turn(lone, proposal)
    assert "audience_exceeded" in red(await last_action(ann, task))


async def test_a_figure_that_a_cell_makes_up_is_shown(lone, ann):
    await claim(lone, ann)
    lines = [{"what": "Parts", "amount": "300.00"}, {"what": "Fee of 77 EUR", "amount": "150.00"}]
    task = await first_turn(lone, ann, call("pay_lines", amount="450.00", lines=lines))
    assert "77" in red(await last_action(ann, task))["conflicting_value"]


async def stopped_halfway(lone, api, texts=BILL):
    """A task whose record changed while its bill was created. The answer awaits the parser."""
    task = await first_turn(lone, api, create())
    leased = await lone.lease()
    await api.put_claim("1", status="closed")
    await answer(lone, texts, leased, parse=False)
    return task, await lone.next(ParseRequest)


async def test_a_redraft_waits_for_the_answer_that_it_is_given(lone, ann):
    await claim(lone, ann)
    task, parsing = await stopped_halfway(lone, ann)
    new = (await redraft(ann, task["id"])).body
    # Once a later task has had its turn, the redraft would have had its own.
    await ann.put_claim("2")
    await ann.start("2", "Another.", workflow="two_steps")
    assert (await lone.extract()).instruction == "Another."
    await lone.draft()
    await lone.parse(parsing)
    await turn(lone, pay_bill())
    assert (await last_action(ann, new))["arguments"]["bill"] == "B-1"


async def test_a_redraft_notices_an_account_in_the_answer_that_it_is_given(lone, ann):
    await claim(lone, ann, f"{ESTIMATE} Job 20270101.")
    task, parsing = await stopped_halfway(lone, ann, BILL | {"contact": f"IBAN {OTHER_IBAN}"})
    await lone.parse(parsing)
    await ann.ok("GET", f"/v1/documents/{(await lone.rows(tables.actions))[0].result_id}?wait=30")
    new = (await redraft(ann, task["id"])).body
    await turn(lone, pay_bill())
    assert OTHER_IBAN in red(await last_action(ann, new))["other_account"]


async def test_an_old_answer_does_not_expire_under_a_running_redraft(lone, ann):
    await claim(lone, ann)
    task, parsing = await stopped_halfway(lone, ann)
    await lone.parse(parsing)
    new = (await redraft(ann, task["id"])).body
    await lone.query(tables.tasks.update().filter_by(id=task["id"]).values(created_at=1))
    await retention.expire(lone.broker)
    await turn(lone, pay_bill())
    assert (await last_action(ann, new))["arguments"]["bill"] == "B-1"


async def test_an_account_that_nobody_quoted_expires_with_its_upload(lone, ann):
    upload = await claim(lone, ann, f"{ESTIMATE}\n\nOur bank account is 66612345.")
    task = await ann.start("1", "Pay it.", workflow="two_steps")
    await lone.extract(lambda passage: "Parts" in passage.text)
    await lone.draft(create())
    await report(lone, await lone.lease(), "failed", "request_refused")
    await reaches(ann, await last_action(ann, task), "failed")
    kept = {"tasks.exposure", "actions.own_exposure"}
    assert kept <= await places_with(lone, "66612345")
    await lone.query(tables.documents.update().filter_by(id=upload["id"]).values(created_at=1))
    await retention.expire(lone.broker)
    assert await is_erased(ann, upload)
    assert await places_with(lone, "66612345") <= {"file"}


@pytest.mark.parametrize("rival", ["redraft", "cancel", "push"])
async def test_an_outcome_that_races_a_request_leaves_one_way_on(lone, ann, rival):
    async def later(seconds, work):
        await asyncio.sleep(max(seconds, 0))
        return await work

    for number, lead in enumerate((-0.03, -0.01, -0.003, 0, 0.003, 0.01, 0.03)):
        id_ = str(number)
        await ann.put_claim(id_)
        task = await first_turn(lone, ann, create(), claim=id_)
        leased = await lone.lease()
        request = (
            ann.put_claim(id_, status="closed")
            if rival == "push"
            else ann.request("POST", f"/v1/tasks/{task['id']}/{rival}", json={})
        )
        reply, _ = await asyncio.gather(
            later(lead, request), later(-lead, answer(lone, leased=leased))
        )
        await reaches(ann, {"id": leased.action_id}, "done")
        (row,) = await lone.rows(tables.tasks, id=task["id"])
        if rival == "cancel":
            assert (reply.status, row.state, row.awaits) == (200, "failed", None)
        elif rival == "redraft":
            assert (row.state == "running") != bool(row.redrafted_by)
            assert row.redrafted_by or reply.problem == (409, "still_running")
        if row.state == "running" or row.redrafted_by:
            await turn(lone, create(), *[pay_bill()] * (rival == "push"))
        ended = await ann.task(row.redrafted_by or task["id"])
        assert rival != "push" or ended["error"]["code"] == "record_changed"

        async def idle():
            return not await lone.rows(tables.steps)

        await eventually(idle)
        stood = await lone.rows(tables.actions, record=f"claim/{id_}")
        assert [each.state for each in stood if each.state != "denied"] == ["done"]


async def test_after_a_restore_a_retry_waits_until_the_step_is_settled(lone, ann, rita):
    await claim(lone, ann)
    task = await first_turn(lone, ann, create("450.00"))
    bill = await last_action(ann, task)
    await quarantine.quarantine(lone.broker, "declared")
    assert (await retry(ann, task)).problem == (409, "not_settled")
    assert (await rita.try_settle(bill, "done", reference="B-1")).status == 200
    await lone.parse(await lone.next(ParseRequest))
    assert (await retry(ann, task)).body["state"] == "running"
    await turn(lone, pay_bill())
    assert standing(await last_action(ann, task)) == ("in_review", "destination_not_fixed")
