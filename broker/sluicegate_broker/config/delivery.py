"""The `[delivery]` table."""

from typing import Annotated

from pydantic import ConfigDict, Field

from ..core.base import Value

Seconds = Annotated[float, Field(gt=0, le=86_400)]


class Delivery(Value):
    """How long the broker waits for workers, and how often it tries again."""

    model_config = ConfigDict(strict=True)

    window: Annotated[int, Field(ge=1, le=10_000)] = 256
    step_seconds: Seconds = 120
    attempts: Annotated[int, Field(ge=1)] = 5
    model_outage_seconds: Annotated[float, Field(ge=0)] = 3_600
    lease_seconds: Seconds = 30
    # Quick at first, for a dropped connection, then long enough for greylisting or a restart.
    retry_seconds: Annotated[list[Seconds], Field(min_length=1)] = [1, 10, 300, 1_800]
    lookup_seconds: Seconds = 120

    def wait_after(self, tries: int) -> float:
        return self.retry_seconds[min(max(tries, 1), len(self.retry_seconds)) - 1]
