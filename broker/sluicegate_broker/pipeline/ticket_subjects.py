"""A ticket's subject is a piece of the mail that opened it, and shares that mail's fate."""

from ..config.checked import Config
from ..core.exposure import Exposure
from ..core.records import Record
from ..store import opening_mails
from ..store.tables import exposures
from ..store.unit import Row, Unit

NO_SUBJECT = "(no subject)"


def without_subject(config: Config, record: Record, with_address: bool = True) -> Record:
    """Such a ticket has no field but its subject and its customer's address."""
    kind = config.records.get(record.kind)
    customer = kind and kind.customer
    fields = {
        name: value if name == customer else NO_SUBJECT
        for name, value in record.fields.items()
        if with_address or name != customer
    }
    return record.model_copy(update={"fields": fields})


async def for_a_grant(config: Config, unit: Unit, account: str, record: Record) -> Record:
    """A recall deletes nothing, so the stored record keeps its subject."""
    mail = await opening_mails.of_ticket(unit, account, record.key)
    return without_subject(config, record) if mail and mail.recalled_at is not None else record


async def expose(unit: Unit, task: Row, granted: Record) -> None:
    """Its grant holds the subject, so recall, erasure and holds must lead from the mail to it."""
    mail = await opening_mails.of_ticket(unit, task.account, task.record)
    shown = {each.id for each in Exposure.model_validate_json(task.exposure).documents}
    if mail is None or mail.id in shown:
        return
    if not (mail.recalled_at or mail.erased_at) or NO_SUBJECT not in granted.fields.values():
        # Whoever opens the ticket reads its subject, whatever the mail's own audience.
        row = {"task_id": task.id, "document_id": mail.id, "audience": "record"}
        unit.insert(exposures, account=task.account, **row)
