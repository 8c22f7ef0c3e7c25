"""HTTP connectors. The connector fixes the host and the credential, and the tool the rest."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StrictInt, ValidationError, model_validator

from sluicegate_contracts import Header, HttpRequest
from sluicegate_contracts._execution import MAX_RESPONSE_BYTES
from sluicegate_contracts._messages import MIB

from ..core.access import serves
from ..core.base import quoted
from ..core.endpoint import Endpoint
from ..core.records import RecordKind
from ..core.workflow import Tool
from .credentials import Credential, CredentialSpec, HeaderSpec
from .encoding import Encoder
from .endpoint_checks import check_endpoint
from .headers import CREDENTIALS, HeaderName, folded
from .interface import Connector, ConnectorSpec, Sinks
from .minor_units import MinorUnits, check_minor_units
from .oauth import AccessTokens
from .sending import CredentialUnavailable, Envelope, Notice, Sending, Unsendable
from .servers import Url, read_ca
from .templates import ACTION, body_of, names_sent

IDEMPOTENCY_HEADER = "Idempotency-Key"
_MEDIA_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}
# Stands for every account that the connector serves.
_SHARED = "*"


class HttpSpec(ConnectorSpec):
    """A `[connectors.NAME]` table. With no `url`, embedded mode sends to its own sink."""

    type: Literal["http"]
    url: Url | None = None
    ca_file: Path | None = None
    max_response_bytes: Annotated[StrictInt, Field(ge=1, le=MAX_RESPONSE_BYTES)] = MIB
    idempotency_header: HeaderName = IDEMPOTENCY_HEADER
    minor_units: MinorUnits = {}
    credential: CredentialSpec | None = None
    credentials: dict[str, CredentialSpec] | None = None

    @model_validator(mode="after")
    def _each_account_has_one_credential(self) -> Self:
        if self.credential and self.credentials is not None:
            raise ValueError("a connector has a shared `credential` or `credentials`, not both")
        for account in self.credentials or {}:
            if account == _SHARED or not serves(self.accounts, account):
                raise ValueError(f"credentials: {quoted(account)} is not an account in `accounts`")
        names = [folded(self.idempotency_header), "content-type", *self.credential_headers]
        if len(set(names)) < len(names):
            raise ValueError("the idempotency key and the credential each need their own header")
        return self

    @property
    def by_account(self) -> Mapping[str, CredentialSpec]:
        return {_SHARED: self.credential} if self.credential else self.credentials or {}

    @property
    def credential_headers(self) -> frozenset[str]:
        specs = self.by_account.values()
        return CREDENTIALS | {folded(each.name) for each in specs if isinstance(each, HeaderSpec)}

    def connector(self, folder: Path, sinks: Sinks | None) -> "HttpConnector":
        if self.url is None:
            if sinks is None:
                raise ValueError("`url` is not set")
            return HttpConnector(self, sinks.http_url, IDEMPOTENCY_HEADER)
        held = {}
        for account, credential in self.by_account.items():
            try:
                held[account] = credential.hold(folder)
            except ValueError as error:
                key = "credential" if self.credential else f"credentials.{account}"
                raise ValueError(f"{key}.{error}") from None
        ca_pem = read_ca(folder, self.ca_file)
        return HttpConnector(self, self.url.rstrip("/"), self.idempotency_header, ca_pem, held)

    def check_request(self, tool: Tool) -> None:
        # The sink takes the key in the usual header.
        in_use = self.idempotency_header if self.url else IDEMPOTENCY_HEADER
        keys = {folded(self.idempotency_header), folded(in_use)}
        check_endpoint(tool, self.credential_headers | keys)

    def check_tool(self, tool: Tool, kind: RecordKind | None) -> None:
        self.check_request(tool)
        check_minor_units(tool, kind, self.minor_units)

    def check_notice_keys(self, given: set[str]) -> None:
        if given not in ({"path"}, {"path_env"}):
            raise ValueError("an http connector's notices need `path` or `path_env`, and no `to`")

    def envelope(self, sending: Sending) -> Envelope:
        """Only the host of the URL, and no header."""
        tool, encoder = sending.tool, Encoder(sending, self.minor_units)
        if (endpoint := tool.request) is None:
            return Envelope()
        try:
            text = f"{endpoint.method} {encoder.path(endpoint.path)}"
            text += f" at {urlsplit(self.url).hostname if self.url else 'the built-in sink'}"
            if (body := body_of(tool, endpoint)) is not None:
                encode = encoder.json if endpoint.encoding == "json" else encoder.pairs
                text += f"\n\n{encode(body)}"
        except Unsendable as error:
            text = f"It cannot be sent. {error}"
        return Envelope(request=text, carries_id=ACTION in names_sent(tool))

    def revision(self, account: str) -> str:
        """Changes with where a request goes, as whom and in which units, and not with a secret."""
        spec = self.by_account.get(_SHARED if self.credential else account)
        whom = spec and spec.model_dump(mode="json", exclude={"ca_file"}, exclude_defaults=True)
        header = self.idempotency_header if self.url else IDEMPOTENCY_HEADER
        identity: list[object] = [self.server_url, header, whom]
        # Only where it is set, since stored actions hold the revision without it.
        if self.minor_units:
            identity.append(self.minor_units)
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    def unplugged(self) -> "HttpSpec":
        most = self.max_response_bytes
        return HttpSpec(type="http", accounts=frozenset({"*"}), max_response_bytes=most)

    @property
    def server_url(self) -> str | None:
        return self.url and self.url.rstrip("/")

    @property
    def server_in_words(self) -> str | None:
        return self.url and f"to {urlsplit(self.url).netloc}"

    @property
    def accounts_with_a_credential(self) -> frozenset[str]:
        return frozenset([_SHARED] if self.credentials is None else self.credentials)

    @property
    def currency_decimals(self) -> Mapping[str, int]:
        return self.minor_units


@dataclass(frozen=True)
class HttpConnector(Connector):
    """Turns an action's arguments into the exact request that an executor is leased."""

    spec: HttpSpec
    # The sink's is a secret.
    url: str = field(repr=False)
    idempotency_header: str
    ca_pem: str | None = field(default=None, repr=False)
    held: Mapping[str, Credential] = field(default_factory=dict, repr=False)

    @property
    def access_tokens(self) -> Mapping[str, AccessTokens]:
        return {whose: each for whose, each in self.held.items() if isinstance(each, AccessTokens)}

    def _owner(self, account: str) -> str:
        return _SHARED if self.spec.credential else account

    def credential_refused(self, account: str) -> None:
        if credential := self.held.get(self._owner(account)):
            credential.refused()

    def request(self, sending: Sending) -> HttpRequest:
        if not self.spec.serves(sending.account):
            raise CredentialUnavailable("The connector does not serve this account.")
        if (endpoint := sending.tool.request) is None:
            raise Unsendable("The tool has no request.")
        try:
            request = (self._status_check if sending.status_check else self._own)(sending, endpoint)
        except UnicodeEncodeError:
            raise Unsendable("An argument is not valid Unicode.") from None
        except ValidationError:
            raise Unsendable("The request's URL, a header or its body is too long.") from None
        credential = self._credential(sending.account, sending.until)
        return request.model_copy(update={"credential": credential})

    def notice(self, notice: Notice) -> HttpRequest:
        return HttpRequest(
            method="POST",
            url=self.url + notice.address,
            headers=(
                Header(name="Content-Type", value=_MEDIA_TYPES["json"]),
                Header(name=self.idempotency_header, value=notice.id),
            ),
            credential=self._credential(notice.account, notice.until),
            body=notice.as_json.encode(),
            ca_pem=self.ca_pem,
            max_response_bytes=self.spec.max_response_bytes,
        )

    def _credential(self, account: str, until: float) -> Header | None:
        credential = self.held.get(self._owner(account))
        return credential.header(until) if credential else None

    def _target(self, encoder: Encoder, path: str, query: Mapping[str, str]) -> str:
        pairs = encoder.pairs(query)
        return self.url + encoder.path(path) + (f"?{pairs}" if pairs else "")

    def _own(self, sending: Sending, endpoint: Endpoint) -> HttpRequest:
        tool, encoder = sending.tool, Encoder(sending, self.spec.minor_units)
        headers, body = dict(encoder.headers(endpoint.headers)), ""
        if (template := body_of(tool, endpoint)) is not None:
            body = (encoder.json if endpoint.encoding == "json" else encoder.pairs)(template)
            if "content-type" not in map(str.lower, headers):
                headers["Content-Type"] = _MEDIA_TYPES[endpoint.encoding]
        if endpoint.idempotent:
            headers[self.idempotency_header] = sending.key
        wanted = (endpoint.done_when, *tool.result.values())
        return HttpRequest(
            method=endpoint.method,
            url=self._target(encoder, endpoint.path, endpoint.query),
            headers=tuple(Header(name=name, value=value) for name, value in headers.items()),
            body=body.encode(),
            ca_pem=self.ca_pem,
            repeatable=tool.repeatable,
            max_response_bytes=self.spec.max_response_bytes,
            returns_content=tool.shows_result,
            content_is_optional=tool.continues,
            reference_path=endpoint.reference,
            value_paths=tuple(dict.fromkeys(each.path for each in wanted if each)),
        )

    def _status_check(self, sending: Sending, endpoint: Endpoint) -> HttpRequest:
        if (status := endpoint.status) is None:
            raise Unsendable("The tool has no status check.")
        encoder = Encoder(sending, self.spec.minor_units)
        # The tool's own, since they may name a tenant or a version of the API.
        headers = encoder.headers(endpoint.headers)
        return HttpRequest(
            method="GET",
            url=self._target(encoder, status.path, status.query),
            headers=tuple(
                Header(name=name, value=value)
                for name, value in headers
                if name.lower() != "content-type"
            ),
            ca_pem=self.ca_pem,
            repeatable=True,
            max_response_bytes=self.spec.max_response_bytes,
            reference_path=status.reference,
            state_path=status.state,
        )
