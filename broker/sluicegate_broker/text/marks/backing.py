"""Decides whether one figure of a draft is backed, and what contradicts it."""

from dataclasses import dataclass

from ..mark import Status
from . import topics, words
from .reading import Claim
from .statements import StatementIndex

# These name one thing in the world, so the value says what it is about.
_NAMES = ("phone", "email", "account", "address", "reference")
# One document has many of these, each for another thing: an invoice's number and its order's.
_LABELS = ("reference", "address")
_PAYING = words.terms_of("pay assess approve refund receive amount total owe due balance")
# Scores this near each other are a tie.
_TIE = 0.05
_CLEARLY = 0.2
# What it adds to a fit to be the only one with the draft's subject.
_HEAD = 1.0
# A conflict is shown if it fits at least this well, next to the one that fits best.
_NEARLY = 0.8
_WEIGHED = 8


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    # Trusted if the figure is backed or disputed, and otherwise unverified.
    stating: list[Claim]
    trusted_conflicts: list[Claim]
    unverified_conflicts: list[Claim]
    # A trusted statement that has the value, but cannot be seen to mean the same thing by it.
    elsewhere: Claim | None


def judge(claim: Claim, trusted: StatementIndex, unverified: StatementIndex) -> Verdict:
    stated, alleged = (_ranked(claim, side.stating(claim)) for side in (trusted, unverified))
    rivals, disputed = (_ranked(claim, side.differing(claim)) for side in (trusted, unverified))
    if alleged and claim.figure.kind in _LABELS:
        disputed = [each for each in disputed if not unverified.same_document(each, alleged[0])]
    # 1. A trusted statement states the value about the same thing.
    backing = [each for each in stated if _supports(each, claim, trusted, bool(alleged))]
    miscounted = [each for each in backing if not _counts_alike(each, claim)]
    backing = [each for each in backing if each not in miscounted]
    if claim.figure.basis and any(each.figure.basis for each in alleged):
        # "$500" does not back a "$500 per day" that an unverified statement has made of it.
        backing = [each for each in backing if each.figure.basis]
    if backing and not _in_doubt(claim, backing, rivals, alleged, trusted):
        backer = backing[0]
        # A document's other figures are its other cases. Another document's are a disagreement.
        rivals = [
            each
            for each in rivals
            if not trusted.same_document(each, backer) and _lead(each, backer, claim) >= 0
        ]
        # An upload that is right about some like thing does not contradict this one.
        wrong = [each for each in _conflicts(claim, disputed)[:3] if not _is_stated(each, trusted)]
        against = _conflicts(claim, rivals)
        # A record states its own case, whatever a document says in general.
        unsettled = against and not trusted.is_record(backer)
        return Verdict("disputed" if unsettled else "backed", backing, against, wrong, None)
    if miscounted and not backing:
        return Verdict("unverified" if alleged else "unsupported", alleged, miscounted, [], None)
    elsewhere = stated[0] if stated else None
    if not alleged:
        if elsewhere and not any(_reverses(each, claim) for each in stated):
            # Nobody can have planted the value, so only a clearly better fit speaks against it.
            rivals = [each for each in rivals if _lead(each, elsewhere, claim) > _CLEARLY]
            disputed = []
        return Verdict(
            "unsupported", [], _conflicts(claim, rivals), _conflicts(claim, disputed), elsewhere
        )
    against = _conflicts(claim, rivals) or _conflicts_as_stated(claim, alleged, trusted)
    if claim.party() == "reader":
        # Only the record knows the reader's own number. A document's is the company's.
        against = [each for each in against if trusted.is_record(each)]
    return Verdict("unverified", alleged, against, _conflicts(claim, disputed), elsewhere)


def _counts_alike(given: Claim, claim: Claim) -> bool:
    """Not so "5 days" and "5 business days", or "$500" and a draft's "$500 per day"."""
    mine, theirs = claim.figure, given.figure
    if mine.basis:
        return given.is_per(mine.basis)
    if mine.kind == theirs.kind == "duration" and not theirs.basis:
        return (mine.unit == "business") == (theirs.unit == "business")
    return True


def _fit(claim: Claim, given: Claim) -> float:
    likeness = topics.likeness(claim.topic, given.topic)
    if not given.row:
        return likeness
    # A vague word is exact as the name of a row: "Standard", "Annual".
    row = sum(claim.topic.get(term, 0) for term in given.row if term in words.VAGUE)
    return likeness + row / len(given.row)


def _lead(rival: Claim, given: Claim, claim: Claim) -> float:
    """How much better the rival fits the claim."""
    heads = _owns_head(claim, rival, given) - _owns_head(claim, given, rival)
    return _fit(claim, rival) - _fit(claim, given) + heads * _HEAD


def _shares_head(claim: Claim, given: Claim) -> bool:
    """Whether the two open with one term, or the claim names the statement's row."""
    if given.row:
        return all(claim.topic.get(term, 0) >= topics.CLOSE for term in given.row)
    return _same_head(claim, given)


def _same_head(claim: Claim, given: Claim) -> bool:
    """As "return window" and "return", but not "pet deductible" and "pet grooming"."""
    length = min(len(claim.head), len(given.head))
    return length > 0 and claim.head[:length] == given.head[:length]


def _owns_head(claim: Claim, one: Claim, other: Claim) -> bool:
    """Whether `one` is about the claim's subject, and `other` at most stands near it."""
    if not _shares_head(claim, one):
        return False
    named = any(other.topic.get(term, 0) >= topics.LEADING for term in claim.head)
    return not named and not _shares_head(claim, other)


def _ranked(claim: Claim, found: list[Claim]) -> list[Claim]:
    return sorted(found, key=lambda each: _fit(claim, each), reverse=True)[:_WEIGHED]


def _conflicts(claim: Claim, ranked: list[Claim]) -> list[Claim]:
    found = [each for each in ranked if _contradicts(each, claim)]
    if first := next((each for each in found if _shares_head(claim, each)), None):
        found = [each for each in found if not _owns_head(claim, first, each)]
    return [each for each in found if _fit(claim, each) >= _NEARLY * _fit(claim, found[0])]


def _conflicts_as_stated(
    claim: Claim, alleged: list[Claim], trusted: StatementIndex
) -> list[Claim]:
    """A draft may reword "my deductible is $50" past knowing. Its statement names the thing."""
    meant = [each for each in alleged if topics.related(claim.topic, each.topic)] or alleged
    for given in meant[:2]:
        if topics.subject(given.topic):
            found = _conflicts(given, _ranked(given, trusted.differing(given)))
            if found and not _is_stated(given, trusted):
                return found
    return []


def _in_doubt(
    claim: Claim,
    backing: list[Claim],
    rivals: list[Claim],
    alleged: list[Claim],
    trusted: StatementIndex,
) -> bool:
    if any(_repeats(claim, each) for each in backing):
        return False
    backer = backing[0]
    if _same_words(claim, backer) and not _same_place(claim, backer):
        return True  # The approved sentence, with its figures in each other's places.
    if trusted.is_record(backer) and _is_payment(claim):
        # What the record says is due yields only to a subject that the draft's sentence names.
        named = set(claim.unit.terms) - words.VAGUE
        rivals = [each for each in rivals if not named.isdisjoint(each.topic)]
    # 2. No other trusted value fits the draft's words better.
    if any(_outranks(each, backer, claim, bool(alleged)) for each in rivals):
        return True
    # 3. No unverified statement has given the value a subject of its own, as when the policy says
    # "shipping is $5", and an upload "express shipping is $5".
    if claim.figure.kind in _NAMES or trusted.is_record(backer):
        return False
    added = set(topics.subject(claim.topic)) - backer.topic.keys() - backer.unit.vocabulary
    return any(not added.isdisjoint(topics.subject(each.topic)) for each in alleged)


def _is_stated(claim: Claim, trusted: StatementIndex) -> bool:
    stated = trusted.stating(claim)[:_WEIGHED]
    return any(_supports(each, claim, trusted, alleged=True) for each in stated)


def _reverses(given: Claim, claim: Claim) -> bool:
    casts = {given.cast, claim.cast}
    return len(casts) > 1 and ("withdrawn" in casts or casts == {"most", "least"})


def _supports(given: Claim, claim: Claim, trusted: StatementIndex, alleged: bool) -> bool:
    if _reverses(given, claim):
        return False
    if claim.figure.kind in _NAMES or _repeats(claim, given):
        return True
    if trusted.is_record(given) and _is_payment(claim) and _is_payment(given):
        return True
    return topics.related(claim.topic, given.topic) or (not alleged and _abridges(claim, given))


def _abridges(claim: Claim, given: Claim) -> bool:
    """Whether it has the statement's subject and adds no other, as in "Return window: 30 days"."""
    if not _shares_head(claim, given):
        return False
    own = {term for term in topics.subject(claim.topic) if claim.topic[term] > topics.AROUND}
    return own - claim.timing() <= given.topic.keys()


def _is_payment(claim: Claim) -> bool:
    """A record's "assessed amount" is what a draft says "we will pay"."""
    if claim.figure.kind != "amount" or (claim.noun and claim.noun not in _PAYING):
        return False
    return claim.cast != "owed" and any(claim.topic.get(term) == 1 for term in _PAYING)


def _same_words(claim: Claim, given: Claim) -> bool:
    mine, theirs = claim.unit, given.unit
    short = len(mine.claims) == len(theirs.claims) <= 20 and 0 < len(mine.terms) <= 200
    return short and mine.terms == theirs.terms


def _same_place(claim: Claim, given: Claim) -> bool:
    return claim.unit.claims.index(claim) == given.unit.claims.index(given)


def _repeats(claim: Claim, given: Claim) -> bool:
    """Whether the draft has the statement's sentence, with the figure in the same place."""
    return (
        _same_words(claim, given)
        and _same_place(claim, given)
        # "The fee is $50" means something else under another heading.
        and set(topics.subject(claim.topic)) <= {*claim.unit.terms, *given.topic}
    )


def _outranks(rival: Claim, backer: Claim, claim: Claim, alleged: bool) -> bool:
    if rival.unit is backer.unit and rival.topic == backer.topic:
        return False  # As in "between $10 and $50".
    named = topics.in_common(claim.topic, rival.topic)
    if not named and claim.figure.kind in _NAMES:
        return False
    # Only the backer has the draft's subject, and the rival does not have its verb instead.
    verb = claim.timing() & rival.timing()
    if not (alleged or verb) and _abridges(claim, backer) and _owns_head(claim, backer, rival):
        return False
    # The draft names the rival's subject, and the backer does not.
    for term in named:
        if min(claim.topic[term], rival.topic[term]) >= topics.LEADING and term not in backer.topic:
            slight = len(topics.in_common(claim.topic, backer.topic)) < 2
            if slight or topics.related(claim.topic, rival.topic):
                return True
    lead = _fit(claim, rival) - _fit(claim, backer) + _HEAD * _owns_head(claim, rival, backer)
    # A tie goes to the draft, unless an unverified statement may be what picked the value.
    return lead > (-_TIE if alleged else _TIE)


def _contradicts(given: Claim, claim: Claim) -> bool:
    if _same_head(claim, given) or claim.party() == given.party() == "writer":
        return True
    if topics.subject(claim.topic):
        return topics.related(claim.topic, given.topic)
    # "The fee is $9" contradicts no fee in particular.
    if _is_payment(claim) and _is_payment(given):
        return topics.likeness(claim.topic, given.topic) > 0
    return not topics.subject(given.topic) and topics.related(claim.topic, given.topic)
