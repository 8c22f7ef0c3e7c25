"""Builds every request that a model reads. No text enters one without being masked here."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Literal

from pydantic import TypeAdapter

from sluicegate_contracts import (
    Choice,
    DraftRequest,
    EmbedRequest,
    ExtractRequest,
    FactSpan,
    MadeLookup,
    OfferedArgument,
    OfferedTool,
    ShownFact,
    ShownField,
    ShownPassage,
)
from sluicegate_contracts import _messages as ceiling
from sluicegate_notation.struck import without_struck

from ..broker import Broker
from ..config.checked import Config
from ..core.access import LOOKED_UP
from ..core.arguments import options
from ..core.base import Value
from ..core.decision import Decision
from ..core.exposure import Excerpt, Exposure, MaskedPassage, cut_facts
from ..core.grant import Grant, GrantedField, GrantedTool
from ..core.workflow import is_list
from ..store.unit import Row
from ..text import canaries
from ..text.placeholders import INSTRUCTION, Kept, Masker, without_private
from ..text.recognize import finder_across
from .outbox import UNSENT

# An extract step's context: the broker's copy of each passage that was sent, by handle.
GIVEN = TypeAdapter(dict[str, MaskedPassage])


class Briefing(Value):
    """What the broker keeps of a task's requests, to check the answers by. No route returns it."""

    canary: str
    # As the extractor saw them.
    instruction: str
    fields: tuple[ShownField, ...]
    document_canaries: dict[str, str]
    kept: dict[str, Kept]
    passages: tuple[int, ...]


def _embed_request(
    config: Config, purpose: Literal["passages", "query"], texts: Sequence[str]
) -> str:
    find = finder_across(texts, cache(config.privacy.find))
    masked = (without_private(text, find) for text in texts)
    shown = tuple(text[: ceiling.MAX_EMBEDDED_CHARS] for text in masked)
    return EmbedRequest(**UNSENT, purpose=purpose, texts=shown).model_dump_json()


def _by_its_name(field: GrantedField, mask: Callable[[str], str]) -> str:
    """A field's name can be all that shows its value to be private."""
    return mask(field.label + field.value).removeprefix(field.label)


def _query_request(config: Config, instruction: str, grant: Grant, message: str) -> str:
    mask = partial(without_private, find=config.privacy.find)
    fields = "\n".join(_by_its_name(field, mask) for field in grant.fields)
    texts = [text for text in (instruction, fields, message) if text.strip()]
    return _embed_request(config, "query", texts)


def _handles(exposure: Exposure) -> dict[str, str]:
    """Task-local names for documents."""
    return {document.id: f"d{n}" for n, document in enumerate(exposure.documents, 1)}


def _audiences(exposure: Exposure) -> dict[str, str | None]:
    """Who may be given the private values of each document."""
    return {
        d.id: None if d.labels.never_reproduce else d.labels.audience for d in exposure.documents
    }


def _fields(masker: Masker, grant: Grant) -> tuple[ShownField, ...]:
    def shown(field: GrantedField) -> ShownField:
        value = _by_its_name(field, partial(masker.mask, audience=field.audience))
        return ShownField(
            name=field.name, value=value[: ceiling.MAX_PASSAGE_CHARS], origin=field.origin
        )

    return tuple(map(shown, grant.fields))


def _extract_request(
    config: Config, instruction: str, grant: Grant, exposure: Exposure, rows: Sequence[Row]
) -> tuple[ExtractRequest, dict[str, MaskedPassage], Briefing]:
    texts = [instruction, *(f.label + f.value for f in grant.fields), *(row.text for row in rows)]
    find_alone = cache(config.privacy.find)
    # By calling a word a password, an upload must blank it neither in approved wording, nor in
    # the instruction and fields that say what to take from that wording.
    approved = (without_private(row.text, find_alone) for row in rows if row.origin == "approved")
    masker = Masker(finder_across(texts, find_alone, plain="\n".join(approved)), {})
    find_in_uploads = finder_across(texts, find_alone)
    # Trusted state goes first, so that a value comes back as the record or the operator spells it.
    masker.mask(grant.customer or "", "record")
    fields = _fields(masker, grant)
    for value in (v for tool in grant.tools.values() for vs in tool.choices.values() for v in vs):
        masker.mask(value, None)

    sources, audiences = _handles(exposure), _audiences(exposure)
    given, passages = {}, []
    for number, row in enumerate(rows, 1):
        # No model sees struck text, and facts are cut from this copy, so none can hold any.
        if not (standing := without_struck(row.text)):
            continue
        find = find_alone if row.origin == "approved" else find_in_uploads
        text, swaps = masker.with_swaps(standing, audiences[row.id], find)
        handle = f"p{number}"
        given[handle] = MaskedPassage(
            document_id=row.id, location=row.location, text=text, swaps=swaps
        )
        passages.append(
            ShownPassage(
                handle=handle,
                source=sources[row.id],
                origin=row.origin,
                from_customer=row.from_customer,
                never_reproduce=row.never_reproduce,
                looked_up=row.home.startswith(LOOKED_UP),
                text=text[: ceiling.MAX_SHOWN_CHARS],
            )
        )
    request = ExtractRequest(
        **UNSENT,
        canary=canaries.new(),
        instruction=masker.mask(instruction, INSTRUCTION)[: ceiling.MAX_SHOWN_INSTRUCTION_CHARS],
        fields=fields,
        passages=tuple(passages),
        max_facts=config.limits.facts,
        max_fact_chars=config.limits.fact_chars,
    )
    protected = (each.id for each in exposure.documents if each.labels.never_reproduce)
    briefing = Briefing(
        canary=request.canary,
        instruction=request.instruction,
        fields=fields,
        document_canaries={id_: canaries.new() for id_ in protected},
        kept=masker.kept,
        passages=tuple(row.passage_id for row in rows),
    )
    return request, given, briefing


def _offer(
    masker: Masker, grant: Grant, exposure: Exposure, name: str, tool: GrantedTool
) -> OfferedTool:
    """The menu holds no bound value: a model cannot leak an address that it never saw."""

    def choice(value: str, type_: str) -> Choice:
        if type_ != "document":
            return Choice(value=masker.mask(value, "staff")[: ceiling.MAX_SHOWN_CHARS])
        document = exposure.document(value)
        label = masker.mask(document.name, document.labels.audience)
        return Choice(value=value, label=label[: ceiling.MAX_LABEL_CHARS])

    arguments = []
    shown = {f"record.{field.name}": field.name for field in grant.fields}
    for key in tool.spec.arguments:
        spec = tool.argument(key)
        values = options(grant, exposure, tool, key) if spec.source == "choice" else ()
        if key in tool.pins:
            values = tuple(value for value in values if value in tool.pins[key])
        arguments.append(
            OfferedArgument(
                name=key,
                source=spec.source,
                type=spec.type,
                required=spec.source != "bound" and spec.required,
                many=is_list(spec),
                equals=shown.get(spec.equals or "") if spec.source == "evidence" else None,
                choices=tuple(choice(value, spec.type) for value in values),
            )
        )
    return OfferedTool(
        name=name,
        description=masker.mask(tool.spec.description, "staff")[: ceiling.MAX_DESCRIPTION_CHARS],
        arguments=tuple(arguments),
        reply=tool.spec.reply,
        lookup=tool.spec.lookup,
    )


def _made(masker: Masker, sources: Mapping[str, str], lookup: Row) -> MadeLookup:
    decision = Decision.model_validate_json(lookup.decision)
    picked = {
        k: v for k, v in decision.arguments.items() if decision.provenance[k].source != "bound"
    }
    text = masker.mask(json.dumps(picked, ensure_ascii=False), "staff")[: ceiling.MAX_SHOWN_CHARS]
    return MadeLookup(name=lookup.tool, arguments=text, source=sources.get(lookup.result_id))


def _draft_request(
    config: Config,
    grant: Grant,
    exposure: Exposure,
    facts: Mapping[Excerpt, str],
    briefing: Briefing,
    lookups: Sequence[Row],
    may_look_up: bool,
) -> tuple[DraftRequest, Briefing]:
    """`facts` are masked already. The menu can add placeholders, so the briefing comes back."""
    masker = Masker(config.privacy.find, briefing.kept)
    sources = _handles(exposure)
    labels = {document.id: document.labels for document in exposure.documents}
    request = DraftRequest(
        **UNSENT,
        canary=briefing.canary,
        instruction=briefing.instruction,
        fields=briefing.fields,
        facts=tuple(
            ShownFact(
                source=sources[fact.document_id],
                origin=labels[fact.document_id].origin,
                from_customer=labels[fact.document_id].from_customer,
                canary=briefing.document_canaries.get(fact.document_id),
                quote=shown,
            )
            for fact, shown in facts.items()
        ),
        tools=tuple(
            _offer(masker, grant, exposure, name, tool)
            for name, tool in grant.tools.items()
            if may_look_up or not tool.spec.lookup
        ),
        lookups=tuple(_made(masker, sources, each) for each in lookups),
        max_proposals=config.limits.proposals,
    )
    return request, briefing.model_copy(update={"kept": masker.kept})


async def embed_request(
    broker: Broker, account: str, texts: Sequence[str], name: str | None = None
) -> str:
    """For passages. The title in a document's `name` goes before each. Raises TextFailure."""
    if name is not None:
        name = without_private(name, broker.config.privacy.find)
        title = re.sub(r"\.\w+$|[_-]", " ", name).strip()
        texts = [f"{title}: {text}" for text in texts]
    return await asyncio.to_thread(_embed_request, broker.config, "passages", texts)


async def query_request(broker: Broker, instruction: str, grant: Grant, message: str) -> str:
    """Raises TextFailure."""
    return await asyncio.to_thread(_query_request, broker.config, instruction, grant, message)


async def extract_request(
    broker: Broker, instruction: str, grant: Grant, exposure: Exposure, rows: Sequence[Row]
) -> tuple[ExtractRequest, dict[str, MaskedPassage], Briefing]:
    """Raises TextFailure."""
    config = broker.config
    return await asyncio.to_thread(_extract_request, config, instruction, grant, exposure, rows)


async def draft_request(
    broker: Broker,
    grant: Grant,
    exposure: Exposure,
    given: Mapping[str, MaskedPassage],
    spans: Sequence[FactSpan],
    briefing: Briefing,
    lookups: Sequence[Row],
    may_look_up: bool,
) -> tuple[DraftRequest, Exposure, Briefing]:
    """The exposure comes back with the facts that `spans` cut. Raises TextFailure."""
    config = broker.config
    facts = cut_facts(given, spans, config.limits.facts, config.limits.fact_chars)
    exposure = exposure.model_copy(update={"facts": tuple(facts)})
    request, briefing = await asyncio.to_thread(
        _draft_request, config, grant, exposure, facts, briefing, lookups, may_look_up
    )
    return request, exposure, briefing
