"""Puts a verdict into one sentence for the person who reads the draft."""

from collections.abc import Sequence

from ..mark import Place, Status


def _name(place: Place) -> str:
    return place.name if place.trusted else f"{place.name} (unverified)"


def _says(place: Place, unquoted: str) -> str:
    return f"{_name(place)} says {unquoted if place.value is None else place.value}"


def _sentence(parts: Sequence[str]) -> str:
    note = "; ".join(dict.fromkeys(parts))
    # A file's name keeps its case, and "the record" does not.
    note = "T" + note[1:] if note.startswith("the ") else note
    return note if note.endswith(".") else note + "."


def of_figure(
    status: Status, sources: Sequence[Place], conflicts: Sequence[Place], elsewhere: Place | None
) -> str:
    parts = [_says(place, "the same") for place in sources[:1]]
    if status == "unsupported" and elsewhere is None:
        parts.append("No source states this")
    if elsewhere and not (sources and conflicts):
        parts.append(f"{elsewhere.name} has this value, but not clearly for the same thing")
    parts += (_says(place, "otherwise") for place in conflicts)
    if status == "unverified" and len(parts) == 1:
        parts.append("no record or approved source does")
    return _sentence(parts)


def of_sentence(sources: Sequence[Place], conflicts: Sequence[Place], read: Sequence[Place]) -> str:
    names = " and ".join(dict.fromkeys(map(_name, sources or read)))
    origin = "No source states this"
    if sources:
        origin = f"This rests on {names}"
    elif read:
        origin = f"No record or approved source says this, and the model read {names}"
    against = (f"{place.name} says otherwise" for place in conflicts[:1])
    return _sentence((origin, *against))


def of_overflow(count: int) -> str:
    return f"{count:,} more figures or sentences in this part are not backed, and are not listed."
