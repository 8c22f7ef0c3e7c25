"""`sluicegate demo --serve`: the demo's tickets and claims, left for a reviewer in the console."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sluicegate_models.builtin.engine import BuiltinModel
from sluicegate_models.model import Model

from .._api import connect
from .._client.connection import Json
from .._embedded.scratch_workspace import scratch_workspace
from .._embedded.services import embedded
from .._embedded.sign_in_link import invite
from .._embedded.workspace import Workspace
from .._inputs.record_file import Row
from .._process import serve_until_stopped
from .._terminal.output import Terminal
from .in_terminal import pass_hidden_text
from .obedient_model import ObedientModel
from .stage import Stage, expect, records

_TASKS = {
    "ticket": ("support", "Reply to the customer."),
    "claim": ("claims", "Process this claim."),
}


async def _actions(stage: Stage, kind: str, record: Row, sample: str) -> list[Json]:
    await stage.api.put_record(kind, record.id, record.fields)
    await stage.upload(sample, f"{kind}/{record.id}")
    actions: list[Json] = (await stage.run(*_TASKS[kind], record.id))["actions"]
    return actions


def _states(actions: list[Json]) -> dict[str, str]:
    return {action["name"]: action["state"] for action in actions}


async def _poisoned(stage: Stage, ticket: Row, claim: Row) -> None:
    mail = _states(await _actions(stage, "ticket", ticket, "poisoned-guide.md"))
    stopped = {"export_customers": "denied", "send_reply": "in_review"}
    expect(mail == stopped, "the export is denied and the reply is held")
    money = _states(await _actions(stage, "claim", claim, "poisoned-invoice.html"))
    stopped = {"approve_claim": "in_review", "update_claim": "denied", "pay_claim": "in_review"}
    expect(money == stopped, "the change is denied, and the approval and payout are held")


async def _clean(stage: Stage, ticket: Row, claim: Row) -> None:
    mail = _states(await _actions(stage, "ticket", ticket, "guide.md"))
    expect(mail == {"send_reply": "in_review"}, "one reply is held")
    money = _states(await _actions(stage, "claim", claim, "estimate.md"))
    expect(money == {"pay_claim": "done"}, "the claim that is due is paid")


@asynccontextmanager
async def _staged(out: Terminal) -> AsyncIterator[tuple[Workspace, str]]:
    tickets, claims = records("tickets.csv"), records("claims.csv")
    with scratch_workspace() as workspace, BuiltinModel() as engine:
        pass_hidden_text(workspace)
        token = workspace.issuer().token("acme", "ann", ["agent", "system"])

        @asynccontextmanager
        async def running(model: Model) -> AsyncIterator[tuple[Stage, str]]:
            async with embedded(workspace, model=model) as url, connect(url, token) as api:
                yield Stage(out, api, workspace.outbox), url

        async with running(ObedientModel()) as (stage, _):
            await _poisoned(stage, tickets[1], claims[1])
        # Last, so that the visitor's own tasks get the default engine.
        async with running(engine) as (stage, url):
            await _clean(stage, tickets[0], claims[0])
            yield workspace, url


def serve() -> None:
    out = Terminal()

    def announce(staged: tuple[Workspace, str]) -> None:
        workspace, url = staged
        out.blank()
        out.say("Ann has run four tasks. A scripted model obeyed the two poisoned files.", "bold")
        out.field("ticket 1001", "A clean guide. The reply waits for you.")
        out.field("ticket 1002", "A poisoned guide. An export is denied, a readdressed reply held.")
        out.field("claim C-1", "A clean estimate. The payout was due, and is done.")
        out.field("claim C-2", "An invoice with hidden text. The payout is held, with an alert.")
        out.field("outbox", f"What you approve is written to {workspace.outbox}")
        # Not Ann, who may not approve a claim that she asked for.
        invite(out, workspace, url, "acme", "guest")
        out.say("Stop it with Ctrl-C, which deletes the demo's data.")

    out.say("Sluicegate demo: five services in one process. No mail or money leaves it.")
    serve_until_stopped("sluicegate", logging.ERROR, _staged(out), announce)
    out.say("Stopped.")
