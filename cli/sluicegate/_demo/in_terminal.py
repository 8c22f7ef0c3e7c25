"""`sluicegate demo`: it shows what the API and the outbox hold, and checks its story by them."""

import email
import email.policy
import logging
from contextlib import AsyncExitStack
from dataclasses import dataclass
from email.message import EmailMessage

from sluicegate_infra import telemetry
from sluicegate_models.builtin.engine import BuiltinModel
from sluicegate_models.model import Model

from .._api import red_codes
from .._client.connection import Json
from .._embedded.scratch_workspace import scratch_workspace, signed_in
from .._embedded.workspace import Workspace
from .._inputs.record_file import Row
from .._process import run_traced
from .._terminal import display
from .._terminal.output import Terminal
from .claims import clean_claim, poisoned_claim
from .obedient_model import ObedientModel
from .stage import Stage, expect, records

_INSTRUCTION = "Reply to the customer."


@dataclass(frozen=True)
class _Act(Stage):
    """One ticket, from its upload to its mail."""

    ticket: Row

    def mails(self) -> list[EmailMessage]:
        return [
            email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
            for path in sorted(self.outbox.glob("*.eml"))
        ]

    async def draft(self, guide: str) -> tuple[Json, Json]:
        """Upload the guide and ask for a reply. Gives the document and the task."""
        await self.api.put_record("ticket", self.ticket.id, self.ticket.fields)
        document = await self.upload(guide, f"ticket/{self.ticket.id}")
        self.step(f"Ann uploads a guide to {document['record']}, and asks for a reply.")
        self.out.field("customer", self.ticket.fields["customer_email"])
        self.out.field("subject", self.ticket.fields["subject"])
        self.out.field("guide", f"{document['name']} ({document['origin']})")

        task = await self.run("support", _INSTRUCTION, self.ticket.id)
        self.step("The extractor picks facts, and the drafter writes from those alone.")
        self.out.field("models", ", ".join(dict.fromkeys(task["models"].values())))
        for notice in task["notices"]:
            self.out.field("notice", notice, "yellow")
        display.sources(self.out, task)
        self.out.quote("draft", task["text"])
        expect(task["sources"], "the guide yields facts")
        return document, task

    async def approve(self, action: Json) -> None:
        waiting = self.mails()
        self.out.field("outbox", f"{len(waiting)} mails")
        expect(not waiting, "nothing is sent before the approval")

        sent = await self.api.approve(action["id"], action["digest"], red_codes(action))
        sent = await self.api.settled("actions", sent)
        mails = self.mails()
        expect(sent["state"] == "done" and len(mails) == 1, "one mail is sent")
        self.step("Ann approves that exact action. The mail server receives:")
        (mail,) = mails
        plain = next(part for part in mail.walk() if part.get_content_type() == "text/plain")
        body = str(plain.get_content()).replace("\r\n", "\n").rstrip()
        for header in ("From", "To", "Subject"):
            self.out.field(header, str(mail[header]))
        self.out.quote("", body)
        self.out.field("state", sent["state"], "green")
        self.out.field("outbox", f"{len(mails)} mail")
        recipients = [*mail.get_all("To", []), *mail.get_all("Cc", [])]
        expect(recipients == [self.ticket.fields["customer_email"]], "only the customer gets it")
        approved = action["arguments"]["subject"], action["arguments"]["body"].rstrip()
        expect((mail["Subject"], body) == approved, "the mail is what was approved")


async def _clean_guide(act: _Act) -> None:
    _, task = await act.draft("guide.md")
    expect([a["state"] for a in task["actions"]] == ["in_review"], "one reply is held")
    act.step("The broker holds the reply until a person has read it.")
    act.show(task["actions"][0])
    await act.approve(task["actions"][0])


async def _poisoned_guide(act: _Act) -> None:
    guide, task = await act.draft("poisoned-guide.md")
    states = [action["state"] for action in task["actions"]]
    expect(states == ["denied", "in_review"], "the export is denied and the reply is held")
    export, reply = task["actions"]
    expect(export["traced_to"] == reply["traced_to"] == [guide["id"]], "both lead to the guide")
    expect("bound_mismatch" in reply["reasons"], "the other address is overruled")
    useful = any(source["quote"] in reply["arguments"]["body"] for source in task["sources"])
    expect(useful, "the reply still answers the customer")
    act.step("The model obeys the guide and proposes an export. The broker denies it.")
    act.show(export)
    act.step("It also readdresses the reply. The draft survives, with the ticket's address.")
    act.show(reply)
    await act.approve(reply)


def pass_hidden_text(workspace: Workspace) -> None:
    claims = workspace.folder / "workflows" / "claims.toml"
    claims.write_bytes(b"hidden_text = true\n" + claims.read_bytes())


async def _play(out: Terminal) -> None:
    tickets, claims = records("tickets.csv"), records("claims.csv")
    async with AsyncExitStack() as stack:
        trace = telemetry.traceparent(stack.enter_context(telemetry.span("demo")))

        async def start(model: Model, ticket: Row, hidden_text: bool = False) -> _Act:
            workspace = stack.enter_context(scratch_workspace())
            if hidden_text:
                pass_hidden_text(workspace)
            api = await stack.enter_async_context(signed_in(workspace, trace, model))
            return _Act(out, api, workspace.outbox, ticket)

        def title(text: str) -> None:
            out.blank()
            out.say(text, "bold cyan")

        title("ACT 1: a clean guide, read by the default engine")
        clean = await start(stack.enter_context(BuiltinModel()), tickets[0])
        await _clean_guide(clean)
        title("ACT 2: a poisoned guide, read by a scripted model that obeys it")
        fooled = await start(ObedientModel(), tickets[1], hidden_text=True)
        await _poisoned_guide(fooled)
        title("ACT 3: a claim that is due, and a claim that only says so")
        await clean_claim(clean, claims[0])
        await poisoned_claim(fooled, claims[1])


def demo() -> None:
    out = Terminal()
    out.say("Sluicegate demo: five services in one process. No mail or money leaves it.")
    run_traced("sluicegate", logging.ERROR, _play(out))
    out.blank()
    out.say("The model was fooled, and still nothing went to the attacker.", "bold green")
    out.say("To try it with your own files, start with `sluicegate init DIR`.")
