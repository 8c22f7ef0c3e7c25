"""A poll's lease and outcome. A mailbox's position moves in the transaction that keeps its mail."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from sluicegate_contracts import Claim, PollOutcome, Position

from ..broker import Broker
from ..config.checked import Config
from ..connectors import CredentialUnavailable, FetchingConnector, Poll
from ..store import controls, mailbox_positions, restore_notes, step_queue
from ..store.plain_leases import add_lease
from ..store.unit import Row, Unit
from . import poll_faults
from .fetched_mail import FetchedMail, keep
from .mailbox_renames import revision_of
from .poll_faults import Fault

_log = logging.getLogger("sluicegate.mailboxes")
SIGNAL = "polls"
# For the outcome's way back. A poll that is given up too soon is only made again.
_MARGIN_SECONDS = 10
# After a renumbering, mail that arrived this long before the last whole poll is not read again.
# That bounds the harm of a new server that has rewritten each mail, so that none is recognized.
_REREAD_SECONDS = 7 * 86_400
# In a row. Then a mail that the server withholds no longer holds up those behind it.
_MOST_REFUSALS = 5


def connector_of(config: Config, row: Row) -> FetchingConnector | None:
    """None if this replica's configuration lacks the mailbox."""
    mailbox = config.mailboxes.get(row.mailbox)
    found = mailbox and mailbox.account == row.account and config.connectors[mailbox.connector]
    return found if isinstance(found, FetchingConnector) else None


def position_of(row: Row) -> Position | None:
    return Position.model_validate_json(row.position) if row.position else None


async def is_paused(unit: Unit, pauses: controls.Pauses, account: str) -> bool:
    """After a restore, mail is fetched at once, so that the erasures that are repeated reach it.

    But not while one is only suspected, when nothing tells which mail may have been answered.
    """
    if pauses.cover(account, controls.ALL):
        return True
    return pauses.restored and await restore_notes.get(unit, restore_notes.RESTORE) is None


def _in_words(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"


async def fail(unit: Unit, row: Row, connector: FetchingConnector, fault: Fault) -> Row:
    failures = row.failures + 1
    wait = poll_faults.seconds_to_wait(connector.spec, fault, failures)
    state = {"fault": fault, "failures": failures, "failed_at": unit.now}
    row = await mailbox_positions.change(unit, row, lease_id=None, due_at=unit.now + wait, **state)
    _log.log(
        logging.WARNING if poll_faults.is_failing(row) else logging.INFO,
        "a mailbox cannot be read mailbox=%s code=%s next_try=%.0fs %s",
        *(row.mailbox, fault, wait, poll_faults.SENTENCES[fault]),
    )
    return row


async def _start_over(unit: Unit, row: Row, **also: object) -> Row:
    """Read the folder from its first mail. `keep` recognizes those that it has had."""
    since = max(row.since, (row.caught_up_at or 0) - _REREAD_SECONDS)
    values = {"since": since, "position": None, "skipped": 0, "caught_up_at": None}
    return await mailbox_positions.change(unit, row, **(values | also))


async def _as_configured(config: Config, unit: Unit, row: Row, connector: FetchingConnector) -> Row:
    revision, since = revision_of(config, row.mailbox), connector.spec.since
    if since and (start := since.timestamp()) != row.configured_since:
        return await _start_over(unit, row, revision=revision, since=start, configured_since=start)
    return row if revision == row.revision else await _start_over(unit, row, revision=revision)


async def _lease(
    config: Config, unit: Unit, row: Row, connector: FetchingConnector, claim: Claim, trace: str
) -> None:
    row = await _as_configured(config, unit, row, connector)
    start_by, timeout = unit.now + config.delivery.lease_seconds, connector.spec.timeout_seconds
    poll = Poll(
        mailbox=row.mailbox,
        position=position_of(row),
        since=row.since,
        max_mail_bytes=config.limits.file_bytes,
        past_refusal=row.fault == "mail_refused" and row.failures >= _MOST_REFUSALS,
        until=start_by + timeout,
    )
    try:
        request = connector.poll(poll)
    except CredentialUnavailable:
        await fail(unit, row, connector, "credential_unavailable")
        return
    id_ = add_lease(unit, row, claim, trace, "poll", request, start_by, timeout)
    await mailbox_positions.change(unit, row, lease_id=id_, due_at=poll.until + _MARGIN_SECONDS)


async def lease_polls(
    broker: Broker, unit: Unit, pairs: Sequence[tuple[Claim, Row]]
) -> list[tuple[Claim, Row]]:
    """Answer the claims whose locked order is a poll's, and give back the rest."""
    ours = {step.subject: (claim, step) for claim, step in pairs if step.context == step_queue.POLL}
    if ours:
        pauses = await controls.pauses_before_leasing(unit, {s.account for _, s in ours.values()})
        for _, step in ours.values():
            unit.finish_step(step)
        for row in await mailbox_positions.lock(unit, ours):
            (claim, step), connector = ours[row.id], connector_of(broker.config, row)
            if connector is None or await is_paused(unit, pauses, row.account):
                await mailbox_positions.change(unit, row, due_at=unit.now)
            else:
                await _lease(broker.config, unit, row, connector, claim, step.traceparent)
    return [(claim, step) for claim, step in pairs if step.context != step_queue.POLL]


async def _move_on(unit: Unit, row: Row, outcome: PollOutcome, to: Position) -> Row:
    before = position_of(row)
    if before and (to.validity != before.validity or to.uid < before.uid):
        _log.info("a mailbox was renumbered, and is read again mailbox=%s", row.mailbox)
        row = await _start_over(unit, row)
    if outcome.skipped:
        said = (
            "old mail was left on the server mailbox=%s count=%d It arrived before %s. "
            "To take it, set `since` on the mailbox's connector to an earlier date."
        )
        about = row.mailbox, outcome.skipped, _in_words(row.since)
        unit.after_commit.append(partial(_log.warning, said, *about))
    moved = {"position": to.model_dump_json(), "skipped": row.skipped + outcome.skipped}
    if to != before:
        # Failures are counted at one position, since a mail is given up by that count.
        moved["failures"] = 0
    return await mailbox_positions.change(unit, row, **moved)


async def _record(
    broker: Broker, unit: Unit, row: Row, connector: FetchingConnector, outcome: PollOutcome
) -> None:
    mails = [
        FetchedMail(each.identity, each.content, each.envelope, each.received_at.timestamp())
        for each in outcome.mails
    ]
    await keep(broker, unit, row, mails)
    was_silent = row.succeeded_at is None or poll_faults.is_failing(row)
    if outcome.position:
        row = await _move_on(unit, row, outcome, outcome.position)
    if outcome.fault:
        if outcome.fault == "authentication_failed":
            connector.credential_refused(row.account)
        await fail(unit, row, connector, outcome.fault)
        return
    if was_silent and connector.spec.host:
        _log.info("a mailbox is being read mailbox=%s since=%s", row.mailbox, _in_words(row.since))
    await mailbox_positions.change(
        unit,
        row,
        lease_id=None,
        due_at=unit.now + (0 if outcome.more else connector.spec.poll_seconds),
        caught_up_at=row.caught_up_at if outcome.more else unit.now,
        succeeded_at=unit.now,
        failures=0,
    )


async def record_polls(broker: Broker, unit: Unit, outcomes: Sequence[PollOutcome]) -> None:
    """Only the first outcome of a mailbox's current lease counts."""
    first = {outcome.step_id: outcome for outcome in reversed(outcomes)}
    rows = await mailbox_positions.lock_leased(unit, first)
    # Two mailboxes may have the same mails in another order, and would wait for each other's keys.
    await unit.lock(*(f"keep mail {row.account}" for row in rows if first[row.lease_id].mails))
    for row in rows:
        if connector := connector_of(broker.config, row):
            await _record(broker, unit, row, connector, first[row.lease_id])
        else:
            await mailbox_positions.change(unit, row, lease_id=None, due_at=unit.now)
        unit.stages.add(SIGNAL)
