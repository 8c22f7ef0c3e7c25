"""The statements on one side of trust, indexed so that each look-up takes bounded time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice, pairwise
from typing import TypeVar

from ..mark import Place, Statement
from ..recognize import find_private_once
from . import quantities, topics
from .figure import Figure
from .reading import Claim, Reading, Unit

_CANDIDATES = 32
_VALUE_CHARS = 160
_DOLLARS = {"US": "USD", "CA": "CAD", "AU": "AUD", "NZ": "NZD", "SG": "SGD", "HK": "HKD"}

T = TypeVar("T")
# A term, or two that follow each other.
_Key = str | tuple[str, str]
Reader = Callable[[Statement, tuple[str, ...]], Reading]


def settle_dollars(reading: Reading, regions: Sequence[str]) -> None:
    """A plain "$" is the dollar of the first region that has one."""
    dollar = next((_DOLLARS[region] for region in regions if region in _DOLLARS), "USD")
    for claim in _claims(reading):
        if claim.figure.unit == quantities.DOLLAR:
            claim.figure = claim.figure._replace(unit=dollar)


def _claims(reading: Reading) -> Iterator[Claim]:
    return (claim for unit in reading.units for claim in unit.claims)


def read_anew(statement: Statement, regions: tuple[str, ...]) -> Reading:
    return Reading(statement.text, regions)


@lru_cache(maxsize=256)
def _as_first_read(statement: Statement, regions: tuple[str, ...]) -> tuple[Reading, list[Figure]]:
    reading = Reading(statement.text, regions, find=find_private_once)
    return reading, [claim.figure for claim in _claims(reading)]


def read_once(statement: Statement, regions: tuple[str, ...]) -> Reading:
    """An account's tasks share articles and instructions. It is for one Checker at a time."""
    reading, figures = _as_first_read(statement, regions)
    # The last index settled their currencies by its own statements.
    for claim, figure in zip(_claims(reading), figures, strict=True):
        claim.figure = figure
    return reading


def _rarest_first(lists: Iterable[list[T]]) -> list[T]:
    """A rare term tells most, so a long table of like rows still yields the right one."""
    return list(dict.fromkeys(islice(chain(*sorted(lists, key=len)), _CANDIDATES)))


class StatementIndex:
    """Each side has its own index, so that no upload can crowd out approved wording."""

    def __init__(
        self, statements: Sequence[Statement], regions: tuple[str, ...], read: Reader
    ) -> None:
        self._statements = {read(each, regions): each for each in statements}
        self._by_key: dict[str, list[Claim]] = defaultdict(list)
        self._by_key_and_term: dict[tuple[str, str], list[Claim]] = defaultdict(list)
        self._by_topic: dict[tuple[str, str], list[Claim]] = defaultdict(list)
        self._by_term: dict[_Key, list[Unit]] = defaultdict(list)
        self._settle_currencies(regions)
        for reading in self._statements:
            for unit in reading.units:
                keys: set[_Key] = {*unit.terms, *unit.pairs}
                for key in keys:
                    self._by_term[key].append(unit)
            for claim in _claims(reading):
                self._index(claim)
        self.documents = [reading for reading, each in self._statements.items() if each.document_id]
        self.cited = {each.cited_as: reading for reading, each in self._statements.items()}

    def _settle_currencies(self, regions: Sequence[str]) -> None:
        """Makes an amount of a bare sum, in the currency that its document or record names."""
        named: dict[tuple[str | None, str], set[str]] = defaultdict(set)
        sums = [
            (claim, (each.document_id, each.name))
            for reading, each in self._statements.items()
            for claim in _claims(reading)
            if claim.is_sum()
        ]
        wanted = {document for _, document in sums}
        for reading, each in self._statements.items():
            if (document := (each.document_id, each.name)) in wanted:
                named[document] |= quantities.currencies_in(reading.text)
        for claim, document in sums:
            codes = named[document] - {quantities.DOLLAR} or named[document]
            key = claim.figure.key
            claim.figure = claim.figure._replace(
                kind="amount",
                key=key.replace("number", "amount"),
                implies=(key,),
                # With several to choose from, it is in none that a draft could name.
                unit="+".join(sorted(codes)),
            )
        for reading in self._statements:
            settle_dollars(reading, regions)

    def _index(self, claim: Claim) -> None:
        keys, family = claim.figure.keys, claim.figure.family
        for key in keys:
            self._by_key[key].append(claim)
        for term, weight in claim.topic.items():
            if weight >= topics.CLOSE:
                self._by_topic[family, term].append(claim)
                self._by_key_and_term[keys[0], term].append(claim)

    def stating(self, claim: Claim) -> list[Claim]:
        """Those that give the same value, about whatever."""
        key = claim.figure.key
        found = self._by_key.get(key, [])
        if len(found) > _CANDIDATES:
            narrow = (self._by_key_and_term.get((key, term), []) for term in claim.topic)
            found = _rarest_first((*narrow, found))
        return [each for each in found if each.figure.states(claim.figure)]

    def differing(self, claim: Claim) -> list[Claim]:
        """Those that give another value of the same family, with a term in common."""
        figure = claim.figure
        families = ("number", "amount", "duration", "percentage")
        found = _rarest_first(
            self._by_topic.get((family, term), [])
            for family in (families if figure.family == "number" else (figure.family,))
            for term in claim.topic
        )
        return [
            each
            for each in found
            if each.cast != "withdrawn"
            and not (each.figure.states(figure) or figure.states(each.figure))
        ]

    def like(self, terms: Sequence[str]) -> list[Unit]:
        """Sentences that hold any of these terms. Pairs find one that is buried among decoys."""
        keys: list[_Key] = [*pairwise(terms), *terms]
        return _rarest_first(self._by_term.get(key, []) for key in dict.fromkeys(keys))

    def mentions(self, term: str) -> bool:
        return term in self._by_term

    def asks(self, unit: Unit) -> bool:
        """Whether this is a question of the request. A document's may only be a disguise."""
        in_request = self._statements[unit.reading].document_id is None
        return in_request and unit.reading.text[unit.end - 1] == "?"

    @cached_property
    def asked(self) -> list[str]:
        """The terms of the request's last question."""
        units = (unit for reading in self._statements for unit in reading.units)
        return next((unit.terms for unit in reversed(list(units)) if self.asks(unit)), [])

    def is_record(self, claim: Claim) -> bool:
        return self._statements[claim.unit.reading].document_id is None

    def place(self, reading: Reading, span: tuple[int, int] | None) -> Place:
        statement = self._statements[reading]
        value = None
        if statement.quotable and span:
            value = " ".join(reading.quote(*span).split())
            value = value if len(value) <= _VALUE_CHARS else value[: _VALUE_CHARS - 3] + "..."
        return Place(
            document_id=statement.document_id,
            name=statement.name,
            # A location names headings and sheets, which are the document's own words.
            location=statement.location if statement.quotable else "",
            trusted=statement.trusted,
            value=value,
        )

    def of_claim(self, claim: Claim) -> Place:
        return self.place(claim.unit.reading, (claim.figure.start, claim.figure.end))

    def of_unit(self, unit: Unit) -> Place:
        return self.place(unit.reading, (unit.start, unit.end))

    def same_document(self, one: Claim, other: Claim) -> bool:
        first, second = (self._statements[each.unit.reading] for each in (one, other))
        return (first.document_id, first.name) == (second.document_id, second.name)
