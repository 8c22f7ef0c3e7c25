"""Runs the recognisers in turn. Each sees only the text that the earlier ones left."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from operator import attrgetter

from ..folding import fold
from . import addresses, banks, cards, columns, key_blocks, passwords, phones, tokens
from .private import Private
from .repeats import spellings, with_repeats

_FIVE_DIGITS = re.compile(r"[0-9](?:[^0-9]{0,4}+[0-9]){4}")
_START = attrgetter("start")


def _blanked(text: str, values: Iterable[Private]) -> str:
    """No recogniser takes a NUL into a value, so values never overlap."""
    parts, at = [], 0
    for value in values:
        parts += [text[at : value.start], "\0" * (value.end - value.start)]
        at = value.end
    return "".join([*parts, text[at:]])


def find_private(text: str, regions: Sequence[str]) -> list[Private]:
    """The private values of `text`, in order and never overlapping.

    A phone number without a country code is read in the first of `regions` where it is valid.
    """
    if not phones.KNOWN_REGIONS.issuperset(regions):
        raise ValueError("A phone region must be an ISO country code in capitals, such as US.")
    plain, place = fold(text)
    # The surer go first: a URL's password is no mail address, and an IBAN holds no card number.
    recognisers: list[Callable[[str], Iterable[Private]]] = [
        key_blocks.find,
        key_blocks.find_remains,
        passwords.find_in_urls,
        passwords.find_in_headers,
        columns.find_in_elements,
        passwords.find_labelled,
        addresses.find,
        tokens.find,
    ]
    if _FIVE_DIGITS.search(plain):
        recognisers += [
            banks.find_ibans,
            cards.find,
            banks.find_labelled,
            cards.find_labelled,
            partial(phones.find, regions=regions),
            columns.find_cards,
            partial(columns.find_phones, regions=regions),
        ]
    recognisers += [columns.find_in_tables, columns.find_beside_labels]
    found: list[Private] = []
    for recognise in recognisers:
        if values := list(recognise(plain)):
            found += values
            plain = _blanked(plain, values)
    found = [
        Private(value.kind, place(value.start), place(value.end - 1) + 1, value.key)
        for value in sorted(found, key=_START)
    ]
    return with_repeats(text, found, spellings(text, found))


@lru_cache(maxsize=512)
def find_private_once(text: str, regions: tuple[str, ...]) -> list[Private]:
    """For a child, which first masks a passage and then marks a draft by it."""
    return find_private(text, regions)
