"""The quotes behind an evidence argument. They give it a source, and never trust."""

from .exposure import Exposure
from .mentions import mentions
from .provenance import Provenance
from .workflow import Evidence


def quoted_in(seen: Exposure, spec: Evidence, value: str, currency: str | None) -> Provenance:
    """One mention that leaves no doubt is enough."""
    found = [(f, m) for f in seen.facts for m in mentions(spec.type, value, f.text, currency)]
    documents = tuple(dict.fromkeys(fact.document_id for fact, _ in found))
    quotes = (f.text for f, _ in found if not seen.document(f.document_id).labels.never_reproduce)
    provenance = Provenance(
        source="evidence",
        type=spec.type,
        trusted=False,
        documents=documents,
        quote=next(quotes, None),
    )
    # A bare "9000" does not settle "9000 yen". Only the action's own currency does.
    foreign = [m for _, m in found if m.other_currency]
    telling = [m for _, m in found if m.own_currency or not foreign]
    if not found or any(not m.ambiguous for m in telling):
        return provenance
    first = (telling or foreign)[0]
    doubt = "other_currency" if first.other_currency else "ambiguous_amount"
    written = f"{first.other_currency or ''} {first.written}".strip()
    return provenance.model_copy(update={"doubt": doubt, "written": written})


def of_list(found: dict[str, Provenance]) -> Provenance:
    """One quote would seem to vouch for the whole list, so each value brings its own."""
    documents = dict.fromkeys(id_ for each in found.values() for id_ in each.documents)
    quotes = dict.fromkeys(each.quote for each in found.values() if each.quote)
    merged = {"documents": tuple(documents), "quote": "\n".join(quotes) or None}
    return next(iter(found.values())).model_copy(update=merged)
