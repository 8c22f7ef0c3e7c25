"""Makes the production broker's authenticator, which trusts the company's OIDC provider."""

import ssl
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pydantic import HttpUrl, SecretStr

from sluicegate_infra.settings import SetupError

from .oidc import ProviderKeys
from .tokens import Authenticator, ClaimNames

if TYPE_CHECKING:
    from .code_flow import CodeFlow


class ProviderSettings(Protocol):
    """The part of `config.production.ProductionSettings` that is about signing in."""

    @property
    def oidc_issuer(self) -> str: ...
    @property
    def oidc_audience(self) -> str: ...
    @property
    def oidc_ca_file(self) -> Path | None: ...
    @property
    def oidc_account_claim(self) -> str: ...
    @property
    def oidc_user_claim(self) -> str: ...
    @property
    def oidc_roles_claim(self) -> str: ...
    @property
    def oidc_groups_claim(self) -> str: ...
    @property
    def public_url(self) -> HttpUrl | None: ...
    @property
    def oidc_client_id(self) -> str | None: ...
    @property
    def oidc_client_secret(self) -> SecretStr | None: ...
    @property
    def oidc_scopes(self) -> str: ...
    @property
    def ledger_key(self) -> SecretStr: ...


def _code_flow(settings: ProviderSettings, keys: ProviderKeys, api: Authenticator) -> "CodeFlow":
    # Only here, so that embedded mode does not wait for Authlib to load.
    from .code_flow import Client, CodeFlow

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


async def authenticator_for(settings: ProviderSettings) -> Authenticator:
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
