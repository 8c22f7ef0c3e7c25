"""The templates, and how values read in them. Everything is escaped: no template says `safe`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sluicegate_notation.iban import is_iban

from ...app.warnings import unusual
from .faults import for_people

# These show nothing, or reorder the text around them.
_UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_IBAN = re.compile(r"\b([A-Z]{2}[0-9]{2}[A-Z0-9]{11,30})\b")
_TONES = {
    **dict.fromkeys(("ready", "completed", "done", "allow", "approved"), "good"),
    **dict.fromkeys(("in_review", "review", "unverified", "frozen"), "warn"),
    **dict.fromkeys(("denied", "deny", "failed", "blocked", "unknown", "recalled"), "bad"),
    **dict.fromkeys(("parsing", "running", "authorized", "executing"), "info"),
}
_AUDIT_PAGES = {
    "act": "audit/actions",
    "task": "audit/tasks",
    "doc": "audit/documents",
    "alrt": "audit/alerts",
    "hold": "data/holds",
    "era": "data/erasures",
}


def _visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub(lambda found: f"[U+{ord(found[0]):04X}]", value)
    return "" if value is None else value


def spelt_out(name: str) -> str:
    """`supplier_iban` reads "supplier IBAN"."""
    return re.sub(r"\b(?:iban|vat)\b", lambda found: found[0].upper(), name.replace("_", " "))


def words(code: str) -> str:
    """`in_review` reads "In review"."""
    text = spelt_out(code.replace(".", " "))
    return text[:1].upper() + text[1:]


def when(moment: datetime | float) -> Markup:
    """In UTC, which the page's script turns into the reader's own time."""
    at = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    text = f"{at.day} {at:%b %Y, %H:%M} UTC"
    return Markup('<time datetime="{}">{}</time>').format(at.isoformat(timespec="seconds"), text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "day"), (3_600, "hour"), (60, "minute")):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(max(0, round(seconds)), "second")


def short(id_: str) -> str:
    """An id's start is its time, which its neighbours share."""
    return f"{id_.partition('_')[0]}_…{id_[-6:]}"


def without_ids(text: str, ids: Sequence[str]) -> str:
    """For a sentence that a page follows with links to them."""
    return reduce(lambda rest, id_: rest.replace(f" ({id_})", ""), ids, text)


def with_ibans(text: str) -> Markup:
    """Each IBAN in groups of four. The gaps are only drawn, so the text itself is as it was."""
    pieces = []
    for at, piece in enumerate(_IBAN.split(str(_visible(text)))):
        if at % 2 and is_iban(piece):
            groups = map(Markup("<span>{}</span>").format, re.findall(".{1,4}", piece))
            piece = Markup('<data class="iban" value="{}">{}</data>').format(
                piece, Markup().join(groups)
            )
        pieces.append(piece)
    return Markup().join(pieces)


def figure(amount: str) -> str:
    """`4200.00` reads "4,200.00"."""
    return f"{Decimal(amount):,f}"


def audit_page(id_: str) -> str:
    """Where an auditor reads about it. The path is under /console."""
    return f"/{_AUDIT_PAGES[id_.partition('_')[0]]}/{id_}"


def link(path: str, **query: object) -> str:
    """`path` is under /console. Blank values are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"/console{path}{'?' if given else ''}{given}"


def record_link(key: str) -> str:
    # A browser would take an id of dots for a step up. The page ignores the space.
    return link(f"/records/{quote(key)}{'%20' if key.endswith(('/.', '/..')) else ''}")


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(
    words=words,
    when=when,
    counted=counted,
    duration=duration,
    short=short,
    with_ibans=with_ibans,
    figure=figure,
    without_ids=without_ids,
    for_people=for_people,
    sentences=re.compile(r"(?<=\.) (?=[A-Z`])").split,
    tone=lambda state: _TONES.get(state, ""),
)
TEMPLATES.globals.update(unusual=unusual, audit_page=audit_page, link=link, record_link=record_link)
