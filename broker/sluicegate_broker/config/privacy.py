"""The `[privacy]` table."""

from typing import Annotated

from phonenumbers import SUPPORTED_REGIONS
from pydantic import Field, field_validator

from ..core.base import Value, quoted


class Privacy(Value):
    """How private values are recognized."""

    phone_regions: Annotated[tuple[str, ...], Field(max_length=8)] = ("US",)

    @field_validator("phone_regions")
    @classmethod
    def _are_countries(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        for region in regions:
            if region not in SUPPORTED_REGIONS:
                raise ValueError(f'{quoted(region)} is not a country code, such as "GB" or "DE"')
        return regions
