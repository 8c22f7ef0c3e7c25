"""What a figure is about: the terms around it, weighed by how closely they belong to it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from .figure import Figure
from .words import VAGUE

# From 1 for the word beside the figure, down to 0.
Topic = dict[str, float]

_BREAK = re.compile(
    r"[;|()\u2014]|,(?!\d)| - |\b(?:and|but|or|while|whereas|plus|und|aber|et|mais|pero)\b"
)
_SINGULAR = re.compile(r"\w{1,40}(?<![^s]s)[ -]")
_REACH = 12
_FADE = 0.85
# The least weight of a term in the figure's own clause, and that of the clause's first term.
_OWN_CLAUSE = 0.65
LEADING = 0.9
# A heading, or the sentence before.
AROUND = 0.6
CLOSE = 0.5
_OTHER_CLAUSE = 0.5
_OTHER_FIGURE = 0.25
_VAGUE_WEIGHT = 0.25


class Clauses:
    """One sentence, cut where its subject may change."""

    def __init__(
        self,
        lower: str,
        span: tuple[int, int],
        terms: Sequence[tuple[int, str, bool]],
        figures: Sequence[Figure],
        taken: bytearray,
    ) -> None:
        self._lower = lower
        self._terms = [term for _, term, _ in terms]
        self._places = [at for at, _, _ in terms]
        self._breaks = [at.start() for at in _BREAK.finditer(lower, *span) if not taken[at.start()]]
        self._clauses = [bisect_right(self._breaks, at) for at in self._places]
        named = [at for at, term in enumerate(self._terms) if term not in VAGUE]
        self._leading = {self._clauses[at]: at for at in reversed(named)}
        self._opening = self._clauses[named[0]] if named else -1
        self._families = {(self._clause(each), each.family) for each in figures}
        self._ranks = {(self._rank(each), each.family) for each in figures}

    def _clause(self, figure: Figure) -> int:
        return bisect_right(self._breaks, figure.start)

    def _rank(self, figure: Figure) -> int:
        return bisect_left(self._places, figure.start)

    def _host(self, figure: Figure) -> int:
        """The clause that says what the figure is about."""
        own = self._clause(figure)
        if own in self._leading or not 0 <= self._opening < own:
            return own
        # "Shipping takes a week and costs $5" names its subject once.
        return own if (self._opening, figure.family) in self._families else self._opening

    def head(self, figure: Figure) -> tuple[str, ...]:
        """The term that opens the figure's clause, or the two of a name like "pet deductible"."""
        at, rank = self._leading.get(self._host(figure)), self._rank(figure)
        if at is None or at >= rank:
            return ()
        joined = at + 1 < rank and _SINGULAR.fullmatch(self._lower, *self._places[at : at + 2])
        return tuple(term for term in self._terms[at : at + 1 + bool(joined)] if term not in VAGUE)

    def topic(self, figure: Figure) -> Topic:
        rank, own, family = self._rank(figure), self._clause(figure), figure.family
        before = range(rank - 1, max(-1, rank - 1 - _REACH), -1)
        after = range(rank, min(len(self._terms), rank + _REACH))
        if not any(self._clauses[side[0]] == own for side in (before, after) if side):
            # Alone in its clause, as in "the deductible ($500)", it belongs to the one before.
            own = self._clauses[(before or after or [0])[0]] if self._terms else own
        host = self._host(figure)
        topic: Topic = {}
        for side, behind in ((before, 1), (after, 0)):
            weight, passed = 1.0, False
            for at in side:
                passed = passed or (at != side[0] and (at + behind, family) in self._ranks)
                term, clause = self._terms[at], self._clauses[at]
                if passed or (clause != own and (clause, family) in self._families):
                    share = _OTHER_FIGURE * weight
                elif clause not in (own, host):
                    share = _OTHER_CLAUSE * max(weight, _OWN_CLAUSE)
                else:
                    leads = behind and self._leading.get(clause) == at
                    share = max(weight, LEADING if leads else _OWN_CLAUSE)
                topic[term] = max(share, topic.get(term, 0))
                weight *= 1 if term in VAGUE else _FADE
        return topic


def widen(topic: Topic, terms: Iterable[str], weight: float) -> None:
    for term in terms:
        topic[term] = max(weight, topic.get(term, 0))


def subject(topic: Topic) -> list[str]:
    """The terms that tell this figure from others."""
    return [term for term, weight in topic.items() if weight >= CLOSE and term not in VAGUE]


def likeness(one: Topic, other: Topic) -> float:
    total = 0.0
    for term in one.keys() & other.keys():
        total += one[term] * other[term] * (_VAGUE_WEIGHT if term in VAGUE else 1)
    return total


def in_common(one: Topic, other: Topic) -> list[str]:
    return [term for term in one if term in other and term not in VAGUE]


def related(draft: Topic, given: Topic) -> bool:
    """Whether the two speak of one thing."""
    named = subject(draft)
    if not named:
        return likeness(draft, given) >= _VAGUE_WEIGHT * CLOSE
    common = in_common(draft, given)
    if not common:
        return False
    own = sum(draft[term] ** 2 for term in named if term not in given)
    theirs = [given[term] for term in subject(given) if term not in draft]
    # Under "Deductibles", a "$50 shipping fee" is about shipping.
    if max(theirs, default=0) >= LEADING:
        near = [given[term] for term in common if given[term] >= _OWN_CLAUSE]
        if not near or (len(common) == 1 and near[0] < LEADING):
            return False
    # They share more than one of them has to itself.
    shared = sum(
        max(draft[term], given[term]) for term in common if draft[term] * given[term] >= 0.2
    )
    return shared >= CLOSE and shared > min(own, sum(weight**2 for weight in theirs))
