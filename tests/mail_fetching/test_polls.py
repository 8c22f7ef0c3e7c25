"""The broker's side of a poll, with the test as its executor."""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from sluicegate_broker import gauges
from sluicegate_broker.app import mailbox_states
from sluicegate_broker.app.caller import Caller
from sluicegate_broker.core.access import Session
from sluicegate_broker.pipeline import polling, pools
from sluicegate_broker.restore.quarantine import quarantine
from sluicegate_broker.restore.reconciling import Reconciling
from sluicegate_broker.store import controls, mailbox_positions, tables
from sluicegate_contracts import Lease, MailEnvelope, Order, PolledMail, PollOutcome, Position
from sluicegate_contracts._topics import Layout
from sluicegate_infra import metrics
from tests.mail_fetching.mailbox import add_unreached_mailbox
from tests.support.browser import signed_in
from tests.support.lone_broker import LoneBroker, database_for
from tests.support.waiting import eventually

POSITIONS = tables.mailbox_positions


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def lone(request, tmp_path):
    made = LoneBroker(tmp_path, database_for(request, tmp_path))
    add_unreached_mailbox(made)
    return made


def found(leased, *texts, uid=1, validity=7, **more):
    mails = tuple(
        PolledMail(
            identity=hashlib.sha256(text).hexdigest(),
            content=text,
            envelope=MailEnvelope(),
            received_at=datetime.now(UTC),
        )
        for text in texts
    )
    position = Position(validity=validity, uid=uid)
    return PollOutcome(step_id=leased.step_id, mails=mails, position=position, **more)


async def kept(lone):
    return sorted(row.content for row in await lone.query(sa.select(tables.files)))


async def make_due(lone):
    await lone.query(POSITIONS.update().where(POSITIONS.c.due_at > 0).values(due_at=1))


async def test_only_the_current_leases_first_outcome_counts(lone):
    async with lone.running():
        silent = await lone.lease()
        await make_due(lone)
        await eventually(lambda: lone.query(POSITIONS.select().filter_by(fault="no_outcome")))
        await make_due(lone)
        second = await lone.lease()
        assert second.request.position is None
        answers = found(silent, b"late", uid=9), found(second, b"one", more=True)
        await lone.send("executor", *answers, found(second, b"again", uid=9))
        # At once, though the interval is an hour.
        third = await lone.lease()
        assert third.request.position == Position(validity=7, uid=1)
        assert await kept(lone) == [b"one"]


async def test_only_the_accounts_own_pool_can_answer_a_poll(lone):
    async with lone.running():
        step_id = (await lone.lease()).step_id
        pooled = replace(lone.broker, layout=Layout(pool_of={"acme": "bank"}))
        async with pooled.store.transaction() as unit:
            assert await pools.open_to(pooled, unit, None, [step_id]) == set()
            assert await pools.open_to(pooled, unit, "bank", [step_id]) == {step_id}


async def test_after_a_renumbering_only_the_last_week_is_read_again(lone):
    async with lone.running():
        await lone.send("executor", found(await lone.lease(), more=True))
        leased, now = await lone.lease(), datetime.now(UTC).timestamp()
        await lone.query(POSITIONS.update().values(since=0, caught_up_at=now))
        await lone.send("executor", found(leased, uid=0, validity=8, more=True))
        asked = (await lone.lease()).request
        assert asked.position == Position(validity=8, uid=0)
        assert asked.since.timestamp() == pytest.approx(now - 7 * 86_400, abs=1)


@pytest.mark.parametrize("pause", [("acme", ""), ("", ""), ("", controls.RESTORED)])
async def test_no_poll_is_leased_during_a_pause(lone, pause):
    async with lone.running():
        order = await lone.next(Order)
        await lone.query(tables.pauses.insert().values((*pause, 0)))
        await lone.claim(order)
        await eventually(lambda: lone.query(POSITIONS.select().where(POSITIONS.c.due_at > 0)))
        assert await polling._worth_a_poll(lone.broker) == set()
        assert lone.inbox[Lease].empty()
        await lone.query(tables.pauses.delete())
        assert (await lone.lease()).request.folder == "INBOX"


def _rename(lone, *changes):
    settings = lone.folder / "sluicegate.toml"
    for old, new in changes:
        settings.write_text(settings.read_text().replace(old, new))


RENAMED = ("[mailboxes.support]", "[mailboxes.help]"), ("support_inbox", "help_inbox")


async def _poll_of(lone, name):
    """An earlier run may have left an order."""
    await lone.query(POSITIONS.update().values(lease_id=None, due_at=1))
    while (leased := await lone.lease()).action_id != mailbox_positions.id_of("acme", name):
        pass
    return leased


async def test_a_renamed_mailbox_goes_on_where_it_was_and_knows_its_mail(lone):
    async with lone.running():
        first = await lone.lease()
        await lone.send("executor", found(first, b"one", uid=4))
        await eventually(lambda: kept(lone))
    _rename(lone, *RENAMED, ('user = "svc-mail"', 'user = "svc"\nreaders = ["user:svc"]'))
    async with lone.running():
        leased = await _poll_of(lone, "help")
        assert leased.request.position == Position(validity=7, uid=4)
        assert leased.request.since == first.request.since
        await lone.send("executor", found(leased, b"one", b"two", validity=8, more=True))
        await lone.next(Order)
        assert await kept(lone) == [b"one", b"two"]


async def test_a_new_mailbox_for_another_folder_inherits_nothing(lone):
    async with lone.running():
        await lone.send("executor", found(await lone.lease(), b"one", uid=4))
        await eventually(lambda: kept(lone))
    _rename(lone, *RENAMED, ('username = "u"', 'username = "v"'))
    async with lone.running():
        assert (await _poll_of(lone, "help")).request.position is None


async def test_a_restore_is_followed_by_a_poll_and_its_status_waits_for_that(lone):
    async def behind():
        async with lone.broker.store.transaction() as unit:
            return (await Reconciling(lone.broker, unit).status()).mailboxes

    async def has_caught_up():
        return not await behind()

    async with lone.running():
        # The backup holds an order that an executor has already seen.
        await lone.next(Order)
        await quarantine(lone.broker, "declared")
        leased = await lone.lease()
        assert await behind() == ["support"]
        await lone.send("executor", found(leased, b"one"))
        await eventually(has_caught_up)
        assert await kept(lone) == [b"one"]


async def test_a_mailbox_that_the_backup_lacks_is_read_from_before_the_backup(lone):
    async with lone.running():
        await lone.lease()
        await lone.query(POSITIONS.delete())
        async with lone.broker.store.transaction() as unit:
            backed_up_at = unit.now = unit.now - 5 * 86_400
            unit.record("acme", "record.stored", "some", version=1)
        await quarantine(lone.broker, "declared")
        since = (await lone.lease()).request.since
        assert since.timestamp() == pytest.approx(backed_up_at - 86_400, abs=1)


async def test_failing_mailboxes_leave_room_for_the_others(lone, monkeypatch):
    monkeypatch.setattr(polling, "MOST_UNDER_WAY", 2)
    for name in ("second", "third"):
        add_unreached_mailbox(lone, name)
    async with lone.running():
        failing = [await lone.lease(), await lone.lease()]
        assert lone.inbox[Order].empty()
        faults = (PollOutcome(step_id=each.step_id, fault="connection_failed") for each in failing)
        await lone.send("executor", *faults)
        sound = await lone.lease()

        async def both_have_failed():
            return len(await lone.query(POSITIONS.select().filter_by(failures=1))) == 2

        await eventually(both_have_failed)
        await lone.query(
            POSITIONS.update().filter_by(failures=1).where(POSITIONS.c.due_at > 0).values(due_at=1)
        )
        assert (await lone.lease()).action_id in {each.action_id for each in failing}
        await lone.send("executor", found(sound, more=True))
        assert (await lone.lease()).action_id == sound.action_id


async def test_a_failing_mailbox_shows_to_its_account_and_in_the_gauge_until_it_is_read(lone):
    async def states(account="acme"):
        session = Session(account=account, user="ann", roles=frozenset({"agent"}))
        return await mailbox_states.states(Caller(lone.broker, session))

    async def failing():
        async with lone.broker.store.transaction() as unit:
            readings = (await gauges._measure(lone.broker, unit))[metrics.MAILBOX_FAILING]
        return [labels for value, labels in readings if value]

    async with lone.running():
        step_id = (await lone.lease()).step_id
        await lone.send("executor", PollOutcome(step_id=step_id, fault="folder_refused"))
        assert await eventually(failing) == [{"mailbox": "support", "code": "folder_refused"}]
        (state,) = await states()
        assert (state.failing, state.succeeded_at) == (True, None)
        assert "no such folder" in state.error
        assert await states("other") == []

        await make_due(lone)
        await lone.send("executor", found(await lone.lease(), more=True))
        await lone.next(Order)
        (state,) = await states()
        assert (state.failing, await failing()) == (False, [])
        assert state.succeeded_at >= state.failed_at


async def test_needs_attention_names_a_failing_mailbox_and_the_mail_that_was_left(lone):
    async with lone.running():
        await lone.send("executor", found(await lone.lease(), skipped=20_000, more=True))
        step_id = (await lone.lease()).step_id
        await lone.send("executor", PollOutcome(step_id=step_id, fault="authentication_failed"))
        await eventually(lambda: lone.query(POSITIONS.select().filter_by(failures=1)))
        page = (await (await signed_in(lone, "ann", "admin")).get("/attention")).tree
        assert "refused the login" in page.css_first("[data-mailbox]").text()
        assert page.css_first("a[href='/console/attention'] .badge").text() == "1"
        assert "left 20,000 older mails" in page.css_first("main").text()
