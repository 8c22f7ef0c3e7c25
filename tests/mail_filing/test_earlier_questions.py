"""No mail drops out of every list while nobody has dealt with it."""

import pytest

from sluicegate_broker.app import attention_details
from sluicegate_broker.app.caller import Caller
from sluicegate_broker.app.inputs import Paging
from sluicegate_broker.core.access import Session
from sluicegate_contracts import ParseRequest, StepFailed
from tests.api.shared_broker import needing_attention, redraft, write
from tests.erasure.erasing import erase
from tests.mail_filing.desk import Desk, letter, on_both, warnings
from tests.mail_filing.test_waiting import an_hour_passes
from tests.support.lone_broker import REPLY

FIRST = "<first@example.com>"
PUBLIC = {"publish": "true", "audience": "public"}


async def listed(desk):
    items = await needing_attention(desk.ann)
    return sorted((each["code"], each["document"]) for each in items)


def doubted(*mails):
    return sorted(("maybe_unanswered", each["id"]) for each in mails)


async def finds_no_answer(desk):
    await desk.lone.extract()
    await desk.lone.draft()
    await desk.ann.task((await desk.tasks())[-1])


async def asked(desk):
    """The texts that the running task is to answer, and its action."""
    request = await desk.lone.extract()
    await desk.lone.draft(REPLY)
    (action,) = (await desk.ann.task((await desk.tasks())[-1]))["actions"]
    texts = [each.text for each in request.passages if each.latest_message]
    return [each for each in texts if not each.startswith("From:")], action


async def two_mails(desk):
    """The first has found no answer, and the second's task runs."""
    first = await desk.receive(letter("Do you sell lids?", id_=FIRST))
    await finds_no_answer(desk)
    return first, await desk.receive(letter(cites=[FIRST]))


async def dismiss_all(desk):
    for item in await needing_attention(desk.ann):
        await desk.ann.ok("POST", f"/v1/attention/{item['id']}/dismiss")


@on_both
async def test_one_mail_and_one_reply_at_a_time_need_no_attention(desk):
    _, ours = await desk.answered()
    await desk.receive(letter("And abroad?", cites=[ours]))
    questions, action = await asked(desk)
    assert (questions, warnings(action)) == (["And abroad?"], {"sender_unverified": "amber"})
    await desk.send(action)
    assert await listed(desk) == []


@on_both
@pytest.mark.parametrize("step", ["edit", "reply", "dismiss"])
async def test_a_draft_for_two_mails_leaves_them_listed_until_a_person_acts(desk, step):
    first, second = await two_mails(desk)
    ours = (await desk.send(await desk.draft())).message_id
    assert await listed(desk) == doubted(first, second)
    ann = Caller(desk.lone.broker, Session(account="acme", user="ann", roles={"agent"}))
    items, _ = await attention_details.page(ann, Paging())
    assert "Do you sell lids?" in {i.view.document: i.message for i in items}[first["id"]]

    await desk.receive(letter("And abroad?", cites=[ours]))
    questions, action = await asked(desk)
    assert (questions, warnings(action)["several_mails"]) == (["And abroad?"], "amber")
    if step == "edit":
        await desk.send((await desk.ann.try_edit(action, body="We sell lids.")).body)
    else:
        await desk.send(action)
        assert await listed(desk) == doubted(first, second)
    if step == "reply":
        await desk.send((await write(desk.ann, record=first["record"])).body["actions"][0])
    elif step == "dismiss":
        await dismiss_all(desk)
    assert await listed(desk) == []


async def test_a_redraft_is_no_edit(desk):
    mails = await two_mails(desk)
    await redraft(desk.ann, (await desk.draft())["task"])
    await desk.send(await desk.draft())
    assert await listed(desk) == doubted(*mails)


@on_both
async def test_a_dismissed_mail_does_not_come_back(desk):
    await desk.receive(letter("Do you sell lids?", id_=FIRST))
    await finds_no_answer(desk)
    await dismiss_all(desk)
    await desk.receive(letter("And abroad?", cites=[FIRST]))
    questions, action = await asked(desk)
    await desk.send(action)
    assert (questions, await listed(desk)) == (["And abroad?"], [])


async def test_mail_past_the_most_that_are_searched_for_is_listed_too(desk):
    ids = await desk.keep(letter("A", id_=FIRST), *(letter(t, cites=[FIRST]) for t in "BCDE"))
    mails = [await desk.filed(id_) for id_ in ids]
    await desk.parse(5)
    await desk.settled(ids[-1])
    questions, action = await asked(desk)
    await desk.send(action)
    assert (questions, await listed(desk)) == (["C", "D", "E"], doubted(*mails))


async def test_mail_that_came_between_a_draft_and_its_sending_still_waits(desk):
    await desk.receive(letter(id_=FIRST))
    action = await desk.draft()
    ids = await desk.keep(*(letter(text, cites=[FIRST]) for text in "BC"))
    for id_ in ids:
        await desk.filed(id_)
    await desk.send(await desk.ann.action(action["id"], wait=0))
    await desk.parse(2)
    await desk.settled(ids[-1])
    assert ((await asked(desk))[0], await listed(desk)) == (["B", "C"], [])


async def test_mail_behind_a_rate_is_not_taken_for_answered(stopped):
    stopped.configure("mails_per_sender_per_hour = 2")
    async with stopped.running():
        desk = Desk(stopped)
        _, ours = await desk.answered()
        await desk.receive(letter("B", cites=[ours]))
        (late,) = await desk.keep(letter("C", cites=[ours]))
        await desk.send((await desk.ann.try_edit(await desk.draft(), body="Yes.")).body)
        await an_hour_passes(desk)
        stopped.broker.store.signals.send({"mail"})
        await desk.filed(late)
        await desk.parse()
        await desk.settled(late)
        assert (await asked(desk))[0] == ["C"]


@on_both
@pytest.mark.parametrize("bad", [0, 1])
async def test_of_two_mails_that_share_a_task_an_unreadable_one_loses_neither(desk, bad):
    ids = await desk.keep(letter("Zero", id_=FIRST), letter("One", cites=[FIRST]))
    await desk.filed(ids[1])
    for _ in ids:
        request = await desk.lone.next(ParseRequest)
        if (b"Zero", b"One")[bad] in request.content:
            failed = StepFailed(step_id=request.step_id, code="unreadable_file", detail="No.")
            await desk.lone.send("parser", failed)
        else:
            await desk.lone.parse(request)
    await desk.settled(ids[1])
    if bad:
        assert await listed(desk) == [("maybe_unanswered", ids[0]), ("unreadable", ids[1])]
    else:
        await desk.send(await desk.draft())
        assert await listed(desk) == [("unreadable", ids[0])]


@on_both
async def test_erasing_a_later_mail_leaves_the_earlier_one_listed(desk):
    first = await desk.receive(letter(id_=FIRST))
    await desk.draft()
    second = await desk.receive(letter("And abroad?", cites=[FIRST]))
    await finds_no_answer(desk)
    await erase(desk.root, document=second["id"])
    assert await listed(desk) == doubted(first)


async def test_an_uploaded_message_that_found_no_answer_stays_listed(desk):
    await desk.ann.put_ticket("1")
    upload = {"record": "ticket/1", "message": "true"}
    first = await desk.lone.add_document(desk.ann, "Do you sell lids?", **upload)
    await desk.lone.run_task(desk.ann, "1")
    await desk.lone.add_document(desk.ann, "And a refund?", **upload)
    await desk.send((await desk.lone.run_task(desk.ann, "1", [REPLY]))["actions"][0])
    assert await listed(desk) == doubted(first)


async def test_a_reply_by_hand_answers_the_mails_that_a_draft_would(desk):
    first, _ = await two_mails(desk)
    await finds_no_answer(desk)
    task = (await write(desk.ann, record=first["record"])).body
    assert warnings(task["actions"][0])["several_mails"] == "amber"
    assert task["id"] in (await erase(desk.root, document=first["id"]))["erased"]["tasks"]


@pytest.mark.parametrize(
    ("text", "level"),
    [("How long does a refund take? Do you sell lids?", "amber"), ("Is a refund slow?", None)],
)
async def test_the_reviewer_is_told_of_a_second_question(desk, text, level):
    await desk.lone.add_document(desk.lone.user("cara", "curator"), **PUBLIC)
    await desk.receive(letter(text))
    assert warnings(await desk.draft()).get("several_questions") == level
