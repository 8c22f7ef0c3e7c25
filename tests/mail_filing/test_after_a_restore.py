"""Mail that a restored database takes again may have been answered or erased."""

from sluicegate_broker.restore.quarantine import quarantine
from tests.erasure.erasing import erase, places_with
from tests.mail_filing.desk import fetched, letter, on_both

FIRST = "<1@example.com>"


@on_both
async def test_mail_from_before_a_restore_gets_no_draft_and_later_mail_does(desk):
    old = fetched(letter(id_=FIRST))
    await quarantine(desk.lone.broker, "declared")
    ticket = (await desk.receive(old))["record"]
    assert await desk.tasks() == []
    (item,) = (await desk.ann.ok("GET", "/v1/attention"))["items"]
    assert (item["code"], item["record"]) == ("before_restore", ticket)
    assert "may already have been answered" in item["text"]
    await desk.receive(letter(sender="new@example.net"))
    assert len(await desk.tasks()) == 1


async def test_mail_that_waited_in_the_backup_is_flagged_though_a_follow_up_overtakes_it(desk):
    (old,) = await desk.keep(letter(id_=FIRST))
    ticket = (await desk.filed(old))["record"]
    await quarantine(desk.lone.broker, "declared")
    (new,) = await desk.keep(letter("And abroad?", cites=[FIRST]))
    assert (await desk.filed(new))["record"] == ticket
    await desk.parse(2)
    await desk.settled(new)
    await desk.settled(old)
    assert await desk.attention() == [("before_restore", ticket)]
    assert len(await desk.tasks()) == 1


async def test_an_erasure_that_is_repeated_during_the_pause_lasts(desk):
    old = fetched(letter("Zanzibarquux"))
    await quarantine(desk.lone.broker, "declared")
    await erase(desk.root, record=(await desk.receive(old))["record"])
    assert await desk.keep(old) == await desk.attention() == []
    assert await places_with(desk.lone, "Zanzibarquux") == set()
