"""Checks 33 and 35: an action's payee, against earlier payments and the task's documents."""

from collections.abc import Iterator
from hashlib import sha256

from .decision import Decision
from .exposure import Exposure, StatedAccount
from .recipients import Arguments, each_of
from .values import folded
from .workflow import Tool

# Any shorter, and one number could be part of another by chance.
_FEWEST_CHARS = 6


def payees_of(spec: Tool) -> list[str]:
    """The arguments that say who gets money."""
    pays = any(each.type == "money" for each in spec.parts.values())
    parts = () if spec.lookup else spec.arguments.items()
    return [key for key, e in parts if e.type == "iban" or (pays and key in spec.destinations)]


def payee_key(spec: Tool, arguments: Arguments) -> str | None:
    """The same for one invoice of one supplier, on whatever record it is paid."""
    once, to = [b.argument for b in spec.budgets if b.argument and b.count == 1], payees_of(spec)
    named = " ".join(folded(str(arguments.get(key))) for key in (*once[:1], *to))
    return sha256(named.encode()).hexdigest() if once and to and arguments else None


def is_one_account(one: str, other: str) -> bool:
    """An IBAN holds the number that the account has in its country."""
    short, long = sorted((folded(one), folded(other)), key=len)
    national = short.isdigit() and len(short.lstrip("0")) >= _FEWEST_CHARS
    return short == long or (national and not long.isdigit() and short.lstrip("0") in long)


def other_accounts(
    spec: Tool, exposure: Exposure, decision: Decision
) -> Iterator[tuple[str, StatedAccount]]:
    """Each stated account that is none of those filled in or listed, with the first of them."""
    found = ((k, decision.provenance[k]) for k in payees_of(spec) if k in decision.provenance)
    filled = (key for key, each in found if each.trusted or each.source in ("result", "choice"))
    payees = [each for key in filled for each in each_of(decision.arguments[key])]
    for stated in exposure.accounts if payees else ():
        if not any(is_one_account(payee, stated.number) for payee in payees):
            yield payees[0], stated
