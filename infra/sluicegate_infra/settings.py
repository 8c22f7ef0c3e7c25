"""Settings from SLUICEGATE_* variables, with errors that name the variable and never its value."""

import ipaddress
import os
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import urlsplit

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from sluicegate_contracts._topics import Worker
from sluicegate_contracts._wire import KeyRing


class SetupError(Exception):
    """A process cannot start as configured. The text is for the operator and holds no secret."""


class Settings(BaseSettings):
    """The base of each group of settings."""

    model_config = SettingsConfigDict(
        env_prefix="SLUICEGATE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )


S = TypeVar("S", bound=Settings)
_UNSET = "must be set"


def explain(error: ValidationError, prefix: str | None = None) -> str:
    """One line that names each wrong field: as a dotted path or, given a prefix, as a variable."""
    faults = []
    for fault in error.errors(include_input=False)[:10]:
        where = ".".join(str(step)[:80] for step in fault["loc"])
        if prefix is not None and where:
            where = (prefix + where).upper()
        unset = prefix is not None and fault["type"] == "missing"
        what = _UNSET if unset else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{where}: {what}" if where else what)
    return "; ".join(faults)


def from_environment(settings: type[S]) -> S:
    """Read one group of settings."""
    try:
        return settings()
    except ValidationError as error:
        raise SetupError(explain(error, settings.model_config.get("env_prefix"))) from None


def from_variables(settings: type[S], variables: Mapping[str, str]) -> S:
    """Read one group of settings from these variables alone, and not from the environment."""
    prefix = settings.model_config.get("env_prefix", "")
    values = {}
    for name, field in settings.model_fields.items():
        variable = f"{prefix}{name}".upper()
        if field.is_required() and not variables.get(variable):
            raise SetupError(f"{variable}: {_UNSET}")
        # A default is passed too, since the environment would fill whatever is left out.
        values[name] = variables.get(variable) or field.default
    try:
        return settings(**values)  # type: ignore[arg-type]  # its own options have other names
    except ValidationError as error:
        raise SetupError(explain(error, prefix)) from None


def keys_variable(worker: Worker, pool: str | None = None) -> str:
    """The variable from which both the broker and this worker read their shared keys."""
    name = f"pool_{pool}_{worker}" if pool else worker
    return f"SLUICEGATE_{name.upper().replace('-', '_')}_KEYS"


def key_ring(worker: Worker, pool: str | None = None) -> KeyRing:
    """Read the keys shared between the broker and one worker."""
    name = keys_variable(worker, pool)
    if not os.environ.get(name):
        if pool:
            raise SetupError(f"{name} is not set; make one with `echo k1:$(openssl rand -hex 32)`")
        raise SetupError(f"{name} is not set; `sluicegate init` writes it to keys/{worker}.env")
    try:
        return KeyRing.parse(os.environ[name])
    except ValueError as error:
        raise SetupError(f"{name}: {error}") from None


def is_loopback(host: str) -> bool:
    """Whether traffic to this host stays on the machine, so that it may go without TLS."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_protected(url: str) -> bool:
    """Whether nobody on the way to this URL could read or change what is sent."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    if not parts.hostname:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
