"""Payouts across replicas, restarts and changes of configuration."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest
import sqlalchemy as sa

from sluicegate_broker.store import tables
from sluicegate_contracts import DraftRequest, DraftResult, Lease, Order
from tests.support.claims import lease_now, pay, payout, reaches, standing
from tests.support.lone_broker import MODEL, LoneBroker


def rewrite(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


async def test_ten_racing_tasks_on_two_brokers_pay_a_claim_once(postgres, tmp_path):
    database = postgres.create_database()
    pair = [LoneBroker(tmp_path / name, database) for name in ("one", "two")]
    async with AsyncExitStack() as stack:
        one = await stack.enter_async_context(pair[0].running())
        ann = one.user("ann", "agent", "system")
        rounds = {}
        for claim in "123":
            await ann.put_claim(claim)
            tasks = [await ann.start(claim, "Pay it.", workflow="claims") for _ in range(10)]
            for _ in tasks:
                await one.extract()
            rounds[claim] = tasks, [await one.next(DraftRequest) for _ in tasks]
        # Each has a bus of its own, so the test says which broker decides which draft.
        await stack.enter_async_context(pair[1].running())

        for tasks, requests in rounds.values():
            drafts = [
                DraftResult(step_id=r.step_id, text="", proposals=(json.dumps(pay()),), model=MODEL)
                for r in requests
            ]
            await asyncio.gather(*(pair[n].send("drafter", *drafts[n::2]) for n in range(2)))
            ended = [standing((await ann.task(task["id"]))["actions"][0]) for task in tasks]
            assert (
                sorted(ended) == [("authorized", "permitted")] + [("denied", "budget_exceeded")] * 9
            )
        assert len(await one.query(sa.select(tables.steps).filter_by(stage="order"))) == 3


@pytest.mark.parametrize(
    ("file", "old", "new", "code"),
    [
        ("policy.cedar", '"500.00"', '"400.00"', "no_longer_permitted"),
        ("workflows/claims.toml", '"/payouts"', '"/transfers"', "digest_changed"),
    ],
)
async def test_guarantee_7_a_change_voids_even_an_unreviewed_payout(stopped, file, old, new, code):
    async with stopped.running() as lone:
        action = await payout(lone, lone.user("ann", "agent", "system"))
        order = await lone.next(Order)
    rewrite(stopped.folder / file, old, new)
    async with stopped.running() as lone:
        await lone.claim(order)
        await reaches(lone.user("ann", "agent"), action, "superseded", code)
    assert lone.inbox[Lease].empty()


async def test_guarantee_7_a_tool_that_changed_while_its_task_ran_is_not_leased(stopped):
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "system")
        await ann.put_claim("1")
        task = await ann.start("1", "Pay it.", workflow="claims")
        await lone.extract()
        lone.inbox[DraftRequest].put_nowait(await lone.next(DraftRequest))
    rewrite(stopped.folder / "workflows/claims.toml", 'sum = "25000"', 'sum = "1"')
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent")
        await lone.draft(pay())
        (action,) = (await ann.task(task["id"]))["actions"]
        await lone.claim(await lone.next(Order))
        await reaches(ann, action, "superseded", "digest_changed")


async def test_a_first_approval_survives_a_restart_but_not_a_policy_against_it(stopped):
    async with stopped.running() as lone:
        action = await payout(lone, lone.user("ann", "agent", "system"), assessed_amount="20000")
        await lone.user("rita", "reviewer").try_approve(action)
    stopped.configure('forbid (principal == User::"rita", action, resource);', "policy.cedar")
    async with stopped.running() as lone:
        ravi, rose = (lone.user(name, "reviewer") for name in ("ravi", "rose"))
        assert (await ravi.action(action["id"]))["approvers"] == ["rita"]
        second = (await ravi.try_approve(action)).body
        assert (second["state"], second["approvers"]) == ("in_review", ["ravi"])
        assert (await rose.try_approve(action)).body["state"] == "authorized"


async def test_a_payout_waits_for_its_secret_and_gets_the_newest(stopped):
    secret = stopped.folder / "bank-token"
    secret.write_text("first\n")
    connector = '[connectors.payments]\nurl = "https://bank.example"\n'
    connector += 'credential = { type = "bearer", secret_file = "bank-token" }'
    rewrite(stopped.folder / "sluicegate.toml", "[connectors.payments]", connector)
    async with stopped.running() as lone:
        ann = lone.user("ann", "agent", "system")
        secret.unlink()
        action = await payout(lone, ann)
        await lone.claim(await lone.next(Order))
        assert (await reaches(ann, action, "authorized", "credential_unavailable"))["attempts"] == 0
        secret.write_text("second\n")
        assert (await lease_now(lone, action)).request.credential.value == "Bearer second"
        for table in tables.metadata.sorted_tables:
            assert "Bearer second" not in str(await lone.query(sa.select(table)))
