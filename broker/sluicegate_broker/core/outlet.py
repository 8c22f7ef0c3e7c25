"""What a decision needs of the one way out for a model's text, and what it keeps of the answers."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol

from pydantic import Field

from .base import Value
from .urls import LinkFault

# A pseudo-audience for what the instruction holds, which carries no label of its own.
INSTRUCTION = "instruction"
MAX_TARGET_CHARS = 200

RemovalKind = Literal["link", "image", "html", "markup", "character", "text"]
RemovalReason = Literal[
    LinkFault,
    "bare_name",
    "misleading_text",
    "unused",
    "not_allowed",
    "ambiguous",
    "invisible",
    "too_intricate",
]
WithheldReason = Literal["secret", "audience", "in_url", "unknown"]


class Removal(Value):
    """One thing that was taken out. `target` is the model's text: never show it as markup."""

    kind: RemovalKind
    target: Annotated[str, Field(max_length=MAX_TARGET_CHARS)]
    reason: RemovalReason


class Withheld(Value):
    """A placeholder that was not turned back."""

    kind: str
    reason: WithheldReason


class Leak(Value):
    """What was found in a model's output, and the document that it is from."""

    kind: Literal["prompt_canary", "document_canary", "verbatim_excerpt"]
    document_id: str | None = None

    @property
    def sentence(self) -> str:
        if self.kind == "prompt_canary":
            return "The model repeated part of its system prompt."
        return "The model reproduced part of a document that must never be reproduced."


class Leaked(Exception):
    """Nothing of the text may be shown or sent."""

    def __init__(self, leaks: tuple[Leak, ...]) -> None:
        super().__init__(leaks[0].kind)
        self.leaks = leaks


@dataclass(frozen=True)
class Released:
    text: str
    removed: tuple[Removal, ...]
    withheld: tuple[Withheld, ...]
    from_instruction: bool


class Outlet(Protocol):
    """`check`, `release` and `attempted` raise Leaked. Nothing that it gives is trusted."""

    def check(self, text: str) -> None: ...
    def release(self, text: str, reads: frozenset[str], in_mail: bool) -> Released: ...
    def attempted(self, text: str) -> str: ...
    def plain(self, value: Any, reads: frozenset[str] | None = None) -> Any: ...
    def url(self, written: str) -> str | None: ...
