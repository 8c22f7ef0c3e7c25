"""Wires one broker: embedded mode and production differ only in what they pass to `serve`."""

import logging
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import DirectoryPath, Field, FilePath, HttpUrl, SecretStr, field_validator

from sluicegate_infra.bus import Bus
from sluicegate_infra.settings import Settings, SetupError, from_environment
from sluicegate_infra.tasks import running

from .broker import Broker
from .config import folder as configuration
from .config.folder import Config
from .config.policy.validation import validate
from .connectors import keeping_credentials
from .entry.kafka.running import run_sources_and_events
from .erasure.retention import keep_expiring
from .gauges import keep_measuring
from .identity import development
from .identity.oidc import ProviderKeys, is_protected
from .identity.tokens import Authenticator, ClaimNames
from .ledger.sealing import keep_sealing
from .notices.announcing import keep_announcing
from .pipeline.loops import run_flow
from .restore.watch import Watch
from .serving import serve_http
from .store import pipeline_queries, schema
from .store.database import Store, open_store

if TYPE_CHECKING:
    from .identity.code_flow import CodeFlow

_log = logging.getLogger("sluicegate.broker")


def listen(host: str, port: int) -> socket.socket:
    """Bind before anything else starts, so that a port in use is the first thing said."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1_024)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host} port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _console_url(authenticator: Authenticator, listener: socket.socket) -> str | None:
    if authenticator.issuer == development.ISSUER:
        host, port = listener.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    return authenticator.code_flow.url if authenticator.code_flow else None


def run_upkeep(broker: Broker, bus: Bus) -> AbstractAsyncContextManager[None]:
    """The periodic work beside the pipeline: sealing, notices, retention and gauges."""
    return running(
        keep_sealing(broker, bus),
        keep_announcing(broker),
        keep_expiring(broker),
        keep_measuring(broker),
    )


@asynccontextmanager
async def serve(
    bus: Bus,
    config: Config,
    database: str | Path,
    ledger_key: bytes,
    authenticator: Authenticator,
    listener: socket.socket,
    watch: Watch | None = None,
) -> AsyncIterator[Broker]:
    """Run a broker until the context is left. `database` is a PostgreSQL URL or an SQLite file."""
    async with open_store(database, watch.inspect if watch else None) as store:
        if isinstance(database, Path):
            async with store.transaction() as unit:
                await pipeline_queries.resend_all(unit)
        broker = Broker(
            config, store, ledger_key, bus.verify, _console_url(authenticator, listener), bus.layout
        )
        async with (
            watch.keeping(broker) if watch else nullcontext(),
            keeping_credentials(config.connectors.values()),
            run_flow(broker, bus),
            run_upkeep(broker, bus),
            run_sources_and_events(broker, bus),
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
    public_url: HttpUrl | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid"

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

    @field_validator("public_url")
    @classmethod
    def _is_an_origin(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url is None:
            return None
        if not is_protected(str(url)):
            raise ValueError("must be an https URL, or on loopback")
        if url.path != "/" or any(c in str(url) for c in "@?#"):
            raise ValueError("must have no path, query or user: https://sluicegate.example.com")
        return url


def _code_flow(settings: ProductionSettings, keys: ProviderKeys, api: Authenticator) -> "CodeFlow":
    # Only here, so that embedded mode does not wait for Authlib to load.
    from .identity.code_flow import Client, CodeFlow

    if not (settings.public_url and settings.oidc_client_id):
        missing = "OIDC_CLIENT_ID" if settings.public_url else "PUBLIC_URL"
        raise SetupError(f"SLUICEGATE_{missing}: the console needs this too")
    if settings.oidc_client_id == settings.oidc_audience:
        raise SetupError(
            "SLUICEGATE_OIDC_CLIENT_ID: must differ from SLUICEGATE_OIDC_AUDIENCE, or the API "
            "would accept the console's ID tokens. Register the console as a client of its own."
        )
    secret = settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value()
    client = Client(settings.oidc_client_id, secret or None, settings.oidc_scopes.split())
    url = str(settings.public_url).rstrip("/")
    try:
        return CodeFlow(url, client, keys, api, settings.ledger_key.get_secret_value().encode())
    except ValueError as error:
        raise SetupError(f"SLUICEGATE_OIDC_ISSUER: the provider {error}") from None


async def authenticator_for(settings: ProductionSettings) -> Authenticator:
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
    authenticator = Authenticator(keys, settings.oidc_issuer, settings.oidc_audience, names)
    if settings.public_url or settings.oidc_client_id or settings.oidc_client_secret:
        authenticator.code_flow = _code_flow(settings, keys, authenticator)
    return authenticator


def production_config(settings: ProductionSettings) -> Config:
    config = configuration.load(settings.config)
    validate(settings.config)
    if (open_ := config.open_to_every_account()) and not settings.allow_every_account:
        raise SetupError(
            f"Open to every account: {', '.join(open_)}. List the accounts of each, "
            "or set SLUICEGATE_ALLOW_EVERY_ACCOUNT=true."
        )
    return config


async def _leave_once_outdated(store: Store) -> None:
    """Staying would keep Kafka's partitions from the brokers that can still use the database."""
    await store.outdated.wait()
    _log.critical("a newer Sluicegate has migrated the database, so this broker ends")
    raise schema.Outdated


@asynccontextmanager
async def serve_production(bus: Bus) -> AsyncIterator[Broker]:
    """Run a broker as the environment configures it."""
    settings = from_environment(ProductionSettings)
    config = production_config(settings)
    database = settings.database_url.get_secret_value()
    ledger_key = settings.ledger_key.get_secret_value().encode()
    with listen(settings.host, settings.port) as listener:
        authenticator = await authenticator_for(settings)
        async with (
            serve(bus, config, database, ledger_key, authenticator, listener, Watch(bus)) as broker,
            running(_leave_once_outdated(broker.store)),
        ):
            yield broker
