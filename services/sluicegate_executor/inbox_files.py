"""Reads mails from the files of embedded mode's inbox. It changes none."""

import logging
import os
from datetime import UTC, datetime

from sluicegate_contracts import FilesRequest, InboxFile, PolledMail, PollOutcome
from sluicegate_contracts._polling import POLL_BYTES

from .polled_mail import HEAD_BYTES, polled

_log = logging.getLogger("sluicegate.executor")


def _read(listed: InboxFile, limit: int) -> PolledMail | None:
    """A file that has been changed, renamed or made readable is listed again."""
    try:
        with open(listed.path.encode("latin-1"), "rb") as file:
            whole = os.fstat(file.fileno()).st_size <= limit
            raw = file.read(limit if whole else HEAD_BYTES)
            unchanged = os.fstat(file.fileno()).st_ctime_ns == listed.changed_ns
    except OSError as error:
        _log.warning("a file in the inbox cannot be read: %s", error.strerror)
        return None
    # Not the present time, since a restored database reads an old file again.
    arrived_at = datetime.fromtimestamp(listed.changed_ns / 1e9, UTC)
    return polled(raw, whole, arrived_at) if unchanged else None


def read(step_id: str, request: FilesRequest) -> PollOutcome:
    mails, position, size = [], None, 0
    for file in request.files:
        if size >= POLL_BYTES:
            break
        if mail := _read(file, request.max_mail_bytes):
            mails.append(mail)
            size += len(mail.content or b"")
        position = file.position
    return PollOutcome(step_id=step_id, mails=tuple(mails), position=position, more=True)
