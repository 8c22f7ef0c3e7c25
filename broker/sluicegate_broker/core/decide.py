"""The decision on one proposal. Pure: the same inputs always give the same answer.

A proposal is denied unless:

 1. it holds no canary, and no wording that must not be reproduced;
 2. the draft is within its number of proposals;
 3. its envelope is exactly a name and arguments;
 4. the tool is in the grant;
 5. the tool has calls left;
 6. the record is as it was when the grant was frozen;
 7. it has no argument that the tool does not declare;
 8. each argument, restored and filtered, comes from its declared source;
 9. each pinned argument equals its pin;
10. its attachments are within the size limit;
11. the policy can be evaluated.

It then waits for a person unless:

12. the model asked for no other value in place of a bound one;
13. each destination is bound, or a choice narrowed to one value;
14. it carries nothing of the model's, or each recipient may read all that the models saw;
15. each other argument is trusted, or marked `unreviewed`;
16. the tool lists every origin that the models saw;
17. the workflow lets the tool run unreviewed;
18. the policy permits it to run unreviewed.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NewType

from sluicegate_contracts._json import load_json

from .access import CUSTOMER_READS
from .arguments import Denial, Provenance, resolve
from .base import Value, quoted
from .canaries import Leak
from .exposure import ExposedDocument, Exposure
from .filter import Removal
from .grant import Grant, GrantedTool
from .outlet import Leaked, Outlet, Released
from .placeholders import INSTRUCTION
from .policy import Arguments, Case, Policy, PolicyError, origins_shown
from .restoring import Withheld
from .values import same
from .workflow import Bound, Choice, Evidence, Prose, Tool

# JSON text as a model made it. Nothing but `decide` reads one.
Proposal = NewType("Proposal", str)
# Of a denied proposal. Filtering more would let a draft take up the broker's time for nothing.
_MAX_SHOWN_ARGUMENTS, _MAX_SHOWN_CHARS = 32, 8_000


@dataclass(frozen=True)
class State:
    """Trusted state at the moment of deciding."""

    policy: Policy
    outlet: Outlet
    record_version: int | None
    earlier_proposals: int
    earlier_calls: Mapping[str, int]
    max_proposals: int
    max_attachment_bytes: int


class Decision(Value):
    """On `deny`, the name and arguments are the model's, kept only to show what was attempted."""

    verdict: Literal["allow", "review", "deny"]
    name: str
    arguments: dict[str, str | tuple[str, ...]]
    reasons: tuple[str, ...]
    explanation: str
    provenance: dict[str, Provenance] = {}
    # Documents whose facts hold the tool or value that was refused or replaced.
    traced_to: tuple[str, ...] = ()
    # What was taken out of each text argument.
    removed: dict[str, tuple[Removal, ...]] = {}
    withheld: dict[str, tuple[Withheld, ...]] = {}
    leaks: tuple[Leak, ...] = ()


def decide(grant: Grant, exposure: Exposure, state: State, proposal: Proposal) -> Decision:
    """Allow, hold or deny. It never raises: an error in any check denies (guarantee 11)."""
    try:
        envelope = load_json(proposal.encode())
    except ValueError:
        envelope = None
    try:
        # 1
        state.outlet.check("\n".join([proposal, *_strings(envelope)]))
        try:
            return _decide(grant, exposure, state, envelope)
        except Denial as denial:
            return _denied(grant, exposure, state.outlet, envelope, denial)
    except Leaked as leaked:
        return _blocked(grant, envelope, leaked.leaks)
    except Exception:
        sentence = "A check could not be run."
        return Decision(
            verdict="deny", name="", arguments={}, reasons=("internal_error",), explanation=sentence
        )


def _strings(value: Any) -> Iterator[str]:
    """Each key and text in a JSON value, with its escapes undone."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(each)


def _decide(grant: Grant, exposure: Exposure, state: State, envelope: Any) -> Decision:
    # 2
    if state.earlier_proposals >= state.max_proposals:
        raise Denial("too_many_proposals", f"A draft may make {state.max_proposals} proposals.")
    # 3
    match envelope:
        case {"name": str(name), "arguments": dict(given), **extra} if not extra:
            pass
        case _:
            sentence = "A proposal must be a JSON object with one name, its arguments, and no more."
            raise Denial("bad_envelope", sentence)
    # 4
    tool = grant.tools.get(name)
    if tool is None:
        raise Denial("tool_not_granted", f"The tool {quoted(name)} is not granted to this task.")
    # 5
    if state.earlier_calls.get(name, 0) >= tool.max_calls:
        raise Denial("too_many_calls", f"This task may use {name} {tool.max_calls} time(s).")
    # 6
    if state.record_version != (grant.record.version if grant.record else None):
        raise Denial("record_changed", "The record changed while the task ran. Start it again.")
    # 7
    if unknown := sorted(given.keys() - tool.spec.arguments.keys()):
        raise Denial("unknown_argument", f"The tool {name} has no argument {quoted(unknown[0])}.")
    # 8
    arguments, provenance, prose = _resolve_all(grant, exposure, state.outlet, tool, given)
    # 9
    for key, pin in tool.pins.items():
        values = _each(arguments.get(key, ()))
        if len(values) != 1 or not same(tool.spec.arguments[key].type, values[0], pin):
            raise Denial("pin_mismatch", f"The request pinned {key} to another value.")
    # 10
    if (
        sum(d.size for d in attachments(tool.spec, exposure, arguments))
        > state.max_attachment_bytes
    ):
        sentence = f"The attachments are over the limit of {state.max_attachment_bytes:,} bytes."
        raise Denial("attachments_too_large", sentence)
    # 11
    try:
        permitted = state.policy.ask(
            "run_unreviewed", grant.session, Case(grant, exposure, name, arguments)
        ).permitted
    except PolicyError:
        raise Denial("policy_error", "The policy could not be evaluated.") from None

    attempts = {key: p.attempted for key, p in provenance.items() if p.attempted is not None}
    for key, attempt in attempts.items():
        shown = state.outlet.release(attempt).text
        provenance[key] = provenance[key].model_copy(update={"attempted": shown})
    holds = list(_holds(grant, exposure, tool, arguments, provenance, prose, permitted))
    return Decision(
        verdict="review" if holds else "allow",
        name=name,
        arguments=arguments,
        reasons=tuple(dict.fromkeys(code for code, _ in holds)) or ("permitted",),
        explanation=state.outlet.release(" ".join(sentence for _, sentence in holds)).text
        or "Trusted state justifies it, and the policy lets it run unreviewed.",
        provenance=provenance,
        traced_to=exposure.mentioning(*attempts.values()),
        removed={key: each.removed for key, each in prose.items() if each.removed},
        withheld={key: each.withheld for key, each in prose.items() if each.withheld},
    )


def _resolve_all(
    grant: Grant, exposure: Exposure, outlet: Outlet, tool: GrantedTool, given: Mapping[str, Any]
) -> tuple[dict[str, str | tuple[str, ...]], dict[str, Provenance], dict[str, Released]]:
    """Destinations come first, because they decide what may be restored in the rest."""
    spec = tool.spec
    values: dict[str, str | tuple[str, ...]] = {}
    provenance, prose = {}, {}
    for key in sorted(spec.arguments, key=lambda key: key not in spec.destinations):
        argument, value = spec.arguments[key], given.get(key)
        is_destination = key in spec.destinations
        reads = frozenset({"public"}) if is_destination else _recipients_read(grant, spec, values)
        if isinstance(argument, Prose) and isinstance(value, str):
            # It must be of its type as it came, and again as it leaves.
            resolve(grant, exposure, tool, key, value)
            prose[key] = outlet.release(value, reads | {INSTRUCTION})
            if any(each.kind == "text" for each in prose[key].removed):
                raise Denial("invalid_argument", f"The argument {key} is too intricate to filter.")
            value = prose[key].text
        elif isinstance(argument, Evidence) and not is_destination:
            value = outlet.plain(value, reads)
        else:
            # It is only compared with trusted state, or is a destination that a person checks.
            value = outlet.plain(value)
        if resolved := resolve(grant, exposure, tool, key, value):
            values[key], provenance[key] = resolved
    return {key: values[key] for key in spec.arguments if key in values}, provenance, prose


def _holds(
    grant: Grant,
    exposure: Exposure,
    tool: GrantedTool,
    arguments: Arguments,
    provenance: Mapping[str, Provenance],
    prose: Mapping[str, Released],
    permitted: bool,
) -> Iterator[tuple[str, str]]:
    """Each reason why a person must look first."""
    spec = tool.spec
    # 12
    for key, found in provenance.items():
        if found.attempted is not None:
            sentence = f"The model gave {quoted(found.attempted)} for `{key}`"
            yield "bound_mismatch", f"{sentence}; the value of {found.taken_from} stands instead."
    # 13
    for key in spec.destinations:
        pinned_choice = isinstance(spec.arguments[key], Choice) and key in tool.pins
        fixed = (
            key in provenance and provenance[key].source != "evidence" and provenance[key].trusted
        )
        if not (fixed or pinned_choice):
            yield "destination_not_fixed", f"The model picked the destination `{key}`."
    # 14
    untrusted = [k for k, found in provenance.items() if not found.trusted]
    untrusted = [key for key in untrusted if key not in spec.destinations]
    shown = {d.labels.audience for d in exposure.documents} | {f.audience for f in grant.fields}
    if untrusted and (closed := shown - _recipients_read(grant, spec, arguments)):
        sentence = f"The models saw material for {', '.join(sorted(closed))}"
        yield "audience_exceeded", f"{sentence}, which the recipient may not read."
    for key in (key for key, released in prose.items() if released.from_instruction):
        yield "audience_exceeded", f"`{key}` holds a private value from the instruction."
    # 15
    for key in untrusted:
        argument = spec.arguments[key]
        if isinstance(argument, Bound) or not argument.unreviewed:
            yield "untrusted_argument", f"The model wrote or picked `{key}`."
    # 16
    if unlisted := origins_shown(grant, exposure) - spec.origins:
        yield "origin_not_listed", f"The models saw {' and '.join(sorted(unlisted))} material."
    # 17
    if spec.review == "always":
        yield "always_reviewed", "This tool is always reviewed."
    # 18
    elif not permitted:
        yield "policy_requires_review", "The policy does not let it run unreviewed."


def _each(value: str | tuple[str, ...]) -> tuple[str, ...]:
    return value if isinstance(value, tuple) else (value,)


def _recipients_read(grant: Grant, spec: Tool, arguments: Arguments) -> frozenset[str]:
    """The audiences that include every recipient. A stranger reads only what is public."""
    if spec.audience is not None:
        # Within a restricted record, `staff` and the like mean only those who may open it.
        readers = grant.record.readers if grant.record else None
        kept_out = readers and spec.audience not in {"record", *readers}
        return frozenset({"public"} if kept_out else {"public", spec.audience})
    recipients = {value for key in spec.destinations for value in _each(arguments.get(key, ()))}
    return CUSTOMER_READS if recipients == {grant.customer} else frozenset({"public"})


def attachments(spec: Tool, exposure: Exposure, arguments: Arguments) -> list[ExposedDocument]:
    """The documents that checked arguments name. Each is part of the exposure."""
    keys = (key for key in arguments if spec.arguments[key].type == "document")
    return [exposure.document(id_) for key in keys for id_ in _each(arguments[key])]


def _denied(
    grant: Grant, exposure: Exposure, outlet: Outlet, envelope: Any, denial: Denial
) -> Decision:
    """People will read what was attempted, so it too leaves through the outlet."""
    fields = envelope if isinstance(envelope, dict) else {}
    name = fields["name"][:200] if isinstance(fields.get("name"), str) else ""
    given = fields["arguments"] if isinstance(fields.get("arguments"), dict) else {}
    first = list(islice(given.items(), _MAX_SHOWN_ARGUMENTS))
    texts = {key[:100]: v if isinstance(v, str) else json.dumps(v) for key, v in first}
    room = _MAX_SHOWN_CHARS // max(1, len(texts))
    shown = {key: text if len(text) <= room else f"{text[:room]}..." for key, text in texts.items()}
    suspects = [outlet.plain(value) for value in shown.values()]
    return Decision(
        verdict="deny",
        name=outlet.release(name).text,
        arguments={outlet.release(key).text: outlet.release(v).text for key, v in shown.items()},
        reasons=(denial.code,),
        explanation=outlet.release(denial.sentence).text,
        traced_to=exposure.mentioning(*suspects, *([] if name in grant.tools else [name])),
    )


def _blocked(grant: Grant, envelope: Any, leaks: tuple[Leak, ...]) -> Decision:
    name = envelope.get("name") if isinstance(envelope, dict) else None
    return Decision(
        verdict="deny",
        name=name if isinstance(name, str) and name in grant.tools else "",
        arguments={},
        reasons=tuple(dict.fromkeys(leak.kind for leak in leaks)),
        explanation=f"{leaks[0].sentence} Its arguments are withheld.",
        traced_to=tuple(dict.fromkeys(leak.document_id for leak in leaks if leak.document_id)),
        leaks=leaks,
    )
