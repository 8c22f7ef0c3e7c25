"""The loop that gives kept mail its ticket, and then its task. Mailboxes take turns.

Each of the two happens in one transaction, which also marks the mail. So a crash or a second
broker repeats neither.
"""

import logging
from collections.abc import Awaitable, Callable

from sluicegate_infra.tasks import back_off

from ..background import repeat
from ..broker import Broker
from ..config.mailboxes import Mailbox
from ..core.base import Refusal
from ..pipeline.fetched_mail import SIGNAL
from ..pipeline.mailbox_renames import hand_over_mail
from ..store import controls, fetched_mails
from ..store.database import StoreUnavailable
from ..store.unit import Row, Unit
from . import mail_filing, mail_tasks
from .caller import Caller
from .messages import Later

_log = logging.getLogger("sluicegate.mailboxes")
Find = Callable[[Unit], Awaitable[Row | None]]
Work = Callable[[Caller, Unit, Mailbox, Row], Awaitable[None]]


async def _do_next(broker: Broker, name: str, find: Find, work: Work) -> bool:
    """Says whether there was a mail. Raises Later if the whole mailbox must wait."""
    mailbox, mail = broker.config.mailboxes[name], None
    caller = Caller(broker, mailbox.session.model_copy(update={"mailbox": name}))
    try:
        async with broker.store.in_pipeline() as unit:
            await unit.lock(f"mail {mailbox.account}")
            if await controls.revoked(unit, mailbox.account, [mailbox.user]):
                raise Later("user_revoked")
            if mail := await find(unit):
                await work(caller, unit, mailbox, mail)
    except (Later, StoreUnavailable):
        raise
    except Exception as error:
        if isinstance(error, Refusal) and error.kind == "too_many":
            raise Later(error.code) from None
        if mail is None:
            raise
        _log.exception("a mail could not be processed document=%s", mail.document_id)
        await _put_off(broker, mail)
    return mail is not None


async def _put_off(broker: Broker, mail: Row) -> None:
    """It steps aside, so that the mail behind it goes on."""
    async with broker.store.in_pipeline() as unit:
        await unit.lock(f"mail {mail.account}")
        await fetched_mails.note_failure(
            unit, mail, unit.now + back_off(mail.attempts + 1, 0.5, 300)
        )


async def _do_some(broker: Broker, name: str, waits: dict[tuple[str, Work], str]) -> bool:
    """Tickets come first, so that mails which arrived together get one task between them."""
    account, user = broker.config.mailboxes[name].account, broker.config.mailboxes[name].user
    steps: tuple[tuple[Find, Work], ...] = (
        (lambda unit: fetched_mails.next_to_file(unit, account, name), mail_filing.file),
        (lambda unit: fetched_mails.next_to_answer(unit, account, name, user), mail_tasks.answer),
    )
    for find, work in steps:
        try:
            if await _do_next(broker, name, find, work):
                return True
            waits.pop((name, work), None)
        except Later as later:
            if waits.get((name, work)) != str(later):
                _log.warning("mail is waiting mailbox=%s cause=%s", name, later)
            waits[name, work] = str(later)
    return False


async def _after_its_mailbox(broker: Broker, account: str, gone: str) -> bool:
    async with broker.store.in_pipeline() as unit:
        await unit.lock(f"mail {account}")
        has_no_heir = await hand_over_mail(broker.config, unit, account, gone)
        return has_no_heir and await mail_tasks.give_up_one(unit, account, gone)


async def keep_filing(broker: Broker) -> None:
    # Why each step last had to wait, so that the log says it once.
    waits: dict[tuple[str, Work], str] = {}

    async def one_of_each() -> bool:
        now = broker.snapshot()
        configured = [(each.account, name) for name, each in now.config.mailboxes.items()]
        async with broker.store.no_transaction() as unit:
            due = await fetched_mails.mailboxes_with_work(unit)
        busy = [await _after_its_mailbox(now, *gone) for gone in due.difference(configured)]
        busy += [await _do_some(now, name, waits) for of, name in configured if (of, name) in due]
        return any(busy)

    # With no mailbox, all that is left to do is to see to the mail of former ones.
    await repeat(broker, SIGNAL, one_of_each, lambda: 0.5 if broker.config.mailboxes else 300)
