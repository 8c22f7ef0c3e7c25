"""Takes an erased mail's subject and sender off the ticket that it opened."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..broker import Broker
from ..core.records import Record
from ..pipeline.ticket_subjects import without_subject
from ..store import opening_mails
from ..store.erasure.items import stored_records
from ..store.unit import Unit


class Ticket(NamedTuple):
    """One that stays, and whose opening mail goes or has gone."""

    key: str
    # Another mail from that address remains on it, or a task that holds the address.
    keeps_address: bool


async def left_by(unit: Unit, account: str, goes: Collection[str]) -> list[Ticket]:
    mails = await opening_mails.beside(unit, account, goes)
    gone = [e for e in mails if (e.id in goes or e.erased_at) and e.record not in goes]
    holding = await opening_mails.holding_the_address(unit, account, [e.home for e in gone])
    needed = {row.home for row in holding if row.id not in goes}
    return [Ticket(each.record, each.home in needed) for each in gone]


async def wipe(broker: Broker, unit: Unit, account: str, tickets: Sequence[Ticket]) -> None:
    keeps_address = dict(tickets)
    for row in await stored_records(unit, account, keeps_address):
        record = Record.model_validate_json(row.record)
        left = without_subject(broker.config, record, keeps_address[row.key])
        if left != record:
            left = left.model_copy(update={"version": record.version + 1})
            await opening_mails.rewrite(unit, account, left)
            name = broker.pseudonym(account, row.key)
            unit.record(account, "record.stored", name, version=left.version)
    homes = [f"record:{each.key}" for each in tickets if not each.keeps_address]
    await opening_mails.forget_customer(unit, account, homes)
