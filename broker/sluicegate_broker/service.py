"""Wires one broker: embedded mode and production differ only in what they pass to `serve`."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from pydantic import DirectoryPath, Field, FilePath, SecretStr, field_validator

from sluicegate_infra.bus import Bus
from sluicegate_infra.settings import Settings, SetupError, from_environment

from . import checking
from . import config as configuration
from .api.server import serve_http
from .broker import Broker
from .config import Config
from .connectors import keeping_credentials
from .flow.loops import run_flow
from .identity.oidc import ProviderKeys, is_protected
from .identity.tokens import Authenticator, ClaimNames
from .store import work
from .store.database import open_store


def listen(host: str, port: int) -> socket.socket:
    """Bind before anything else starts, so that a port in use is the first thing said."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1_024)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host} port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def serve(
    bus: Bus,
    config: Config,
    database: str | Path,
    ledger_key: bytes,
    authenticator: Authenticator,
    listener: socket.socket,
) -> AsyncIterator[Broker]:
    """Run a broker until the context is left. `database` is a PostgreSQL URL or an SQLite file."""
    async with open_store(database) as store:
        if isinstance(database, Path):
            async with store.transaction() as unit:
                await work.resend_all(unit)
        broker = Broker(config, store, ledger_key, bus.verify)
        async with (
            keeping_credentials(config.connectors.values()),
            run_flow(broker, bus),
            serve_http(broker, authenticator, listener),
        ):
            yield broker


class ProductionSettings(Settings):
    """The production broker's SLUICEGATE_* variables."""

    config: DirectoryPath
    database_url: SecretStr
    ledger_key: Annotated[SecretStr, Field(min_length=32)]
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8080
    allow_every_account: bool = False
    oidc_issuer: str
    oidc_audience: str
    oidc_ca_file: FilePath | None = None
    oidc_account_claim: str = ClaimNames.account
    oidc_user_claim: str = ClaimNames.user
    oidc_roles_claim: str = ClaimNames.roles
    oidc_groups_claim: str = ClaimNames.groups

    @field_validator("database_url")
    @classmethod
    def _is_postgresql(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("must be a postgresql:// URL")
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _is_a_real_issuer(cls, issuer: str) -> str:
        if not is_protected(issuer):
            raise ValueError("must be an https URL; the development issuer is for embedded mode")
        return issuer


async def _authenticator(settings: ProductionSettings) -> Authenticator:
    try:
        tls = ssl.create_default_context(cafile=settings.oidc_ca_file)
    except OSError:
        raise SetupError("SLUICEGATE_OIDC_CA_FILE: cannot read a PEM certificate") from None
    keys = ProviderKeys(settings.oidc_issuer, tls)
    try:
        await keys.refresh()
    except ValueError as error:
        raise SetupError(f"SLUICEGATE_OIDC_ISSUER: the provider {error}") from None
    names = ClaimNames(
        account=settings.oidc_account_claim,
        user=settings.oidc_user_claim,
        roles=settings.oidc_roles_claim,
        groups=settings.oidc_groups_claim,
    )
    return Authenticator(keys, settings.oidc_issuer, settings.oidc_audience, names)


@asynccontextmanager
async def serve_production(bus: Bus) -> AsyncIterator[Broker]:
    """Run a broker as the environment configures it."""
    settings = from_environment(ProductionSettings)
    config = configuration.load(settings.config)
    checking.validate(settings.config)
    if (open_ := config.open_to_every_account()) and not settings.allow_every_account:
        raise SetupError(
            f"Open to every account: {', '.join(open_)}. List the accounts of each, "
            "or set SLUICEGATE_ALLOW_EVERY_ACCOUNT=true."
        )
    database = settings.database_url.get_secret_value()
    ledger_key = settings.ledger_key.get_secret_value().encode()
    with listen(settings.host, settings.port) as listener:
        authenticator = await _authenticator(settings)
        async with serve(bus, config, database, ledger_key, authenticator, listener) as broker:
            yield broker
