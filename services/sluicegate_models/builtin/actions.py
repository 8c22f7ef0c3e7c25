"""Picks the side effects that the instruction asks for. A fact can only hold one back."""

import re
from dataclasses import dataclass

from sluicegate_contracts import DraftRequest, OfferedTool

from ..words import terms
from . import invoices
from .amounts import NUMBER, highest_total, on_record, plain, value
from .invoice_sums import Unsure
from .menu import first_steps, picks, steps, to_fill, uses_noun, verb
from .orders import Order, Orders
from .reply import as_json

_HANDLES = ("process", "handle", "settle")
# One can also review a text or check a date, so these count only when said of the case.
_WEIGHS = ("assess", "review", "decide", "evaluate")
_THE_CASE = re.compile(r"^(?:|it|this|this one|what to do)(?: now| please)?$|\bcase\b")
_ASIDE = re.compile(r"\b(?:if|unless|against|using|that|(?:how|wh[a-z]+)\b(?! to))\b.*")
# "Review the claim for fraud" asks for an opinion.
_LOOKS_FOR = re.compile(r"\b(?:for|about|regarding)\b(?! (?:me|us|pay\w*)\b)")
_OTHER_TERMS = re.compile(r"\b(?:half|third|quarter|part\w*|double|twice|percent|instead)\b|%")
_TURNS_DOWN = re.compile(r"\b(?:cancel|decline|deny|escalate|hold|refuse|reject|withhold)\b")
_DO_NOTHING = re.compile(r"\b(?:act|actions?|anything|money|funds|paid|pay\w*)\b")
_SIGN = r"[$\u20ac\u00a3\u00a5]|\b(?:eur|euros?|usd|dollars?|gbp|pounds?|chf|francs?)\b"
_A_SUM = re.compile(
    rf"(?:^|\b(?:only|out|up to|sum of|amount of) |(?:{_SIGN}) ?)({NUMBER})|({NUMBER}) ?(?:{_SIGN})"
    r"|\b([0-9]{1,14}\.[0-9]{2})\b"
)
# The one condition that the engine can check.
_IF_IT_MATCHES = re.compile(
    r"if (?:it|the (?:total|estimate|invoice|bill|amount)) (?:matches|agrees)"
    r"(?:(?: with)? the (?:assessment|assessed amount|record|claim))?\W*"
)


@dataclass(frozen=True)
class Action:
    """What the draft says of a tool that was asked for, and its proposal if it could be filled."""

    sentence: str
    proposal: str | None = None
    # The invoice that it was filled from.
    invoice: invoices.Invoice | None = None


def actions(request: DraftRequest, told: Orders) -> list[Action]:
    tools = [tool for tool in request.tools if not tool.lookup and not tool.reply]
    verbs = {verb(tool) for tool in tools}
    by_verb = [order for order in told.given if order.verb in verbs]
    asked = {tool.name: (tool, o) for o in by_verb if (tool := _meant(o, tools, request))}
    last = [tool for tool in tools if not any(tool.name in other.needs for other in tools)]
    paying = [tool for tool in last if _moves_money(tool, request)]
    # "Review and deny it" says how the case is to be handled.
    steered = by_verb or any(_TURNS_DOWN.search(f"{o.verb} {o.rest}") for o in told.given)
    if len(paying) == 1 and not steered and not _DO_NOTHING.search(told.refused):
        general = (order for order in told.given if _is_general(order, paying[0], request))
        asked = {tool.name: (tool, order) for order in general for tool in paying}
    refused = terms(told.refused)
    found = (
        action
        for tool, order in asked.values()
        if set(terms(f"{verb(tool)} {order.verb}")).isdisjoint(refused)
        and not _is_one_of_several(tool, verbs, told)
        for action in _next(tool, order, request, told)
    )
    return list({each.proposal or each.sentence: each for each in found}.values())


def _follows_a_bill(tool: OfferedTool, request: DraftRequest) -> bool:
    """A continuing tool leaves the menu once it is done. Only the mark on the facts remains."""
    done = {each.name for each in request.lookups if each.continued}
    return not done.isdisjoint(tool.needs) and any(each.upload for each in request.facts)


def _moves_money(tool: OfferedTool, request: DraftRequest) -> bool:
    types = {each.type for step in steps(tool, request) for each in step.arguments}
    return "money" in types or _follows_a_bill(tool, request)


def _next(tool: OfferedTool, order: Order, request: DraftRequest, told: Orders) -> list[Action]:
    """The tool itself, or the calls that it needs first. None is made unless all can be filled."""
    if any(each.name == tool.name for each in request.lookups):
        return []
    first = first_steps(tool, request)
    if barred := [each.name for each in first if verb(each) in told.refused.split()]:
        return [Action(f"Not proposed: {tool.name}. It needs {barred[0]} first.")]
    planned = {each.name: _fill(each, order, request, told) for each in steps(tool, request)}
    unfilled = [each for each in planned.values() if not each.proposal]
    return unfilled[:1] or [planned[each.name] for each in first or [tool]]


def _meant(order: Order, tools: list[OfferedTool], request: DraftRequest) -> OfferedTool | None:
    """Where tools share a verb, the noun decides."""
    alike = [tool for tool in request.tools if verb(tool) == order.verb]
    if alike[1:]:
        alike = [tool for tool in alike if uses_noun(order.rest, tool.name)]
    return alike[0] if len(alike) == 1 and alike[0] in tools else None


def _is_one_of_several(tool: OfferedTool, verbs: set[str], told: Orders) -> bool:
    """Whether a judgement is left to be made, as in "Approve or deny it"."""
    either = any(re.search(r"\b(?:or|otherwise|else)\b", f"{o.verb} {o.rest}") for o in told.given)
    words = {word for order in told.given for word in (order.verb, *order.rest.split())}
    return either and not words.isdisjoint(verbs - {verb(tool)})


def _is_general(order: Order, tool: OfferedTool, request: DraftRequest) -> bool:
    if order.verb == "pay":
        billed = (invoices.takes_an_invoice(each.arguments) for each in steps(tool, request))
        return any(billed) or _follows_a_bill(tool, request)
    if order.verb not in _HANDLES + _WEIGHS:
        return False
    about = _ASIDE.sub("", order.rest).strip()
    parts = [each.name for each in request.fields] + [t.name for t in request.tools if t.lookup]
    # "Check the claim's status" is about one part of the case.
    if any(uses_noun(about, part) and not uses_noun(part, tool.name) for part in parts):
        return False
    if order.verb in _WEIGHS and _LOOKS_FOR.search(about):
        return False
    if order.verb in _HANDLES or uses_noun(about, tool.name):
        return True
    return _THE_CASE.search(about or order.rest) is not None


def _unmet(order: Order, request: DraftRequest) -> str | None:
    """Why the order's conditions are not known to hold."""
    if not all(map(_IF_IT_MATCHES.fullmatch, order.conditions)):
        return (
            "The default engine cannot tell whether a condition is met. Check it yourself, and ask"
            " again without it."
        )
    total = highest_total(each.quote for each in request.facts if each.origin != "approved")
    if order.conditions and total not in on_record(request.fields):
        return "The uploads give no total that matches the record."
    return None


def _related(tool: OfferedTool, request: DraftRequest) -> list[OfferedTool]:
    """The tool, and those that need it."""
    return [each for each in request.tools if tool in steps(each, request)]


def _invoice(order: Order, request: DraftRequest) -> invoices.Invoice:
    """Raises Unsure."""
    invoice = invoices.read(request)
    sums = {value("".join(found)) for found in _A_SUM.findall(order.rest)}
    if order.conditions or _OTHER_TERMS.search(order.rest) or sums - {invoice.total.amount}:
        raise Unsure("The default engine pays an invoice only in full, and with no condition.")
    return invoice


def _fill(tool: OfferedTool, order: Order, request: DraftRequest, told: Orders) -> Action:
    if why := _unmet(order, request):
        return Action(f"Not proposed: {tool.name}. {why}")
    invoice = None
    if any(invoices.takes_an_invoice(each.arguments) for each in _related(tool, request)):
        try:
            invoice = _invoice(order, request)
        except Unsure as doubt:
            return Action(f"Not proposed: {tool.name}. {doubt}")
    fields = {each.name: each for each in request.fields}
    arguments: dict[str, object] = {}
    said, grounds = [tool.name], []
    if invoice:
        given = ((each.name, invoices.filled(each, invoice)) for each in tool.arguments)
        arguments = {name: each for name, each in given if each}
        grounds.append(f"Invoice {invoice.number} comes to {invoice.total.amount}.")
    for each in (each for each in to_fill(tool) if each.name not in arguments):
        chosen = picks(each, request.instruction, told.refused)
        if field := fields.get(each.equals or ""):
            name = field.name.replace("_", " ")
            source = f"the record's {name}"
            sums = {value("".join(found)) for found in _A_SUM.findall(order.rest)}
            if each.type == "money" and sums and sums != {plain(field.value)}:
                return Action(f"Not proposed: {tool.name}. The sum asked for is not {source}.")
            if each.type == "money" and _OTHER_TERMS.search(order.rest):
                return Action(
                    f"Not proposed: {tool.name}. The default engine pays only as on record."
                )
            arguments[each.name] = field.value
            grounds.append(f"The {name} is {field.value}.")
        elif len(chosen) == 1 and each.type != "document":
            arguments[each.name] = chosen if each.many else chosen[0]
            said.append(f"{each.name} {chosen[0]}")
        else:
            return Action(
                f"Not proposed: {tool.name}. The default engine cannot fill in its {each.name}."
            )
    proposal = as_json({"name": tool.name, "arguments": arguments})
    # Grounds first: the marks take the subject of a plain "total" from the sentence before it.
    return Action(" ".join([*grounds, f"Proposed: {', '.join(said)}."]), proposal, invoice)
