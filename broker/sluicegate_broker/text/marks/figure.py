"""A value found in a text, and when two of them are the same."""

from typing import NamedTuple

from ..mark import Kind


def _fit(one: str, other: str) -> bool:
    """A sign that several currencies share, such as "kr", has them all with "/" between."""
    if one == other or not one or not other:
        return True
    return "+" not in one + other and not set(one.split("/")).isdisjoint(other.split("/"))


class Figure(NamedTuple):
    kind: Kind
    start: int
    end: int
    # The same for every spelling of the value.
    key: str
    # The keys of vaguer values that this one also states: "3 March 2026" states "3 March".
    implies: tuple[str, ...] = ()
    # A currency, or what it counts: "room", "kg", "business" days. Empty if none is given.
    unit: str = ""
    # "month" in "$9 a month". Empty if none is given.
    basis: str = ""
    # An address's flat, town and postcode.
    details: frozenset[str] = frozenset()

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.key, *self.implies)

    @property
    def family(self) -> str:
        """Only figures of one family can contradict each other."""
        return self.kind + self.unit if self.kind in ("place", "number") else self.kind

    def states(self, other: "Figure") -> bool:
        """Whether this says all that `other` says."""
        return (
            (other.key == self.key or other.key in self.implies)
            and _fit(self.unit, other.unit)
            and (self.basis == other.basis or not self.basis or not other.basis)
            and other.details <= self.details
        )
