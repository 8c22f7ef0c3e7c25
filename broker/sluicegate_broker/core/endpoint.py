"""The HTTP request that a tool makes, as the operator writes it. The connector adds the host."""

from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, model_validator

from sluicegate_contracts._execution import ResponsePath

from .base import Value
from .values import ScalarType


class ResultField(Value):
    """A typed value in the endpoint's JSON answer. With `trusted`, no outsider can have set it."""

    path: ResponsePath
    type: Literal[ScalarType, "id", "iban", "currency", "email", "line"] = "line"
    trusted: StrictBool = False


class DoneWhen(Value):
    """For an endpoint that answers 200 also when it has not done what was asked."""

    path: ResponsePath
    values: Annotated[tuple[str, ...], Field(min_length=1, max_length=32)]


class StatusCheck(Value):
    """A GET that asks whether an action whose outcome is unknown took effect."""

    path: str
    query: dict[str, str] = {}
    # With no `state`, any successful answer means that it did.
    state: ResponsePath | None = None
    done: tuple[str, ...] = ()
    not_sent: tuple[str, ...] = ()
    # A mistyped path also gets a 404, so the operator has to say that it can be believed.
    not_sent_on_404: StrictBool = False
    reference: ResponsePath | None = None

    @model_validator(mode="after")
    def _states_go_with_their_path(self) -> Self:
        if (self.state is None) == bool(self.done) or (self.not_sent and self.state is None):
            raise ValueError("`state` and `done` go together, and `not_sent` needs them")
        if set(self.done) & set(self.not_sent):
            raise ValueError("no value can be in both `done` and `not_sent`")
        return self

    def finding(
        self, http_status: int | None, state: str | None
    ) -> Literal["done", "failed"] | None:
        """What an answer proves, if anything."""
        if http_status == 200:
            if self.state is None or state in self.done:
                return "done"
            return "failed" if state in self.not_sent else None
        return "failed" if http_status == 404 and self.not_sent_on_404 else None


class Endpoint(Value):
    """In each template, {NAME} is an argument, {_key} the idempotency key and {_action} the id."""

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: str
    query: dict[str, str] = {}
    headers: dict[str, str] = {}
    # With none, the body holds each argument that has no other place.
    body: dict[str, JsonValue] | None = None
    encoding: Literal["json", "form"] = "json"
    idempotent: StrictBool = False
    # How long the endpoint remembers a key. After that, a repeat would be a second effect.
    idempotency_hours: Annotated[float, Field(gt=0, le=8_760, strict=True)] = 24.0
    reference: ResponsePath | None = None
    status: StatusCheck | None = None
    done_when: DoneWhen | None = Field(None, exclude_if=not_)
