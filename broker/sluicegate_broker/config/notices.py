"""Who is told of what: the `[notices.NAME]` tables."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from sluicegate_contracts._fields import Address, Name

from ..connectors import ConnectorSpec
from ..connectors.secret import Secret, Variable
from ..connectors.servers import is_plain_path
from ..core.base import Value, quoted

Event = Literal["held", "expiring", "unknown"]
_MAX_PATH_CHARS = 2_000


def _checked(path: str) -> str:
    """The error never quotes it, since a webhook's path is often its only secret."""
    before, _, query = path.partition("?")
    if not (path.startswith("/") and is_plain_path(before) and re.fullmatch(r'[!"$-~]*', query)):
        raise ValueError('must start with /, be percent-encoded, and have no fragment, "." or ".."')
    return path


class Target(Value):
    """One mailbox or webhook."""

    accounts: frozenset[str] = frozenset()
    connector: Name
    to: Address | None = None
    path: Annotated[str, Field(max_length=_MAX_PATH_CHARS)] | None = Field(None, repr=False)
    path_env: Variable | None = None
    events: frozenset[Event] = frozenset({"held", "expiring", "unknown"})
    hours_before_expiry: Annotated[float, Field(gt=0, le=8_760, strict=True)] = 4
    gather_seconds: Annotated[float, Field(ge=0, le=3_600, strict=True)] = 30

    @field_validator("path")
    @classmethod
    def _stays_on_the_connectors_host(cls, path: str) -> str:
        return _checked(path)

    def check_against(self, spec: ConnectorSpec | None, approval_hours: float) -> None:
        """Raise ValueError unless its notices could be sent."""
        if spec is None:
            raise ValueError(f"connector: sluicegate.toml has no [connectors.{self.connector}]")
        spec.check_notice_keys({key for key in ("to", "path", "path_env") if getattr(self, key)})
        for account in sorted(self.accounts - {"*"}):
            if not spec.serves(account):
                raise ValueError(
                    f"accounts: the connector {self.connector} does not serve {quoted(account)}"
                )
        if "expiring" in self.events and self.hours_before_expiry >= approval_hours:
            raise ValueError(
                f"hours_before_expiry: {self.hours_before_expiry:g} must be less than "
                f"limits.approval_hours, which is {approval_hours:g}"
            )

    def with_path(self) -> "Target":
        """With `path` read from `path_env`, if that is where it is. Raises ValueError."""
        if self.path_env is None:
            return self
        path = Secret("path_env", self.path_env, max_chars=_MAX_PATH_CHARS).read()
        try:
            return self.model_copy(update={"path": _checked(path)})
        except ValueError as error:
            raise ValueError(f"path_env: the value of {self.path_env} {error}") from None
