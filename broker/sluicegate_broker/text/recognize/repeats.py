"""A value that its label gave away once is private wherever else it stands."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

from .private import Private

# Shorter ones, such as a PIN, would match years and prices.
_SHORTEST = 6
_WORD = re.compile(r"""[^\s"'`<>()\[\]{},;|]{6,}""")


def spellings(text: str, values: Iterable[Private]) -> dict[str, Private]:
    found = ((text[value.start : value.end], value) for value in values if value.kind != "EMAIL")
    return {written: value for written, value in found if len(written) >= _SHORTEST}


def with_repeats(
    text: str, values: Sequence[Private], known: Mapping[str, Private]
) -> list[Private]:
    """`values`, and each word between them that is one of the `known` spellings."""
    found = list(values)
    if known:
        gaps = zip(
            [0, *(v.end for v in values)], [*(v.start for v in values), len(text)], strict=True
        )
        for word in (word for gap in gaps for word in _WORD.finditer(text, *gap)):
            whole = word[0]
            for written in (whole, whole.rstrip(".:?"), whole.strip(".:?!*_#")):
                if first := known.get(written):
                    start = word.start() + whole.index(written)
                    found.append(Private(first.kind, start, start + len(written), first.key))
                    break
    return sorted(found, key=attrgetter("start"))


def finder_across(
    texts: Iterable[str], find: Callable[[str], list[Private]], plain: str = ""
) -> Callable[[str], list[Private]]:
    """Like `find`, but it also finds again whatever is private in any of `texts`.

    A word that stands in `plain`, which is shown unmasked anyway, is not found again.
    Each of `texts` is searched once here, so give it a `find` that remembers.
    """
    known = {w: value for text in texts for w, value in spellings(text, find(text)).items()}
    plain = plain.casefold()
    known = {written: value for written, value in known.items() if written.casefold() not in plain}
    return lambda text: with_repeats(text, find(text), known)
