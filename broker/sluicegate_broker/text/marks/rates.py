"""The period of a rate: "a month" after a figure, or "monthly" somewhere around it."""

import re

from .words import spellings

_NOUN_NAMES = """
    hour hr stunde heure hora
    day night diem tag nacht jour nuit d\u00eda dia noche giorno dag
    week wk woche semaine semana settimana
    month mo mth monat mois mes mese maand
    year yr annum jahr a\u00f1o anno ano jaar
"""
_NOUNS = spellings(_NOUN_NAMES)
# Each of these starts a word that says "every" by itself.
_ADJECTIVES = {
    "hour": "hourly|st\u00fcndlich|stunden(?:satz|lohn)|horaire|\u6642\u7d66",
    "day": "daily|nightly|t\u00e4glich|tages|quotidien|journali|diari[oa]"
    "|[\u6bce\u6bcf][\u65e5\u5929]",
    "week": "weekly|w\u00f6chentlich|hebdomadaire|semanal|\u6bce\u9031|\u6bcf\u5468",
    "month": r"monthly|pcm\b|monatlich|monats|mensu[ae]l|mensile|maandelijks"
    "|[\u6bce\u6bcf]\u6708|\u6708\u984d",
    "year": r"yearly|annual|ap[ry]\b|p\.a\.|j\u00e4hrlich|jahres|annuel|anual|jaarlijks"
    "|[\u6bce\u6bcf]\u5e74|\u5e74\u984d",
}
_NOUN = "|".join(_NOUNS)
_EVERY = r"(?:/ ?|\b(?:per|pro|par|por|each|every) (?:calendar )?)"
# "$9 a month", "$9 for each day", "$9 per user per month".
_AFTER = re.compile(
    r"(?:/[a-z]{1,12}| per [a-z]{1,12},?)??"
    rf"(?:(?: for)? ?{_EVERY}| an? (?:calendar )?)({_NOUN})\b"
    r"| (hour|dai|night|week|month|year|annual)ly\b"
)
_STEMS = {"dai": "day", "annual": "year"}
_NAMED = re.compile(
    # A "30-day" limit is no rate.
    rf"(?P<every>{_EVERY})?(?<![a-z])(?<![02-9][ -])(?P<noun>{_NOUN})(?![a-z])|(?<![a-z])"
    f"(?:{'|'.join(f'(?P<{period}>{words})' for period, words in _ADJECTIVES.items())})"
)


def after(lower: str, end: int) -> str:
    """The period of the figure that ends here. Empty if none follows it."""
    found = _AFTER.match(lower, end)
    word = (found[1] or found[2]) if found else ""
    return _NOUNS.get(word) or _STEMS.get(word, "")


def named_in(lower: str, *, in_passing: bool) -> set[str]:
    """The periods in a text. `in_passing` also counts a bare noun, as in "one night costs"."""
    return {
        _NOUNS[found["noun"]] if found["noun"] else str(found.lastgroup)
        for found in _NAMED.finditer(lower)
        if in_passing or found["every"] or not found["noun"]
    }
