"""Why a side effect waits for a person. The numbers are those of the list in `decide`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from . import at_most, budgets
from .base import quoted
from .decision import Decision
from .explanations import Hold, material_of
from .exposure import Exposure
from .grant import Grant
from .history import PastAction, objections
from .payees import other_accounts, payee_key
from .policy import Case, Ruling, origins_shown
from .provenance import with_cells
from .recipients import closed_to_recipients
from .resolving import Resolving
from .values import ScalarType
from .workflow import Argument, Bound, Choice, is_list


def added_to(decision: Decision, holds: Iterable[Hold]) -> Decision:
    """With these reasons too."""
    found = list(dict.fromkeys(holds))
    more = {
        "reasons": tuple(dict.fromkeys([*decision.reasons, *(each.code for each in found)])),
        "explanation": " ".join([decision.explanation, *(e.sentence for e in found)]).strip(),
        "remedies": tuple(dict.fromkeys([*decision.remedies, *(each.remedy for each in found)])),
    }
    return decision.model_copy(update=more)


def _may_carry(argument: Argument) -> bool:
    """A figure or a listed word that waits for a person anyway is plain for them to see."""
    listed = isinstance(argument, Choice) and argument.type != "document" and not argument.fields
    narrow = listed or argument.type in get_args(ScalarType)
    return isinstance(argument, Bound) or argument.unreviewed or not narrow


def in_the_proposal(proposal: Resolving) -> Iterator[Hold]:
    grant, exposure, tool = proposal.grant, proposal.exposure, proposal.tool
    spec, arguments, provenance = tool.spec, proposal.values, proposal.provenance
    author = "A model or an editor" if proposal.edited else "The model"

    def picked(key: str, what: str) -> str:
        if key in provenance and provenance[key].source == "result":
            # Not as TOOL.NAME, which the filter would take for a host's name.
            called, _, name = str(provenance[key].taken_from).partition(".")
            return f"`{key}` is the `{name}` of `{called}`, which is not a trusted result"
        return f"{author} {what} `{key}`"

    # 15
    for key, found in with_cells(provenance):
        if found.attempted is not None:
            sentence = f"The model gave {quoted(found.attempted)} for `{key}`"
            instead = f"the value of {found.taken_from} stands instead"
            yield Hold("bound_mismatch", f"{sentence}; {instead}.", key)
    # 16
    for key in spec.destinations:
        argument, pin = spec.arguments[key], tool.pins.get(key)
        settled = pin is not None and (is_list(argument) or len(pin) == 1)
        # Where a choice lists roles, only they settle it, and their pin has made it bound.
        pinned = pin == () or (settled and isinstance(argument, Choice) and not argument.roles)
        fixed = (its := provenance.get(key)) and its.source != "evidence" and its.trusted
        if not (fixed or pinned):
            yield Hold("destination_not_fixed", f"{picked(key, 'picked the destination')}.", key)
    # 17
    untrusted = [k for k, found in provenance.items() if not found.trusted]
    untrusted = [key for key in untrusted if key not in spec.destinations]
    carriers = [key for key in untrusted if _may_carry(spec.arguments[key])]
    if carriers and (closed := closed_to_recipients(grant, exposure, spec, arguments)):
        sentence = "The models saw material that the recipient may not read"
        carrier = f"(audience: {', '.join(closed)}), and `{carriers[0]}` could carry some"
        yield Hold("audience_exceeded", f"{sentence} {carrier}.", carriers[0])
    for key, texts in proposal.prose.items():
        if any(each.from_instruction for each in texts):
            yield Hold("audience_exceeded", f"`{key}` holds a private value from the instruction.")
    # 18
    for key in untrusted:
        argument = spec.arguments[key]
        if isinstance(argument, Bound) or not argument.unreviewed:
            due = provenance[key].on_record
            differs = f", and the record has {due}" if due else ""
            yield Hold("untrusted_argument", f"{picked(key, 'wrote or picked')}{differs}.", key)
    # 19
    for key, found in with_cells(provenance):
        written = f"`{key}` was taken from {quoted(found.written or '')}"
        if found.doubt == "ambiguous_amount":
            than = f" than {arguments[key]}" if key in arguments else ""
            yield Hold(found.doubt, f"{written}, which could mean another amount{than}.")
        elif found.doubt == "other_currency":
            yield Hold(found.doubt, f"{written}, which is not in {spec.cost(arguments).currency}.")
    # 20
    if proposal.edited and not all(found.trusted for found in provenance.values()):
        yield Hold("edited", "A person edited it.")
    # 21
    if unlisted := origins_shown(grant, exposure) - spec.origins:
        yield Hold("origin_not_listed", material_of(grant, exposure, unlisted))


def by_state(
    case: Case,
    so_far: Decision,
    reserved: Sequence[budgets.Reserved],
    history: Sequence[PastAction],
    ruling: Ruling,
) -> Iterator[Hold]:
    """None of these quotes a model or a document."""
    grant, spec = case.grant, case.grant.tools[case.tool].spec
    cost = spec.cost(case.arguments)
    # 22
    if full := budgets.exceeded(spec.budgets, reserved, cost, unreviewed=True):
        yield Hold("over_unreviewed_budget", full)
    # 23
    if spec.reviewers_for(case.total) > 1:
        sentence = f"A total above {spec.second_reviewer_above} needs two reviewers."
        yield Hold("second_reviewer", sentence)
    # 24
    if spec.review == "always":
        yield Hold("always_reviewed", "This tool is always reviewed.")
    # 25
    elif not ruling.permitted:
        sentence = f"The policy does not let it run unreviewed.{ruling.because}"
        yield Hold("policy_requires_review", sentence)
    # 26, 27
    yield from (Hold(each.code, each.sentence) for each in objections(case.tool, spec, history))
    # 28
    if grant.redrafters:
        yield Hold("redraft", "A person asked for this draft, so a person looks at it.")
    if grant.by_hand:
        yield Hold("by_hand", "It was written by hand, and waits to be confirmed.")
    if grant.changes:
        yield Hold("changed", "Its record, tool or connector has changed since it was drafted.")
    # 29
    if rests_on_mail(grant, case.exposure):
        yield Hold("fetched_mail", "It rests on a fetched mail, which anyone could have sent.")
    # 33
    if key := budgets.cannot_compare(spec.counted_by, reserved):
        sentence = f"An earlier action on the record no longer shows its `{key}`"
        yield Hold("earlier_value_erased", f"{sentence}, so this could be a repeat.", key)
    if payee_key(spec, case.arguments) in {each.per for each in reserved}:
        yield Hold("repeated_elsewhere", "This payee is paid under this number on another record.")
    # 34
    for code, sentence in at_most.breaches(grant, case.exposure.calls, spec, reserved, cost):
        yield Hold(code, sentence, spec.amount or "")
    # 35
    if any(other_accounts(spec, case.exposure, so_far)):
        yield Hold("other_account", "A document states another account number than the payee's.")


def rests_on_mail(grant: Grant, exposure: Exposure) -> bool:
    return (
        grant.session.mailbox is not None
        or (grant.record is not None and grant.record.opened_by_mail)
        or any(each.labels.mail_kind for each in exposure.documents)
    )
