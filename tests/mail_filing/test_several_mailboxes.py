"""One mail in two mailboxes, and a mailbox under a new name."""

import pytest

from tests.mail_filing.desk import MAILBOX, Desk, fetched, letter, on_both
from tests.reload.asking import reload
from tests.support.waiting import eventually
from tests.usage.spending import use_up

SECOND = """
[connectors.{name}]
type = "imap"
accounts = ["{account}"]

[mailboxes.{name}]
connector = "{name}"
account = "{account}"
user = "svc-mail"
workflow = "support"
{more}
"""
CLOSED = 'readers = ["user:svc-mail", "group:hr"]'


def _replace(lone, old, new):
    path = lone.folder / "sluicegate.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("account", "more", "tickets"), [("acme", "", 1), ("acme", CLOSED, 2), ("other", "", 2)]
)
async def test_a_mail_is_taken_once_for_the_same_people(stopped, account, more, tickets):
    stopped.configure(SECOND.format(name="second", account=account, more=more))
    mail = fetched(letter())
    async with stopped.running():
        desk = Desk(stopped)
        for name in ("second", "support", "second", "support"):
            await desk.keep(mail, mailbox=name)
        takers = [each.mailbox for each in (await desk.mails()).values()]
        assert takers == ["second", "support"][:tickets]
        await desk.filed([*await desk.mails()][-1])


async def test_a_renamed_mailbox_files_what_waited_and_replaces_its_old_drafts(stopped):
    first = fetched(letter(id_="<1@example.com>"))
    async with stopped.running():
        desk = Desk(stopped)
        ticket = (await desk.receive(first))["record"]
        draft = await desk.draft()
        await desk.root.ok("PUT", "/v1/revocations/svc-mail")
        (waiting,) = await desk.keep(letter("And abroad?", cites=["<1@example.com>"]))
    _replace(stopped, "[mailboxes.support]", "[mailboxes.help]")
    async with stopped.running():
        desk = Desk(stopped)
        assert await desk.keep(first, mailbox="help") == []
        await desk.root.ok("DELETE", "/v1/revocations/svc-mail")
        assert (await desk.filed(waiting))["record"] == ticket
        await desk.parse()
        await desk.settled(waiting)
        assert len(await desk.tasks()) == 2
        assert (await desk.ann.action(draft["id"], wait=0))["state"] == "superseded"


async def test_a_former_name_that_is_used_again_is_another_mailbox(stopped):
    mail = fetched(letter())
    async with stopped.running():
        await Desk(stopped).keep()
    _replace(stopped, "[mailboxes.support]", "[mailboxes.help]")
    async with stopped.running():
        await Desk(stopped).keep(mailbox="help")
    stopped.configure(SECOND.format(name="support", account="acme", more=CLOSED))
    stopped.configure(SECOND.format(name="third", account="acme", more=""))
    async with stopped.running():
        desk = Desk(stopped)
        # Its position comes with this start.
        await desk.keep(mailbox="third")
        assert [len(await desk.keep(mail, mailbox=each)) for each in ("help", "support")] == [1, 1]


@on_both
async def test_mail_that_waits_outlives_its_mailbox_if_another_would_have_filed_it(stopped):
    """The other mailbox has passed it over as a second copy, so nothing would fetch it again."""
    stopped.configure(SECOND.format(name="a_closed", account="acme", more=CLOSED))
    stopped.configure(SECOND.format(name="second", account="acme", more=""))
    mail = fetched(letter())
    async with stopped.running():
        desk = Desk(stopped)
        await desk.root.ok("PUT", "/v1/revocations/svc-mail")
        (waiting,) = await desk.keep(mail, mailbox="second")
        assert await desk.keep(mail) == []
        _replace(stopped, SECOND.format(name="second", account="acme", more=""), "")
        await reload(stopped)
        await desk.root.ok("DELETE", "/v1/revocations/svc-mail")
        await desk.filed(waiting)
        await desk.parse()
        await desk.settled(waiting)
        assert len(await desk.tasks()) == 1


@on_both
async def test_mail_that_waits_for_its_task_needs_attention_once_its_mailbox_is_gone(stopped):
    stopped.configure("[usage]\ndaily_cap.tokens = 10")
    async with stopped.running():
        desk = Desk(stopped)
        await use_up(stopped)
        (waiting,) = await desk.keep(letter())
        ticket = (await desk.filed(waiting))["record"]
        await desk.parse()
        _replace(stopped, MAILBOX, "")
        await reload(stopped)
        assert await eventually(desk.attention) == [("task_not_started", ticket)]
        await desk.settled(waiting)
