"""How a pending action stands against each figure in its tool's `at_most`, for people to read."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_DOWN, Decimal

from ..core import at_most, budgets
from ..core.approval import Action
from ..core.base import Value
from ..core.values import decimals


class LimitView(Value):
    """All amounts are in the action's `currency`. A limit that is of no use has a `problem`."""

    # As `at_most` has it, such as `record.total`.
    name: str
    currency: str
    amount: str | None
    tolerance: str | None
    # The amount with its tolerance.
    most: str | None
    problem: str | None
    # What the tool's other actions on the record have moved, or are about to.
    so_far: str
    with_this: str
    over: bool


def of_action(action: Action, reserved: Sequence[budgets.Reserved]) -> Iterator[LimitView]:
    """`reserved` leaves out the action itself."""
    tool = action.tool
    cost = tool.cost(action.decision.arguments)
    total, places = budgets.total(reserved, "record", cost), decimals(cost.currency)

    def written(amount: Decimal | None) -> str | None:
        unit = Decimal(1).scaleb(-places)
        return None if amount is None else f"{amount.quantize(unit, ROUND_DOWN):f}"

    for name in tool.at_most:
        tolerance = tool.parts[tool.amount or ""].tolerance
        found = at_most.limit_of(action.grant, action.exposure.calls, name)
        amount = most = problem = None
        if isinstance(found, str):
            problem = found
        elif found[1] != cost.currency:
            problem = f"is in {found[1]}, not {cost.currency}"
        else:
            amount = Decimal(found[0])
            most = amount * (100 + Decimal((tolerance or "0%")[:-1])) / 100
        yield LimitView(
            name=name,
            currency=cost.currency,
            amount=written(amount),
            tolerance=tolerance,
            most=written(most),
            problem=problem and f"It {problem}.",
            so_far=str(written(total - cost.amount)),
            with_this=str(written(total)),
            over=most is not None and total > most,
        )
