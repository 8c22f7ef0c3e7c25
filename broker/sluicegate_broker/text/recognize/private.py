"""What a recogniser finds."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["EMAIL", "PHONE", "CARD", "BANK", "SECRET"]


@dataclass(frozen=True, slots=True)
class Private:
    """The value at `text[start:end]`. Two spellings of one value have one `key`."""

    kind: Kind
    start: int
    end: int
    key: str = field(repr=False)
