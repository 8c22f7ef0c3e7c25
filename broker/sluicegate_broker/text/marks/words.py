"""Turns text into the terms on which figures and sentences are compared."""

import re
import unicodedata
from functools import lru_cache

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
_NOT = "!"
_NEGATED_TERMS = 2

_WORD = re.compile(rf"([{UNSPACED}]+)|[^\W\d_{UNSPACED}]{{1,40}}(?:'[a-z]{{1,2}}\b)?|[,;:()]")
_ENDING = re.compile(r"(?<=...)(?:ations?|ments?|ings?|ie[sd]|ed|(?<![su])s|(?<!p)ly|(?<=[vw])al)$")
_NEGATIONS = """
    not no never none neither nor cannot without non unable nicht kein keine keinen ohne pas sans
    jamais nunca
"""
_COMMON = """
    a about again all already also am an and another any anything are as at be because been being
    both but by can could did do does each either else even for from get gets got had has have
    having he her here him his how however i if in into is it its just let many may me might more
    much must my now of on once one onto or other our ours out per she shall should since so some
    still such than that the their them then there therefore these they this those through to too
    up upon us very via was we were what when where whether which while who whom whose why will
    with would yet you your yours
    please thank thanks sorry apologise apologize apologies hello hi dear regards sincerely kindly
    unfortunately glad happy hear hope good news note according currently simply usually typically
    usd eur gbp chf cad aud
    der die das den dem des ein eine einen einem einer und oder ist sind wird werden wir sie ihr
    ihre ihren ihrer ich mein meine mit von zu zum zur im bei auf fur es bitte betragt
    le la les un une du de et ou est sont vous votre vos nous notre je mon ma au aux en dans pour
    par sur que qui ne el los las una y del al con para por su sus se son il di che het een van
"""
# Words that go with any figure, and so say little about which one is meant.
_VAGUE = """
    amount fee cost charge price rate total sum value pay limit maximum minimum least most only
    over under above below within after before until between during around approximately time
    date day week month year hour annual daily period number percent standard apply need require
    take make give go come use include offer provide allow entitle eligible available set state
    say due new current next first last flat customer client employee staff member policy
    plan claim order item account request company business call contact reach phone email address
    send receive expect able want like know help question information detail case way accept
    put spend keep find carry add owe back
    innerhalb kosten kostet gebuhr betrag frais montant prix delai importe precio plazo
"""
# Each line is one term. These are the words that drafts most often put for one another.
_ALIKE = """
    deductible excess
    ship shipment delivery deliver postage arrive arrival
    refund reimburse reimbursement repay
    pay paid payable payout
    assess settle settlement
    leave vacation holiday pto
    salary wage
    cost price
    cancel terminate
    buy bought purchase
    begin began start commence
    end expire expiry
    limit cap
    maximum max
    warranty guarantee
    cover coverage
    send sent
    say said
    take took taken
    make made
    give gave given
    break broke broken
    steal stole stolen theft
    phone telephone tel
    employee worker
    contribute contribution
    submit file submission
    repair fix
    meal food
    hotel lodging accommodation
    probation probationary
    accident incident
    meet held
    need necessary require
    use used
"""


def spellings(table: str) -> dict[str, str]:
    """Each word of the table, with the first word of its line."""
    return {word: line.split()[0] for line in table.splitlines() for word in line.split()}


def _stem(word: str) -> str:
    """Crude, but Snowball is too slow to run on every word of every task."""
    word = _ENDING.sub("", word)
    word = word[:3] + word[3:].rstrip("ey")
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


_NEGATING = frozenset(_NEGATIONS.split())
_STOP = frozenset(_COMMON.split())
_SAME = {_stem(word): _stem(first) for word, first in spellings(_ALIKE).items()}


@lru_cache(maxsize=20_000)
def term(word: str) -> str:
    """The term for a word in lower case: _NOT for a negation, and "" if it carries nothing."""
    if word in _NEGATING or word.endswith("n't"):
        return _NOT
    word = word.partition("'")[0]
    if not word.isascii():
        word = "".join(
            c for c in unicodedata.normalize("NFD", word) if unicodedata.combining(c) < 1
        )
    if word in _STOP or len(word) < 2:
        return ""
    stem = _stem(word)
    return _SAME.get(stem, stem)


def terms_of(words: str) -> frozenset[str]:
    return frozenset(map(term, words.split())) - {""}


VAGUE = terms_of(_VAGUE)


def terms(lower: str, start: int, end: int) -> list[tuple[int, str, bool]]:
    """Each term of `lower[start:end]`, with its place and whether a negation precedes it."""
    found: list[tuple[int, str, bool]] = []
    denying = 0
    for word in _WORD.finditer(lower, start, end):
        if run := word[1]:
            pairs = range(max(1, len(run) - 1))
            found += ((word.start() + at, run[at : at + 2], False) for at in pairs)
        elif (each := term(word[0])) == _NOT:
            denying = _NEGATED_TERMS
        elif each:
            found.append((word.start(), each, denying > 0))
            denying -= each not in VAGUE
        elif word[0] in (",", ";", ":", "(", ")", "but"):
            denying = 0
    return found
