"""The `[usage]` table: what the models cost, and how much of them an account may use in a day."""

from decimal import Decimal
from typing import Annotated, Self

from pydantic import Field, StrictInt, model_validator

from ..core.base import Value
from ..core.budgets import Amount, Currency


class Price(Value):
    """For a million tokens."""

    input: Amount
    output: Amount

    def of(self, input_tokens: int, output_tokens: int) -> Decimal:
        millionths = input_tokens * Decimal(self.input) + output_tokens * Decimal(self.output)
        return millionths.scaleb(-6)


class DailyCap(Value):
    """With neither, there is no cap."""

    tokens: Annotated[StrictInt, Field(ge=1)] | None = None
    cost: Amount | None = None

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.cost is not None and not Decimal(self.cost):
            raise ValueError("cost: must be more than 0")
        return self


class UsageSettings(Value):
    currency: Currency | None = None
    # By the model's name, as the workers are given it.
    prices: dict[str, Price] = {}
    daily_cap: DailyCap = DailyCap()
    # Each takes the place of the whole `daily_cap`.
    account_caps: dict[str, DailyCap] = {}

    @model_validator(mode="after")
    def _can_be_priced(self) -> Self:
        if self.prices and not self.currency:
            raise ValueError('prices need a currency, such as currency = "USD"')
        if not self.prices and any(c.cost for c in (self.daily_cap, *self.account_caps.values())):
            raise ValueError("a cap on cost needs the price of each model, under [usage.prices]")
        return self

    @property
    def has_caps(self) -> bool:
        return any(c.tokens or c.cost for c in (self.daily_cap, *self.account_caps.values()))

    def cap_of(self, account: str) -> DailyCap | None:
        cap = self.account_caps.get(account, self.daily_cap)
        return cap if cap.tokens or cap.cost else None

    def price_to_store(self, model: str) -> str:
        price = self.prices.get(model)
        return f"{self.currency} {price.input} {price.output}" if price else ""

    def price_of(self, model: str, stored: str) -> Price | None:
        """Tokens keep the price that they had. With none in this currency, today's counts."""
        match stored.split():
            case [self.currency, for_input, for_output]:
                return Price(input=for_input, output=for_output)
        return self.prices.get(model)
