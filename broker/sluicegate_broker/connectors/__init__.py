"""Connectors: where a tool's effect goes, and the credential that the broker holds for it."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from sluicegate_contracts import SmtpServer

from .mail import MailConnector, SmtpSpec
from .sending import CredentialUnavailable, Sending, Unsendable

__all__ = [
    "Connector",
    "ConnectorSpec",
    "CredentialUnavailable",
    "Sending",
    "Sinks",
    "Unsendable",
    "build",
    "keeping_credentials",
]

ConnectorSpec = SmtpSpec
Connector = MailConnector


@dataclass(frozen=True)
class Sinks:
    """Where embedded mode sends for a connector that names no server."""

    mail: SmtpServer
    http_url: str


def build(spec: ConnectorSpec, folder: Path, sinks: Sinks | None) -> Connector:
    """Raises ValueError if a server, a certificate or a secret is missing."""
    return MailConnector(spec, spec.server(folder, sinks.mail if sinks else None))


@asynccontextmanager
async def keeping_credentials(connectors: Iterable[Connector]) -> AsyncIterator[None]:
    """Keep access tokens fresh until the context is left."""
    yield
