"""What follows for some amounts, if each is known to be at most another or a figure."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import product

from sluicegate_broker.config.policy.ranges import least

# A figure is a distance from this.
ZERO = "0"


class Amounts:
    """Difference constraints. Shortest paths give all that they imply, and no more."""

    def __init__(self) -> None:
        self._gaps: dict[tuple[str, str], Decimal] = {}

    def hold(self, one: str, to: str = ZERO, plus: Decimal | None = Decimal(0)) -> None:
        """Note that `one <= to + plus`. None is no limit."""
        if (gap := least(plus, self._gaps.get((one, to)))) is not None:
            self._gaps[one, to] = gap

    def _names(self) -> list[str]:
        return sorted({name for pair in self._gaps for name in pair})

    def settle(self) -> None:
        for via, one, to in product(self._names(), repeat=3):
            if (one, via) in self._gaps and (via, to) in self._gaps:
                self.hold(one, to, self._gaps[one, via] + self._gaps[via, to])

    def settle_with_no_sign(self) -> bool:
        """Whether all of it can be true, of amounts that are not negative."""
        for name in self._names():
            self.hold(ZERO, name)
        self.settle()
        return all(gap >= 0 for (one, to), gap in self._gaps.items() if one == to)

    def gap(self, one: str, to: str = ZERO) -> Decimal | None:
        """By how much `one` can pass `to`."""
        return Decimal(0) if one == to else self._gaps.get((one, to))

    def above(self, name: str) -> Iterator[str]:
        """The amounts that it cannot pass."""
        yield name
        yield from (to for (one, to), gap in self._gaps.items() if one == name and gap <= 0)
