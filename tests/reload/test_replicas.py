"""Two brokers on one PostgreSQL, each with a folder that new files reach in its own time."""

import pytest

from sluicegate_broker.config.folder import revision_of
from sluicegate_broker.ledger import sealing
from sluicegate_broker.notices import delivery
from sluicegate_broker.pipeline import outbox
from sluicegate_broker.store import tables
from sluicegate_contracts import DraftRequest, ExtractRequest, Lease, Order, TaskChanged
from tests.api.shared_broker import start
from tests.notices.announcing_broker import said, target
from tests.pipeline.test_reconfiguration import rewrite
from tests.reload.asking import TIGHTER, recorded, reload, replicas
from tests.sources.company import Company
from tests.support.claims import payout, reaches
from tests.support.lone_broker import LoneBroker
from tests.support.waiting import eventually
from tests.usage.spending import PRICES, extract, used


@pytest.fixture
async def pair(postgres, tmp_path):
    database = postgres.create_database()
    one, two = (LoneBroker(tmp_path / name, database) for name in ("one", "two"))
    two._workspace = one._workspace
    async with one.running(), two.running():
        yield one, two


async def note_of(lone):
    return next(each for each in await replicas(lone) if each["id"] == lone.broker.replica.id)


def taken(kind, *brokers):
    """A message that any of them has sent."""
    inboxes = (each.inbox[kind] for each in brokers)
    return next((each.get_nowait() for each in inboxes if not each.empty()), None)


async def says(lone, key, words):
    async def has_said():
        return words in ((await note_of(lone))[key] or "")

    await eventually(has_said)


async def test_a_replica_follows_once_its_folder_has_just_those_files(pair):
    one, two = pair
    await one.held_reply(one.user("ann", "agent", "system"))
    old = revision_of(two.folder)
    rewrite(one, *TIGHTER)
    asked = await reload(one)
    await says(two, "fault", f"holds revision {old}")

    rewrite(two, TIGHTER[0], TIGHTER[1], 'sum = "99999"')
    await says(two, "fault", f"holds revision {revision_of(two.folder)}")
    assert (await note_of(two))["revision"] == two.broker.config.folder_revision == old

    rewrite(two, TIGHTER[0], 'sum = "99999"', TIGHTER[2])
    await says(two, "answered", asked["id"])
    assert {(r["revision"], r["fault"]) for r in await replicas(one)} == {(asked["revision"], None)}
    assert [row[:2] for row in await recorded(one)].count(("acme", "configuration.changed")) == 1


async def test_a_replica_that_lacks_a_secret_says_so_and_keeps_what_it_has(pair):
    one, two = pair
    old = revision_of(two.folder)
    keys = 'url = "https://bank.example"\ncredential = { type = "bearer", secret_file = "key" }'
    for each in pair:
        rewrite(each, "sluicegate.toml", '# url = "https://payments.example.com/v1"', keys)
    (one.folder / "key").write_text("a-key")
    await says(two, "answered", (await reload(one))["id"])
    note = await note_of(two)
    assert note["revision"] == old and "secret_file" in note["fault"]


async def test_a_replica_that_is_behind_carries_nothing_back_to_its_looser_budget(pair):
    one, two = pair
    ann = one.user("ann", "agent", "system")
    old = await payout(one, ann, assessed_amount="900")
    rewrite(one, *TIGHTER)
    await reload(one)
    new = await ann.action((await reaches(ann, old, "superseded"))["replaced_by"])
    # Its own files are unchanged, so this must not make it the newest.
    await reload(two)

    assert (await two.user("bob", "reviewer").try_approve(new)).problem == (503, "broker_behind")
    # So that the order stays in the database, where the test finds it.
    await one.user("olga", "admin").ok("PUT", "/v1/pauses/account")
    await one.user("bob", "reviewer").approve(new, wait=0)
    (step,) = await one.query(tables.steps.select().filter_by(stage="order"))
    await two.claim(Order.model_construct(step_id=step.id))
    await eventually(
        lambda: one.query(tables.steps.select().where(tables.steps.c.id != step.id)),
    )
    assert (await ann.action(new["id"], wait=0))["state"] == "authorized"
    assert len(await one.query(tables.actions.select())) == 2 and two.inbox[Lease].empty()


async def test_a_replica_that_is_behind_drops_no_notice_of_a_new_target(pair):
    one, two = pair
    one.configure(target("chat", "acme"))
    await reload(one)
    await one.held_reply(one.user("ann", "agent", "system"))
    await eventually(lambda: one.query(tables.notices.select()))
    async with two.broker.store.transaction() as unit:
        (notice,) = await unit.rows(tables.notices.select())
        await delivery.order(two.broker.config, unit, notice)
    assert said(await one.lease())[:2] == ("chat", "held")


async def test_a_replica_that_is_behind_drops_no_event_of_a_new_account(pair, monkeypatch):
    one, two = pair
    seal, company = sealing.seal, Company(one)

    async def only_on_two(store, *more):
        return store is two.broker.store and await seal(store, *more)

    monkeypatch.setattr(sealing, "seal", only_on_two)
    one.configure('[events]\naccounts = ["acme"]')
    await reload(one)
    task = await one.user("ann", "agent").start()
    await one.user("oz", "agent", account="other").start()
    two.broker.store.signals.send(["seal"])
    assert [each.task_id for each in await company.told(TaskChanged)] == [task["id"]]


async def test_a_daily_cap_is_shared_and_comes_and_goes_by_reload(pair):
    async def reloaded():
        asked = await reload(one)
        two.broker.store.signals.send(["reload"])
        await says(two, "answered", asked["id"])

    one, two = pair
    for each in pair:
        each.configure(f"{PRICES}daily_cap.cost = '0.03'")
    await reloaded()
    task = await one.user("ann", "agent").start()
    step = await eventually(lambda: taken(ExtractRequest, *pair))
    await extract(two, used(10_000), step)
    for each in pair:
        assert (await start(each.user("ann", "agent"))).problem == (429, "daily_cap_reached")
        assert not await outbox.publish(each.broker, each.bus, "draft")
    assert not taken(DraftRequest, *pair)

    for each in pair:
        rewrite(each, "sluicegate.toml", "cost = '0.03'", "cost = '5'")
        rewrite(each, "sluicegate.toml", 'input = "3.00"', 'input = "900"')
    await reloaded()
    await eventually(lambda: taken(DraftRequest, *pair))
    view = await two.user("ann", "agent").ok("GET", f"/v1/tasks/{task['id']}")
    assert (view["error"], view["usage"]["cost"]) == (None, "0.03")
