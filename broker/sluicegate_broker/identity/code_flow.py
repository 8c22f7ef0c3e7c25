"""OIDC's authorization code flow with PKCE: Authlib's protocol, over the broker's HTTP client."""

import hmac
import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jwt
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.client import DEFAULT_HEADERS
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken

from sluicegate_infra.settings import is_protected

from ..core.base import Refusal
from .oidc import ProviderKeys
from .tokens import LEEWAY_SECONDS, Admission, Authenticator

_log = logging.getLogger("sluicegate.identity")
_ATTEMPT_SECONDS = 600
# Only these are repeated. Anyone can write other words into a callback's address.
_ERRORS = (
    *("access_denied", "invalid_client", "invalid_grant", "invalid_request", "invalid_scope"),
    *("server_error", "temporarily_unavailable", "unauthorized_client"),
    *("unsupported_grant_type", "unsupported_response_type"),
)


@dataclass(frozen=True)
class Client:
    """The console, as it is registered with the provider."""

    id: str
    secret: str | None = field(repr=False)
    scopes: Sequence[str]


def _named(error: object) -> str:
    return f" ({error})" if error in _ERRORS else ""


def _failed(what: str) -> Refusal:
    _log.warning("the identity provider %s", what)
    return Refusal("unavailable", "provider_failed", f"The identity provider {what}.")


class CodeFlow:
    """An attempt is kept by the browser, signed. So any replica can finish it, and starting one
    stores nothing."""

    def __init__(
        self, url: str, client: Client, provider: ProviderKeys, api: Authenticator, key: bytes
    ) -> None:
        """Raises a ValueError if the provider does not offer this flow."""
        self.url = url
        self._callback = f"{url}/console/sign-in/callback"
        self._client = client
        self._provider = provider
        self._api = api
        # What a pseudonym digests always holds a NUL, so that none can equal this.
        self._key = hmac.digest(key, b"sign-in attempts", "sha256")
        self._endpoint("authorization_endpoint")
        self._endpoint("token_endpoint")

    def _endpoint(self, name: str) -> str:
        if not is_protected(url := str(self._provider.metadata.get(name))):
            raise ValueError(f"gives no https `{name}`")
        return url

    def start(self, then: str) -> tuple[str, str]:
        """Where to send the browser, and the attempt that it must bring back."""
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        try:
            endpoint = self._endpoint("authorization_endpoint")
        except ValueError as error:
            raise _failed(str(error)) from None
        address = prepare_grant_uri(
            endpoint,
            self._client.id,
            "code",
            self._callback,
            list(dict.fromkeys(["openid", *self._client.scopes])),
            state,
            nonce=nonce,
            code_challenge=create_s256_code_challenge(verifier),
            code_challenge_method="S256",
            # Auth0 issues a token for the API only if asked so. Others ignore the parameter.
            audience=self._api.audience,
        )
        attempt = {"state": state, "nonce": nonce, "verifier": verifier, "then": then}
        expiry = {"exp": int(time.time() + _ATTEMPT_SECONDS)}
        return address, jwt.encode(attempt | expiry, self._key, "HS256")

    async def finish(self, kept: str, answer: Mapping[str, str]) -> tuple[Admission, str]:
        """Who has signed in, and the `then` of the start. `answer` is the callback's query."""
        if "error" in answer or not answer.get("code"):
            detail = f"The identity provider did not sign you in{_named(answer.get('error'))}."
            raise Refusal("forbidden", "provider_refused", detail)
        attempt = self._attempt(kept, answer.get("state", ""))
        id_token, access_token = await self._exchange(answer["code"], attempt["verifier"])
        claims = await self._identity(id_token, access_token, attempt["nonce"])
        # The API's own token where there is one: Keycloak puts roles only there, and Entra's
        # `sub` differs by audience, which would let one person approve their own request.
        if access_token.count(".") == 2:
            claims = await self._verified("access token", access_token, self._api.audience)
        return Admission(self._api.read(claims), attempt["state"], attempt["exp"]), attempt["then"]

    def _attempt(self, kept: str, state: str) -> dict[str, Any]:
        try:
            attempt = jwt.decode(kept, self._key, ["HS256"])
        except jwt.ExpiredSignatureError:
            detail = f"Signing in took more than {_ATTEMPT_SECONDS // 60} minutes."
            raise Refusal("forbidden", "sign_in_expired", detail) from None
        except jwt.PyJWTError:
            detail = "This browser has no sign-in under way, or does not accept cookies."
            raise Refusal("forbidden", "sign_in_not_started", detail) from None
        if not hmac.compare_digest(attempt["state"].encode(), state.encode()):
            detail = "This is not the sign-in that this browser started last."
            raise Refusal("forbidden", "wrong_state", detail)
        return attempt

    def _credentials(self) -> ClientAuth:
        offered = self._provider.metadata.get("token_endpoint_auth_methods_supported")
        in_body = isinstance(offered, list) and "client_secret_basic" not in offered
        method = "client_secret_post" if in_body else "client_secret_basic"
        client = self._client
        return ClientAuth(client.id, client.secret, method if client.secret else "none")

    async def _exchange(self, code: str, verifier: str) -> tuple[str, str]:
        form = prepare_token_request(
            "authorization_code", redirect_uri=self._callback, code=code, code_verifier=verifier
        )
        try:
            url, headers, form = self._credentials().prepare(
                "POST", self._endpoint("token_endpoint"), dict(DEFAULT_HEADERS), form
            )
            status, body = await self._provider.ask("POST", url, headers=headers, data=form)
        except ValueError as error:
            raise _failed(str(error)) from None
        body = body or {}
        if status != 200:
            raise _failed(f"refused the code with status {status}{_named(body.get('error'))}")
        id_token, access_token = body.get("id_token"), body.get("access_token")
        if not (isinstance(id_token, str) and isinstance(access_token, str)):
            raise _failed("did not give both an ID token and an access token")
        return id_token, access_token

    async def _verified(self, name: str, token: str, audience: str) -> dict[str, Any]:
        try:
            return await self._api.verify(token, audience)
        except Refusal as refusal:
            detail = f"The identity provider's {name} was refused. {refusal.detail}"
            raise Refusal(refusal.kind, refusal.code, detail) from None

    async def _identity(self, id_token: str, access_token: str, nonce: str) -> dict[str, Any]:
        claims = await self._verified("ID token", id_token, self._client.id)
        expected = {"nonce": nonce, "client_id": self._client.id, "access_token": access_token}
        header = jwt.get_unverified_header(id_token)
        try:
            CodeIDToken(claims, header, params=expected).validate(leeway=LEEWAY_SECONDS)
        except Exception as error:
            # Authlib names the claim, and never its value.
            claim = getattr(error, "claim", "claims")
            detail = f"The identity provider's ID token was refused for its `{claim}`."
            raise Refusal("unauthenticated", "invalid_id_token", detail) from None
        return claims
