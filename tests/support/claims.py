"""Payouts on a LoneBroker, with the test as the model and as the executor."""

import json

from sluicegate_broker.store import tables
from sluicegate_contracts import Outcome
from tests.support.waiting import eventually

ESTIMATE = "Parts 300.00 EUR. Labour 150.00 EUR. In all 450.00 EUR."


def pay(amount="420.00", **more):
    return {"name": "pay_claim", "arguments": {"amount": amount, **more}}


async def propose(lone, api, *proposals, claim="1", workflow="claims"):
    """The actions of a task on a claim that exists."""
    task = await lone.run_task(api, claim, proposals, workflow=workflow, instruction="Pay it.")
    return task["actions"]


async def payout(lone, api, claim="1", workflow="claims", **fields):
    """A new claim, and a proposal of its assessed amount."""
    await api.put_claim(claim, **fields)
    amount = fields.get("assessed_amount", "420.00")
    (action,) = await propose(lone, api, pay(amount), claim=claim, workflow=workflow)
    return action


def standing(action):
    return action["state"], *action["reasons"]


def body(leased):
    return json.loads(leased.request.body)


def key(leased):
    return {h.name: h.value for h in leased.request.headers}.get("Idempotency-Key")


async def report(lone, leased, status="done", code="accepted", **more):
    await lone.send("executor", Outcome(step_id=leased.step_id, status=status, code=code, **more))


async def reaches(api, action, state, code=None):
    """Wait for a state, and for the cause if one is given."""

    async def reached():
        view = await api.action(action["id"], wait=0)
        return (
            view
            if view["state"] == state and code in (None, (view["cause"] or {}).get("code"))
            else None
        )

    return await eventually(reached)


async def backdate(lone, action, *columns):
    """Put some of an action's times far into the past, and have the broker look at once."""
    values = dict.fromkeys(columns, 1)
    await lone.query(tables.actions.update().filter_by(id=action["id"]).values(values))
    lone.broker.store.signals.send(["deadline"])


async def lease_now(lone, action):
    """The action's next lease, with its back-off skipped."""
    waiting = tables.steps.update().filter_by(subject=action["id"], stage="order", sent_at=None)
    await lone.query(waiting.values(due_at=0))
    lone.broker.store.signals.send(["order"])
    leased = await lone.lease()
    assert leased.action_id == action["id"]
    return leased
