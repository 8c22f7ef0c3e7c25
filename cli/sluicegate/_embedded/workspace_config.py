"""A workspace's configuration, for commands that describe it without running it."""

from sluicegate_broker.config.checked import Config
from sluicegate_broker.config.folder import load
from sluicegate_broker.connectors import Sinks
from sluicegate_contracts import SmtpServer

from .workspace import Workspace


def configuration(workspace: Workspace) -> Config:
    # A connector with no host loads only if there is a sink. Nothing connects to this one.
    return load(
        workspace.folder,
        Sinks(SmtpServer(host="127.0.0.1", port=25, tls="none"), "http://127.0.0.1"),
    )
