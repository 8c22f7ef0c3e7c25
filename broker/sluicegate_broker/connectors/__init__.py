"""Connectors: where a tool's effect goes, and the credential that the broker holds for it."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from sluicegate_contracts import SmtpServer
from sluicegate_infra.tasks import running

from .http import HttpConnector, HttpSpec
from .mail import MailConnector, SmtpSpec
from .oauth import AccessTokens
from .sending import CredentialUnavailable, Sending, Unsendable
from .typed import by_type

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

ConnectorSpec = Annotated[SmtpSpec | HttpSpec, by_type(SmtpSpec, HttpSpec)]
Connector = MailConnector | HttpConnector


@dataclass(frozen=True)
class Sinks:
    """Where embedded mode sends for a connector that names no server."""

    mail: SmtpServer
    http_url: str = field(repr=False)


def build(spec: ConnectorSpec, folder: Path, sinks: Sinks | None) -> Connector:
    """Raises ValueError if a server, a certificate or a secret is missing."""
    if isinstance(spec, HttpSpec):
        return spec.connector(folder, sinks.http_url if sinks else None)
    return spec.connector(folder, sinks.mail if sinks else None)


@asynccontextmanager
async def keeping_credentials(connectors: Iterable[Connector]) -> AsyncIterator[None]:
    """Keep access tokens fresh until the context is left. It waits for none of them."""
    held = (each for c in connectors if isinstance(c, HttpConnector) for each in c.held.values())
    async with running(*(each.keep_fresh() for each in held if isinstance(each, AccessTokens))):
        yield
