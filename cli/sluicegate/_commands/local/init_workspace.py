"""`sluicegate init`"""

import os
import shlex
from pathlib import Path

from ..._embedded.workspace import Workspace
from ..._failure import Exit, Failure
from ..._inputs.files import SAMPLES
from ..._terminal.output import Terminal, invocation

_SAMPLES = ("guide.md", "tickets.csv", "claims.csv", "estimate.md", "purchase-orders.csv")
_FOR_THE_MAILBOX = ("help-centre", "mail")


def _create(workspace: Workspace, with_mailbox: bool) -> None:
    samples, folders = workspace.samples, ("invoices", *_FOR_THE_MAILBOX * with_mailbox)
    if taken := next((n for n in (*_SAMPLES, *folders) if (samples / n).exists()), None):
        raise Failure(f"{samples / taken} already exists. Choose another folder.", Exit.SETUP)
    workspace.create()
    names = [*_SAMPLES, *(f"{n}/{path.name}" for n in folders for path in (SAMPLES / n).iterdir())]
    for name in names:
        (samples / name).parent.mkdir(exist_ok=True)
        (samples / name).write_bytes((SAMPLES / name).read_bytes())
    # Not among the starter's files, of which every scratch workspace is made.
    if with_mailbox:
        with (workspace.folder / "sluicegate.toml").open("ab") as config:
            config.write((SAMPLES / "mailbox.toml").read_bytes())


def init(folder: Path, with_mailbox: bool) -> None:
    # Absolute, because the second terminal starts somewhere else.
    folder = Path(os.path.abspath(folder))
    try:
        _create(Workspace(folder), with_mailbox)
    except OSError as error:
        raise Failure(f"{error.filename}: {error.strerror}", Exit.SETUP) from None

    out = Terminal()
    out.line(f"Created {folder}", "bold green")
    out.say("It holds the configuration, the starter workflows, fresh keys and samples.")
    out.blank()
    out.say("Start Sluicegate, and leave it running:")
    out.command(invocation("up", folder))
    out.blank()
    if with_mailbox:
        out.say("Open the link that it prints. Sample mails are there, with drafts to review.")
        out.say("To start with no sample mail or article, first delete samples/help-centre.")
        return
    out.say(
        "Open the link that it prints. Or, in another terminal, go from a ticket to a sent reply:"
    )
    who = ("--account", "acme", "--user", "ann", "--role", "agent", "--role", "system")
    out.command(f"cd {shlex.quote(str(folder))}")
    out.command(f'export SLUICEGATE_TOKEN="$({invocation("token", ".", *who)})"')
    out.command(invocation("import", "ticket", "samples/tickets.csv"))
    out.command(invocation("upload", "samples/guide.md", "--record", "ticket/1001"))
    out.command(invocation("submit", "support", "Reply to the customer.", "--record", "1001"))
    out.command(invocation("approve"))
    out.command("cat outbox/*.eml")
