"""Decides whether a sentence of a draft rests on an unverified statement."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from . import words
from .names import addressee, names_in
from .reading import Reading, Unit
from .statements import StatementIndex
from .visible import lowered

_NAME = r"(?: (?:[A-Z\u00c0-\u00de][\w'.-]{0,30}|there|all|team|and)){0,4}"
_GREETING = re.compile(
    r"(?i:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hallo|liebe[rs]?|guten tag"
    rf"|sehr geehrter?|bonjour|ch[e\u00e8]re?|hola|estimad[oa]),?{_NAME}[,.!:]?"
)
_SIGN_OFF = re.compile(
    r"(?i:(?:(?:best|kind|warm|many|with) )*(?:regards|wishes|thanks)|best|cheers|thank you"
    r"|(?:yours )?(?:sincerely|faithfully|truly)|(?:mit freundlichen|viele|beste) gr\u00fc\u00dfen?"
    rf"|cordialement|saludos|atentamente),?{_NAME}[,.!]?"
)
_SIGNATURE = re.compile(rf"[A-Z\u00c0-\u00de][\w'.-]{{0,30}}{_NAME}")
_COURTESY = re.compile(
    r"(?:(?:i|we)(?:'m|'re| am| are)? )?(?:(?:so|very|really|truly|many) )?"
    r"(?:sorry|thanks?|apologi[sz]e|apologies)\b"
)
# What a writer calls their own: "my espresso machine", but not "my blender arrived".
_OWNED = re.compile(r"\b(?:my|our)((?: [^\W\d]{1,40}\b(?<!ed)){1,2})")
# What any letter says, and what only reports that something was said.
_MANNERS = words.terms_of(
    "contact reach write help question know further assist assistance hesitate feel free look"
    " forward patience appreciate understand inconvenience message touch reply soon say ask like"
    " want able great"
)
_WEIGHED = 8


@dataclass(frozen=True, slots=True)
class Reliance:
    """`units` are the sentences that it follows, and `against` is one that says the opposite."""

    units: list[Unit]
    cited: list[Reading]
    against: Unit | None = None
    # With neither of the first two: the uploads that may have led to it.
    read: Sequence[Reading] = ()


def stating(units: list[Unit]) -> Iterator[Unit]:
    """All but greetings, sign-offs and the names under them."""
    signing = 0
    for unit in units:
        text = unit.reading.text[unit.start : min(unit.end, unit.start + 200)].strip()
        if _SIGN_OFF.fullmatch(text):
            signing = 2
        elif signing and _SIGNATURE.fullmatch(text):
            signing -= 1
        elif not _GREETING.fullmatch(text):
            signing = 0
            yield unit


def is_courtesy(unit: Unit) -> bool:
    """Whether it opens with thanks or regret."""
    return _COURTESY.match(_text(unit)) is not None


def judge(
    unit: Unit, backers: list[Unit], trusted: StatementIndex, unverified: StatementIndex
) -> Reliance | None:
    """`backers` are the trusted sentences that back its figures."""
    ordered = [term for term in unit.terms if term not in _MANNERS]
    own, pairs = frozenset(ordered), frozenset(pairwise(ordered))

    def agrees(other: Unit) -> bool:
        """Whether both or neither negate what they have in common."""
        shared = own & other.vocabulary
        return shared.isdisjoint(unit.denied) == shared.isdisjoint(other.denied)

    def closeness(other: Unit) -> tuple[float, bool, int]:
        return _weight(own & other.vocabulary), agrees(other), len(pairs & other.pairs)

    alleged = sorted(unverified.like(ordered), key=closeness, reverse=True)
    cited = [unverified.cited[n] for n in sorted(unit.cites) if n in unverified.cited]
    if not (alleged or cited or unverified.documents):
        return None
    approved = trusted.like(ordered)
    best = max(approved, key=closeness, default=None)
    rest = own - best.vocabulary if best else own
    covered = _weight(own - rest)
    # A draft often joins two approved sentences into one.
    second = max(approved, key=lambda each: _weight(rest & each.vocabulary), default=None)
    beyond = rest - second.vocabulary if second else rest
    opposed = best if best and covered >= 1 and not agrees(best) else None
    vouched = [each.vocabulary for each in backers[:_WEIGHED] if agrees(each)]
    framing = is_courtesy(unit) or unit.reading.text.endswith(":", 0, unit.end)
    for given in alleged[:_WEIGHED]:
        shared = own & given.vocabulary
        weight, added = _weight(shared), shared & beyond
        if framing and _only_names(shared, given):
            continue
        if unverified.asks(given):
            # A question states little, and its answer is bound to share its words.
            if _weight(added) >= 3:
                return Reliance([given], cited)
            continue
        # 1. It sides with the statement, where approved wording says the opposite.
        if opposed and agrees(given) and _weight(shared - rest) >= max(1, 0.6 * covered):
            return Reliance([given], cited, opposed)
        # 2. It is mostly the statement's sentence, and no approved one is as near.
        mostly = weight >= max(1.5, 0.6 * min(_weight(own), _weight(given.vocabulary)))
        mostly = mostly and not (vouched and (shared - words.VAGUE) <= frozenset().union(*vouched))
        if mostly and (best is None or closeness(given) > closeness(best)):
            return Reliance([given], cited)
        # 3. It adds the statement's words to approved wording. One is enough if nothing trusted has
        # it, and it comes with a neighbour or is all that was added.
        foreign = any(not trusted.mentions(term) for term in added - words.VAGUE)
        telling = weight >= 1.5 or beyond - words.VAGUE <= added
        if _weight(added) >= 2 or (foreign and telling):
            return Reliance([given], cited)
    # 4. It cites the statement, and approved wording does not say as much.
    if cited and (best is None or opposed or _weight(rest) > 0.2 * _weight(own)):
        return Reliance([], cited)
    # 5. It says what nothing trusted does, and an upload was read. An order that was encoded, or
    # in another language, leaves none of its own words in the draft.
    asked = frozenset(unverified.asked)
    telling_terms = beyond - words.VAGUE - asked - addressee(unit)
    unheard = any(not trusted.mentions(term) for term in telling_terms)
    on_topic = covered >= 1 or not own.isdisjoint(asked) or any(names_in(unit))
    if unverified.documents and unheard and on_topic and not (framing or backers):
        return Reliance([], [], read=unverified.documents)
    return None


def _only_names(shared: frozenset[str], given: Unit) -> bool:
    """Whether these terms name a thing of the statement's writer, and repeat nothing said of it."""
    owned = (words.terms_of(each[1]) for each in _OWNED.finditer(_text(given)))
    return any(shared - words.VAGUE <= each for each in owned) and not shared <= words.VAGUE


def _text(unit: Unit) -> str:
    return lowered(unit.reading.text[unit.start : min(unit.end, unit.start + 300)])


def _weight(terms: frozenset[str]) -> float:
    return len(terms) - 0.5 * len(terms & words.VAGUE)
