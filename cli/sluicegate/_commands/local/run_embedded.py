"""`sluicegate up`"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from sluicegate_broker.config.checked import Config
from sluicegate_broker.config.policy.validation import validate
from sluicegate_broker.connectors import FetchingConnector
from sluicegate_infra.tasks import running
from sluicegate_models.model import Stage
from sluicegate_models.settings import read_embedding_endpoint, read_endpoint

from ..._embedded import sample_desk
from ..._embedded.services import embedded
from ..._embedded.sign_in_link import invite
from ..._embedded.workspace import Workspace
from ..._embedded.workspace_config import configuration
from ..._hangups import Hangups
from ..._process import serve_until_stopped
from ..._terminal.output import Terminal, invocation
from ..remote_broker import DEFAULT_URL


def _model(stage: Stage) -> str:
    if endpoint := read_endpoint(stage):
        # The host alone, since a URL's path or query can hold a secret.
        return f"{endpoint.name} at {urlsplit(endpoint.url).netloc}"
    return "the default engine, on this machine"


def _account(config: Config) -> str:
    """The one that `init` suggests, unless the workflows are for others only."""
    named = {account for each in config.workflows.values() for account in each.accounts}
    return "acme" if named & {"acme", "*"} else min(named, default="acme")


def _inbox(workspace: Workspace, mailbox: str) -> str:
    (workspace.inbox / mailbox).mkdir(mode=0o700, parents=True, exist_ok=True)
    return f"takes each .eml file in {workspace.inbox / mailbox}"


def _show_connectors(out: Terminal, workspace: Workspace, config: Config) -> None:
    for name, connector in config.connectors.items():
        server = connector.spec.server_in_words
        if isinstance(connector, FetchingConnector):
            for box in (n for n, each in config.mailboxes.items() if each.connector == name):
                out.field(name, f"really fetched, {server}" if server else _inbox(workspace, box))
        elif server:
            out.field(name, f"really sent, {server}", "yellow")
        else:
            out.field(name, f"not sent, but written to {workspace.outbox}")
    if sample_desk.are_wanted(workspace, config):
        articles = workspace.samples / "help-centre"
        out.field("samples", f"to retire the sample articles, delete {articles} and reload")


@asynccontextmanager
async def _with_samples(
    workspace: Workspace, port: int, hangups: Hangups | None = None
) -> AsyncIterator[str]:
    """In the background, since a first article waits for the search model to be downloaded."""
    reloads: asyncio.Queue[Config] = asyncio.Queue()

    def reloaded(config: Config) -> None:
        reloads.put_nowait(config)
        with suppress(OSError):
            out = Terminal()
            out.line(f"Reloaded. Revision {config.folder_revision} is in force.", "bold green")
            _show_connectors(out, workspace, config)

    async def keep_samples(config: Config) -> None:
        while True:
            await sample_desk.keep_in_step(workspace, config, url)
            config = await reloads.get()

    if hangups:
        hangups.listen()
    async with (
        embedded(
            workspace, port, signalled=hangups.reload if hangups else None, reloaded=reloaded
        ) as url,
        running(keep_samples(configuration(workspace))),
    ):
        yield url


def up(folder: Path, port: int, hangups: Hangups) -> None:
    workspace = Workspace(Path(os.path.abspath(folder)))
    out = Terminal()

    def announce(url: str) -> None:
        config = configuration(workspace)
        out.line(f"Sluicegate is ready at {url}", "bold green")
        out.field("mode", "embedded: it binds to loopback, and has no process isolation")
        _show_connectors(out, workspace, config)
        out.field("extractor", _model("extractor"))
        out.field("drafter", _model("drafter"))
        if embedding := read_embedding_endpoint():
            out.field("embedding", f"{embedding.name} at {urlsplit(embedding.url).netloc}")
        invite(out, workspace, url, _account(config), "ann")
        if url != DEFAULT_URL:
            out.say("The other commands find it after:")
            out.command(f"export SLUICEGATE_URL={url}")
        out.say("After you change its configuration, run:")
        out.command(invocation("reload", workspace.folder))
        out.say("Stop it with Ctrl-C.")

    workspace.issuer()  # Names a folder that `init` did not make.
    validate(workspace.folder)
    serving = _with_samples(workspace, port, hangups)
    serve_until_stopped("sluicegate", logging.INFO, serving, announce)
    # Its terminal may have been closed.
    with suppress(OSError):
        out.say("Stopped.")
