"""Writes the broker's table of currencies from CLDR: python -m specs.generator.cldr

A currency's own sign is in its own country's locale, and Babel reads hundreds of files to give
them all. So that is done here, and the broker's core reads none.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.core import get_cldr_version, get_global
from babel.languages import get_official_languages
from babel.numbers import get_currency_name, get_currency_symbol

TARGET = Path(__file__).parents[2] / "contracts/sluicegate_notation/cldr.py"
# Papers may still name a currency that was withdrawn since then.
_SINCE = 2015
# These give a word for every currency. Other languages give only that of their own.
_WIDELY_READ = ("de", "es", "fr", "it", "nl", "pt")
_COUNTS = (None, 1, 2, 5, 1_000)
_HEAD = '''"""Each currency's code, signs and names, from version {version} of the Unicode CLDR.

Written by `python -m specs.generator.cldr`: do not edit. The data is copyright Unicode, Inc.,
under the Unicode License v3 (https://www.unicode.org/license.txt).
"""

# ruff: noqa: E501, RUF001
CURRENCIES = """\\
'''


def _homes() -> dict[str, list[Locale]]:
    """Each currency, with the official locales of where it is tender."""
    homes: dict[str, list[Locale]] = defaultdict(list)
    for territory, currencies in get_global("territory_currencies").items():
        for code, _, until, tender in currencies:
            if tender and (until is None or until[0] >= _SINCE):
                homes[code] += _locales(territory)
    return homes


def _locales(territory: str) -> Iterator[Locale]:
    for language in get_official_languages(territory, de_facto=True):
        try:
            yield Locale.parse(f"{language}_{territory}")
        except UnknownLocaleError:
            continue


def _visible(text: str) -> str:
    shown = (each for each in text if unicodedata.category(each) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", "".join(shown)).split())


def _full_names(code: str, locale: Locale | str) -> set[str]:
    names = {_visible(get_currency_name(code, count, locale)) for count in _COUNTS}
    # Less the years in "Belarusian Ruble (2000-2016)".
    return {re.sub(r" ?\(.*\)", "", name).lower() for name in names - {code}}


def _stem(word: str) -> str:
    plain = unicodedata.normalize("NFKD", word.replace("\u0142", "l"))
    return "".join(filter(str.isascii, plain))[:3]


def _names(code: str, homes: list[Locale]) -> set[str]:
    """Full names, and the noun alone: "swiss francs", "francs" and its like, such as "franken"."""
    english = _full_names(code, "en")
    nouns = {name.split()[-1] for name in english}
    stems = set(map(_stem, nouns))
    at_home = {name for locale in homes for name in _full_names(code, locale)}
    abroad = {name for language in _WIDELY_READ for name in _full_names(code, language)}
    for name in at_home | abroad:
        # Of "peso mexicano" or "lira libanesa", only one word is the noun.
        alike = [word for word in name.replace("-", " ").split() if _stem(word) in stems]
        nouns.update(sorted(alike, key=len)[:1])
    return english | nouns | {name for name in at_home if name.count(" ") < 2}


def _signs(code: str, homes: list[Locale]) -> set[str]:
    signs = {_visible(get_currency_symbol(code, locale)) for locale in (Locale("en"), *homes)}
    return signs - {code, ""}


def source() -> str:
    rows = (
        f"{code};{'|'.join(sorted(_signs(code, homes)))};{'|'.join(sorted(_names(code, homes)))}\n"
        for code, homes in sorted(_homes().items())
    )
    return _HEAD.format(version=get_cldr_version()) + "".join(rows) + '"""\n'


if __name__ == "__main__":
    TARGET.write_text(source(), "utf-8")
