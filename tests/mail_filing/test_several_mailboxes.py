"""One mail in two mailboxes, and a mailbox under a new name."""

import pytest

from tests.mail_filing.desk import Desk, fetched, letter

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
