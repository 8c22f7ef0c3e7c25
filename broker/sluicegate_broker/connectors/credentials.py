"""The credentials of HTTP connectors, as the operator writes them and as the broker holds them."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from sluicegate_contracts import Header
from sluicegate_contracts._fields import Line

from ..core.base import Value
from .headers import HeaderName
from .secret import Secret, Variable
from .typed import by_type


@dataclass(frozen=True)
class Fixed:
    """A credential that is made from its secret alone."""

    name: str
    secret: Secret
    written: Callable[[str], str]

    def header(self, until: float) -> Header:
        return Header(name=self.name, value=self.written(self.secret.for_lease()))

    def refused(self) -> None:
        """The secret is read afresh for each lease, so there is nothing to forget."""


class _WithSecret(Value):
    secret_env: Variable | None = None
    secret_file: Path | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.secret_env is None) == (self.secret_file is None):
            raise ValueError("a credential has either `secret_env` or `secret_file`")
        return self

    def _secret(self, folder: Path, *, ascii_only: bool) -> Secret:
        """Raises ValueError unless it can be read now."""
        key = "secret_env" if self.secret_env else "secret_file"
        source = self.secret_env or folder.absolute() / (self.secret_file or "")
        # Encoded for basic authentication, a character takes up to six of a header's 16,384.
        secret = Secret(key, source, ascii_only, 8_192 if ascii_only else 2_048)
        secret.read()
        return secret


class BearerSpec(_WithSecret):
    type: Literal["bearer"]

    def hold(self, folder: Path) -> Fixed:
        return Fixed("Authorization", self._secret(folder, ascii_only=True), "Bearer {}".format)


class HeaderSpec(_WithSecret):
    type: Literal["header"]
    name: HeaderName

    def hold(self, folder: Path) -> Fixed:
        return Fixed(self.name, self._secret(folder, ascii_only=True), str)


class BasicSpec(_WithSecret):
    type: Literal["basic"]
    username: Annotated[Line, Field(max_length=256)]

    @field_validator("username")
    @classmethod
    def _has_no_colon(cls, username: str) -> str:
        if ":" in username:
            raise ValueError("cannot hold a colon")
        return username

    def hold(self, folder: Path) -> Fixed:
        def written(password: str) -> str:
            return "Basic " + b64encode(f"{self.username}:{password}".encode()).decode()

        return Fixed("Authorization", self._secret(folder, ascii_only=False), written)


CredentialSpec = Annotated[
    BearerSpec | HeaderSpec | BasicSpec, by_type(BearerSpec, HeaderSpec, BasicSpec)
]
Credential = Fixed
