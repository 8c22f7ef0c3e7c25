"""What a support agent can do about a task that a mail started."""

import pytest

from tests.api.shared_broker import needing_attention, redraft, reject, write
from tests.mail_filing.desk import Desk, letter, on_both, warnings
from tests.support.lone_broker import REPLY

_REFUND = """
[tools.refund]
description = "Refund the order."
connector = "payments"
audience = "staff"
request = { method = "POST", path = "/refunds" }
"""


async def test_an_agent_redrafts_it_and_sends_the_new_draft(desk):
    await desk.receive(letter())
    old, sam = await desk.draft(), desk.lone.user("sam", "agent")
    task = (await redraft(sam, old["task"], feedback="Be brief.")).body
    assert (task["requester"], task["redrafter"]) == ("svc-mail", "sam")
    new = await desk.draft()
    assert {"redraft", "fetched_mail"} <= set(new["reasons"])
    assert warnings(new) == warnings(old)
    assert (await sam.try_approve(new)).body["state"] == "authorized"


async def test_an_agent_answers_an_unanswered_mail_by_hand(desk):
    mail, sam = await desk.receive(letter()), desk.lone.user("sam", "agent")
    await desk.lone.extract()
    await desk.lone.draft()
    await sam.task((await desk.tasks())[0])
    assert await desk.attention() == [("unanswered", mail["record"])]
    (action,) = (await write(sam, record=mail["record"], last_read=mail["id"])).body["actions"]
    assert warnings(action) == {"sender_unverified": "amber"}
    await desk.send(action)
    assert await desk.attention() == []


async def test_a_follow_up_voids_only_a_reply(stopped):
    stopped.configure(_REFUND, "workflows/support.toml")
    async with stopped.running():
        desk, first = Desk(stopped), "<first@example.com>"
        await desk.receive(letter(id_=first))
        await stopped.extract()
        await stopped.draft(REPLY, {"name": "refund", "arguments": {}})
        task = await desk.ann.task((await desk.tasks())[0])
        await desk.receive(letter("Thanks.", cites=[first]))
        actions = (await desk.ann.task(task["id"]))["actions"]
        assert [each["state"] for each in actions] == ["superseded", "in_review"]


@on_both
@pytest.mark.parametrize("step", ["redraft", "reply", "dismiss"])
async def test_a_mail_whose_reply_was_rejected_needs_attention_until_someone_acts(desk, step):
    record, action = (await desk.receive(letter()))["record"], await desk.draft()
    sam = desk.lone.user("sam", "agent")
    await reject(sam, action, reason="Too curt.")
    (item,) = await needing_attention(sam)
    assert (item["code"], item["record"], item["action"]) == ("rejected", record, action["id"])
    assert item["text"].endswith("its reply was rejected. Rejected by sam. Too curt.")
    if step == "redraft":
        await redraft(sam, action["task"])
    elif step == "reply":
        await desk.send((await write(sam, record=record)).body["actions"][0])
    else:
        await sam.ok("POST", f"/v1/attention/{item['id']}/dismiss")
    assert await desk.attention() == []


async def test_rejecting_a_second_reply_to_an_answered_mail_needs_no_attention(desk):
    await desk.receive(letter(id_="<first@example.com>"))
    stale = (await desk.ann.try_edit(await desk.draft(), body="It is on its way.")).body
    await desk.receive(letter("Any news?", cites=["<first@example.com>"]))
    await desk.send((await desk.ann.try_edit(await desk.draft(), body="It has left.")).body)
    assert (await reject(desk.ann, stale)).body["state"] == "rejected"
    assert await desk.attention() == []
