"""Which record a fetched mail belongs on. Every header is the attacker's.

A mail joins a record only by a Message-ID that it cites, and never by an id, a subject or its
sender alone. Any other mail opens a record of its own. No mail changes one.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from sluicegate_contracts import MailEnvelope

from ..config.mailboxes import Mailbox
from ..core.records import Record
from ..erasure.erased_ids import erased_records
from ..pipeline import actions
from ..pipeline.filing import audience_of
from ..pipeline.ticket_subjects import NO_SUBJECT
from ..store import fetched_mails, reads, records
from ..store.customers import spelled
from ..store.record_ids import alike
from ..store.unit import Row, Unit
from ..text.record_ids import mail_ticket_id
from .caller import Caller


@dataclass(frozen=True)
class Place:
    record: Record
    joined: bool
    audience: str


def _kind(caller: Caller, mailbox: Mailbox) -> str:
    return str(caller.broker.config.workflows[mailbox.workflow].record)


def opening_digest(caller: Caller, envelope: MailEnvelope, message_id: str) -> str:
    """A sender picks their own Message-IDs, so one means something only with its sender."""
    opener = f"opened by {spelled(envelope.sender)} as {message_id}"
    return caller.broker.pseudonym(caller.session.account, opener)


async def _usable(caller: Caller, unit: Unit, key: str | None) -> Record | None:
    """Locked, so that its customer and readers stay as they are. An erased one has no fields."""
    record = await reads.record(unit, caller.session, key, lock=True) if key else None
    return record if record and record.fields and record.opens_for(caller.session) else None


async def _ours(caller: Caller, unit: Unit, envelope: MailEnvelope) -> list[Row]:
    """The actions whose mail it follows or is a copy of, the latest first."""
    ids = [*envelope.cites, *filter(None, [envelope.message_id])]
    sent = await fetched_mails.sent_as(unit, caller.session.account, ids) if ids else {}
    return [sent[id_] for id_ in reversed(ids) if id_ in sent]


def _is_returned(envelope: MailEnvelope, ours: Sequence[Row]) -> bool:
    return bool(ours) and (envelope.kind == "bounce" or ours[0].message_id == envelope.message_id)


def _audience(envelope: MailEnvelope, ours: Sequence[Row]) -> str:
    """A mail of ours that comes back has no more readers than our own copy."""
    audience = audience_of(actions.load(ours[0])) if _is_returned(envelope, ours) else "record"
    return "staff" if (audience, envelope.kind) == ("record", "bounce") else audience


async def _readers(
    caller: Caller, unit: Unit, mailbox: Mailbox, envelope: MailEnvelope, ours: Sequence[Row]
) -> frozenset[str]:
    """It may quote our mail, so a ticket of its own must not show that to more people."""
    is_returned = _is_returned(envelope, ours)
    if mailbox.readers and not is_returned:
        # Its sender wrote to these people, and may not mean it for the other record's readers.
        return mailbox.readers
    if is_returned and ours[0].record is None:
        return frozenset({f"user:{actions.load(ours[0]).grant.session.user}"})
    for key in dict.fromkeys(each.record for each in ours if each.record):
        if (record := await reads.record(unit, caller.session, key)) and record.readers:
            return record.readers
    return mailbox.readers


async def _cited(
    caller: Caller, unit: Unit, envelope: MailEnvelope, ours: Sequence[Row]
) -> list[str | None]:
    """The keys of the records that it has proof for, the likeliest first."""
    keys = [each.record for each in ours]
    digests = [opening_digest(caller, envelope, id_) for id_ in envelope.cites]
    # Of two mails with one sender and Message-ID, either may be the forged one.
    match await fetched_mails.opened_as(unit, caller.session.account, digests):
        case [only] if not only.answered:
            keys.append(only.record)
    return keys


async def _joined(
    caller: Caller, unit: Unit, mailbox: Mailbox, envelope: MailEnvelope, ours: Sequence[Row]
) -> Record | None:
    ours = [each for each in ours if each.message_id in envelope.cites]
    if envelope.kind == "bounce":
        # It comes from any server, so its only proof is the Message-ID of our mail.
        return await _usable(caller, unit, ours[0].record) if ours else None
    kind = _kind(caller, mailbox)
    for key in await _cited(caller, unit, envelope, ours) if envelope.sender else ():
        record = await _usable(caller, unit, key)
        if record and record.kind == kind:
            customer = caller.broker.config.records[kind].customer_of(record)
            if spelled(customer) == spelled(envelope.sender):
                return record
    return None


async def _free_id(caller: Caller, unit: Unit, kind: str, mail_key: str) -> str:
    """The same in a restored database, and not for the sender to steer."""
    broker, account = caller.broker, caller.session.account
    for attempt in itertools.count():
        id_ = mail_ticket_id(int(broker.pseudonym(account, f"ticket {mail_key} {attempt}"), 16))
        key = f"{kind}/{id_}"
        if not (
            await alike(unit, account, key, keep_case=False)
            or await erased_records(broker, unit, account, key)
        ):
            break
    return id_


async def _opened(
    caller: Caller,
    unit: Unit,
    mailbox: Mailbox,
    envelope: MailEnvelope,
    mail_key: str,
    readers: frozenset[str],
) -> Record:
    account, kind = caller.session.account, _kind(caller, mailbox)
    spec = caller.broker.config.records[kind]
    given = {spec.customer: envelope.sender, mailbox.subject_field: envelope.subject or NO_SUBJECT}
    record = Record(
        kind=kind,
        id=await _free_id(caller, unit, kind, mail_key),
        version=1,
        fields={name: value for name in spec.fields if (value := given.get(name))},
        readers=readers,
        opened_by_mail=True,
    )
    await records.save(unit, account, {record.key: record}, ())
    name = caller.broker.pseudonym(account, record.key)
    unit.record(account, "record.stored", name, caller.actor, version=record.version)
    return record


async def place_for(
    caller: Caller, unit: Unit, mailbox: Mailbox, envelope: MailEnvelope, mail_key: str
) -> Place:
    """The record that the mail joins, or else a new one."""
    ours = await _ours(caller, unit, envelope)
    audience = _audience(envelope, ours)
    if envelope.cites and (record := await _joined(caller, unit, mailbox, envelope, ours)):
        return Place(record, True, audience)
    readers = await _readers(caller, unit, mailbox, envelope, ours)
    return Place(await _opened(caller, unit, mailbox, envelope, mail_key, readers), False, audience)
