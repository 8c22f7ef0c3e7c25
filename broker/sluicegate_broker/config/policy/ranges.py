"""Conditions as sets of values, on which it can be proved that one holds no more than another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from ...core.base import Value

# Beyond this many alternatives, the work could take minutes.
_MAX_CASES = 400


class TooIntricate(Exception):
    """Whoever catches this must assume the worst."""


class Range(Value):
    """The values that one subject may have: words, true or false, or an amount."""

    one_of: tuple[bool | str, ...] | None = None
    none_of: tuple[bool | str, ...] = ()
    above: Decimal | None = None
    at_most: Decimal | None = None

    def meet(self, other: "Range") -> "Range | None":
        """The values that are in both, if there are any."""
        barred = {*self.none_of, *other.none_of}
        if listed := [set(each.one_of) for each in (self, other) if each.one_of is not None]:
            left = set.intersection(*listed) - barred
            return Range(one_of=tuple(sorted(left, key=str))) if left else None
        above = max((r.above for r in (self, other) if r.above is not None), default=None)
        at_most = least(self.at_most, other.at_most)
        if above is not None and at_most is not None and above >= at_most:
            return None
        return Range(none_of=tuple(sorted(barred, key=str)), above=above, at_most=at_most)

    def outside(self) -> Iterator["Range"]:
        """Ranges that between them hold every other value."""
        match self.one_of:
            case (bool(holds),):
                yield Range(one_of=(not holds,))
            case tuple():
                yield Range(none_of=self.one_of)
        if self.none_of:
            yield Range(one_of=self.none_of)
        if self.above is not None:
            yield Range(at_most=self.above)
        if self.at_most is not None:
            yield Range(above=self.at_most)


# All of a case's ranges hold. Of a list of cases, any one does.
Case = dict[str, Range]


def least(*limits: Decimal | None) -> Decimal | None:
    """None is no limit."""
    return min((each for each in limits if each is not None), default=None)


def meet(one: Case, other: Mapping[str, Range]) -> Case | None:
    case = dict(one)
    for subject, values in other.items():
        if (common := values.meet(one.get(subject, Range()))) is None:
            return None
        case[subject] = common
    return case


def _within(one: Case, other: Case) -> bool:
    return other.keys() <= one.keys() and meet(one, other) == one


def any_of(cases: Iterable[Case]) -> list[Case]:
    """Without those that another one covers."""
    kept: list[Case] = []
    for count, case in enumerate(cases):
        if count >= _MAX_CASES:
            raise TooIntricate
        if not any(_within(case, each) for each in kept):
            kept = [*(each for each in kept if not _within(each, case)), case]
    return kept


def all_of(conditions: Iterable[Sequence[Case]]) -> list[Case]:
    cases: list[Case] = [{}]
    for condition in conditions:
        met = [meet(one, other) for one in cases for other in condition]
        cases = any_of(case for case in met if case is not None)
    return cases


def beyond(case: Case, old: Sequence[Case], possible: Case) -> Case | None:
    """A part of the case that none of the old ones holds, if there is one."""
    if any(_within(case, each) for each in old):
        return None
    parts = [case]
    for each in old:
        outside = [
            {subject: real}
            for subject, values in each.items()
            for other in values.outside()
            if (real := other.meet(possible.get(subject, Range())))
        ]
        untouched = [part for part in parts if meet(part, each) is None]
        parts = any_of([*untouched, *all_of([[p for p in parts if p not in untouched], outside])])
    return parts[0] if parts else None
