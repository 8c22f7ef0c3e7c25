"""Knows a mailbox again under a new name, by what it reads. It then goes on where it was."""

import hashlib
import json
import secrets

from ..config.checked import Config
from ..config.mailboxes import Mailbox
from ..store import configurations, fetched_mails, mailbox_positions
from ..store.unit import Row, Unit

# With no `since`, a new mailbox gives up the mail of this long ago, and nothing older.
_FIRST_POLL_SECONDS = 86_400
_INHERITED = ("lasting_id", "position", "since", "configured_since", "skipped", "caught_up_at")


def desk_of(mailbox: Mailbox) -> str:
    """The same for two mailboxes that would do the same with a mail, for the same people."""
    return json.dumps([mailbox.workflow, sorted(mailbox.readers)])


def _desk_digest(mailbox: Mailbox) -> str:
    return hashlib.sha256(desk_of(mailbox).encode()).hexdigest()[:16]


def revision_of(config: Config, name: str) -> str:
    """Stands for the server's folder. A folder of files is renamed with its mailbox."""
    mailbox = config.mailboxes[name]
    connector = config.connectors[mailbox.connector]
    if connector.spec.server_url:
        return connector.revision(mailbox.account)
    return _desk_digest(mailbox)


def _is_configured(config: Config, row: Row) -> bool:
    mailbox = config.mailboxes.get(row.mailbox)
    return mailbox is not None and mailbox.account == row.account


async def add_positions(config: Config, unit: Unit, started_at: float) -> None:
    """For each mailbox that has none. A former name's row stays, for replicas that still use it."""
    rows = sorted(await mailbox_positions.lock_all(unit), key=lambda row: -(row.succeeded_at or 0))
    present, in_use = {row.mailbox: row for row in rows if _is_configured(config, row)}, set[str]()
    for name, row in present.items():
        if row.desk != (desk := _desk_digest(config.mailboxes[name])):
            await mailbox_positions.change(unit, row, desk=desk)
        if row.lasting_id in in_use:
            # A former name has been given to another mailbox.
            await mailbox_positions.change(unit, row, lasting_id=secrets.token_hex(8))
        in_use.add(row.lasting_id)
    for name in sorted(config.mailboxes.keys() - present.keys()):
        account, revision = config.mailboxes[name].account, revision_of(config, name)
        alike = (row for row in rows if (row.account, row.revision) == (account, revision))
        if former := next((row for row in alike if row.lasting_id not in in_use), None):
            in_use.add(former.lasting_id)
            values = {column: getattr(former, column) for column in _INHERITED}
        else:
            since = started_at - _FIRST_POLL_SECONDS
            values = {"lasting_id": secrets.token_hex(8), "since": since, "skipped": 0}
        desk = _desk_digest(config.mailboxes[name])
        await mailbox_positions.add(unit, account, name, revision=revision, desk=desk, **values)


async def hand_over_mail(config: Config, unit: Unit, account: str, former_name: str) -> bool:
    """What waits under a name that is gone goes to the mailbox that had it, or else to its desk.

    Says whether it is certain that no mailbox will take it. Hold the lock on the account's mail.
    """
    rows = {row.mailbox: row for row in await mailbox_positions.of_account(unit, account)}
    here = {name: each for name, each in config.mailboxes.items() if each.account == account}
    # One that has no position yet may turn out to be the same mailbox.
    if here.keys() - rows.keys() or former_name not in rows:
        return False
    former = rows[former_name]
    is_behind = await configurations.is_behind(unit, config.folder_revision)
    heirs = [name for name in here if rows[name].lasting_id == former.lasting_id]
    if not is_behind:
        heirs += [name for name in here if _desk_digest(here[name]) == former.desk]
    if heirs:
        await fetched_mails.rename_mailbox(unit, account, former_name, heirs[0])
    return not (heirs or is_behind)
