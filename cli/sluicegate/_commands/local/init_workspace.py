"""`sluicegate init`"""

import os
import shlex
from pathlib import Path

from ..._embedded.workspace import Workspace
from ..._failure import Exit, Failure
from ..._inputs.files import SAMPLES
from ..._terminal.output import Terminal, invocation

_SAMPLES = ("guide.md", "tickets.csv", "claims.csv", "estimate.md")


def init(folder: Path) -> None:
    # Absolute, because the second terminal starts somewhere else.
    folder = Path(os.path.abspath(folder))
    samples = folder / "samples"
    try:
        if taken := next((n for n in _SAMPLES if (samples / n).exists()), None):
            raise Failure(f"{samples / taken} already exists. Choose another folder.", Exit.SETUP)
        Workspace(folder).create()
        samples.mkdir(exist_ok=True)
        for name in _SAMPLES:
            (samples / name).write_bytes((SAMPLES / name).read_bytes())
    except OSError as error:
        raise Failure(f"{error.filename}: {error.strerror}", Exit.SETUP) from None

    out = Terminal()
    out.line(f"Created {folder}", "bold green")
    out.say("It holds the configuration, the starter workflows, fresh keys and samples.")
    out.blank()
    out.say("Start Sluicegate, and leave it running:")
    out.command(invocation("up", folder))
    out.blank()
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
