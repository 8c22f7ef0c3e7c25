"""A record's document belongs to the customer that the record had when it came."""

from sluicegate_contracts import Content, Outcome, ParseRequest
from tests.erasure.erasing import erase, fates, is_erased, places_with, preview
from tests.pipeline.showing import admission, shown
from tests.pipeline.test_threads import add_mail, send
from tests.support.claims import report
from tests.support.lone_broker import REPLY

FIRST, NEXT = "vexholt@example.com", "quill@example.com"
LETTER = "Please refund my card 4111 1111 1111 1111."


async def test_guarantee_6_the_next_customer_gets_nothing_of_the_first(lone, ann, cara):
    await ann.put_ticket("1", customer_email=FIRST)
    letter = await lone.add_document(ann, LETTER, name="letter.txt", record="ticket/1")
    await lone.add_document(cara, "Your refund is granted.", record="ticket/1", publish="true")
    await add_mail(lone, ann, "first")
    await lone.add_document(cara, "We open at nine.", record="ticket/1", audience="public")
    await send(lone, ann, (await lone.run_task(ann, "1", [REPLY]))["actions"][0])

    await ann.put_ticket("1", customer_email=NEXT)
    await lone.add_document(ann, "My own question.", record="ticket/1")
    attaching = REPLY | {"arguments": REPLY["arguments"] | {"attachments": [letter["id"]]}}
    task = await lone.run_task(ann, "1", [attaching, REPLY])
    assert {each["quote"] for each in task["sources"]} == {"We open at nine.", "My own question."}
    assert list((await admission(lone, task))["held_back"].values()) == ["other_customer"] * 4
    assert len(task["notices"]) == 4 and task["notices"][-1].startswith("letter.txt was left out")
    assert all("another customer" in notice for notice in task["notices"])
    assert task["actions"][0]["reasons"] == ["not_a_choice"]
    mail = await send(lone, ann, task["actions"][1])
    assert (mail.to, mail.thread, mail.attachments) == (NEXT, None, ())
    passages = await lone.user("rita", "reviewer").ok(
        "GET", f"/v1/documents/{letter['id']}/passages"
    )
    assert passages["items"][0]["text"] == LETTER

    await ann.put_ticket("1", customer_email=FIRST)
    task = await lone.run_task(ann, "1", [REPLY])
    quotes = {each["quote"] for each in task["sources"]}
    assert LETTER in quotes and "My own question." not in quotes
    assert task["actions"][0]["thread"]["in_reply_to"] == "<first@x>"


async def test_a_change_of_case_or_of_another_field_holds_nothing_back(lone, ann):
    await ann.put_ticket("1", customer_email="Vexholt@example.com")
    await lone.add_document(ann, "Mine.", record="ticket/1")
    await ann.put_ticket("1", customer_email="vexholt@EXAMPLE.com", subject="Another")
    assert await shown(lone, ann, "1") == ["Mine."]


async def test_an_upload_from_before_any_customer_is_the_first_ones(stopped):
    path = stopped.folder / "sluicegate.toml"
    field = 'customer_email = { type = "email",'
    path.write_text(path.read_text().replace(field, f"{field} required = false,"))
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "system")
        await ann.put_ticket("1", customer_email=None)
        await lone.add_document(ann, "Early.", record="ticket/1")
        for customer, seen in ((FIRST, ["Early."]), (None, []), (NEXT, []), (FIRST, ["Early."])):
            await ann.put_ticket("1", customer_email=customer)
            task = await ann.start("1")
            assert [each.text for each in (await lone.extract()).passages] == seen
            await lone.draft()
            await ann.task(task["id"])


async def test_a_reply_that_is_filed_after_the_change_is_its_recipients(lone, ann):
    action = await lone.held_reply(ann)
    await ann.approve(action, wait=0)
    leased = await lone.lease()
    await ann.put_ticket("1", customer_email=NEXT)
    await lone.send("executor", Outcome(step_id=leased.step_id, status="done", code="accepted"))
    assert (await ann.action(action["id"]))["state"] == "done"
    task = await lone.run_task(ann, "1")
    assert task["documents"] == [] and task["notices"][0].startswith("Sent reply")


async def test_a_lookups_result_does_not_reach_a_mail_to_the_next_customer(lone, ann):
    await ann.put_claim("1")
    first = await ann.start("1", workflow="claims")
    await lone.extract()
    await lone.draft({"name": "read_history", "arguments": {}})
    history = Content(media_type="text/plain", body=b"The first claimant rang.")
    await report(lone, await lone.lease(), content=history)
    await lone.parse(await lone.next(ParseRequest))
    await ann.put_claim("1", claimant_email=NEXT)
    assert len((await lone.extract()).passages) == 1
    await lone.draft(
        {"name": "email_claimant", "arguments": {"subject": "Hi", "body": "You rang."}}
    )
    (mail,) = (a for a in (await ann.task(first["id"]))["actions"] if "body" in a["arguments"])
    assert (mail["state"], mail["reasons"]) == ("denied", ["record_changed"])
    assert await shown(lone, ann, "1", workflow="claims") == []


async def test_a_task_that_can_send_nothing_still_reads_it_for_staff(stopped):
    workflow = 'accounts = ["*"]\nrecord = "ticket"\norigins = ["unverified"]'
    stopped.configure(workflow, "workflows/summary.toml")
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "system")
        await ann.put_ticket("1", customer_email=FIRST)
        await lone.add_document(ann, "Mine.", record="ticket/1")
        await ann.put_ticket("1", customer_email=NEXT)
        task = await lone.run_task(ann, "1", workflow="summary")
        assert [each["quote"] for each in task["sources"]] == ["Mine."]
        assert task["notices"] == ["guide.txt: It came while the record had another customer."]
        assert await shown(lone, ann, "1", tools={}) == []


async def test_erasing_the_earlier_customer_takes_their_documents_and_address(lone, ann, root):
    await ann.put_ticket("1", customer_email=FIRST)
    theirs = await lone.add_document(ann, LETTER, record="ticket/1")
    await ann.put_ticket("1", customer_email=NEXT)
    other = await lone.add_document(ann, "My own question.", record="ticket/1")
    assert fates(await preview(root, person=[FIRST])).keys() == {theirs["id"]}
    await erase(root, person=[FIRST])
    assert await is_erased(ann, theirs) and not await is_erased(ann, other)
    assert await places_with(lone, "vexholt") == set()
