"""Embedded mode's inbox. It numbers a folder's whole files as an IMAP server numbers mail."""

import glob
import itertools
import os
import re
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from sluicegate_contracts import InboxFile, Position
from sluicegate_contracts._polling import MAX_POLLED_MAILS

# A file that has changed more lately may be half written.
_SETTLE_SECONDS = 1
# The same, for one that has grown or looks cut off. Its writer may open it anew for each part.
_SLOW_SETTLE_SECONDS = 15
_EDGE_BYTES = 64 * 1024
_MULTIPART = re.compile(rb"^Content-Type:\s{0,9}multipart/", re.IGNORECASE | re.MULTILINE)
# A mail's path as the system's bytes, with the time of its last change.
File = tuple[str, int]


def _listed(folder: Path) -> dict[Path, os.stat_result]:
    """Oldest first."""
    found = {}
    for path in folder.glob("[!.]*.[eE][mM][lL]"):
        with suppress(OSError):
            if stat.S_ISREG((about := path.stat()).st_mode) and about.st_size:
                found[path] = about
    return dict(sorted(found.items(), key=lambda each: (each[1].st_mtime, each[0])))


def _open_for_writing() -> set[str]:
    """By this user's programs, as far as the system tells. Only Linux does."""
    paths = set()
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.lstat(link).st_mode & stat.S_IWUSR:
                paths.add(str(Path(link).readlink()))
    return paths


def _looks_cut_off(path: Path, size: int) -> bool:
    """It ends in its headers, in the middle of a line, or before the end of its last part."""
    with suppress(OSError), path.open("rb") as file:
        headers, gap, body = file.read(_EDGE_BYTES).replace(b"\r", b"").partition(b"\n\n")
        file.seek(max(size - _EDGE_BYTES, 0))
        end = file.read(_EDGE_BYTES)
        if _MULTIPART.search(headers):
            return not end.rstrip().endswith(b"--")
        return not (gap and body and end.endswith(b"\n"))
    return False


class InboxFolder:
    """The numbers last as long as the process. After that, each file is recognized by its bytes."""

    def __init__(self, inbox: Path | None) -> None:
        self._inbox = inbox
        self._validity = secrets.randbits(32)
        self._uids = itertools.count(1)
        self._numbered: dict[str, dict[File, int]] = {}
        # Of each file that is closed and not numbered yet, its size when it was first seen so.
        self._first_sizes: dict[str, dict[Path, int]] = {}

    def _whole(self, inbox: Path, mailbox: str) -> Iterator[File]:
        known, earlier = self._numbered.get(mailbox, {}), self._first_sizes.get(mailbox, {})
        first_sizes = self._first_sizes[mailbox] = {}
        being_written = cache(_open_for_writing)
        for path, about in _listed(inbox / mailbox).items():
            file = os.fsencode(path).decode("latin-1"), about.st_ctime_ns
            if file in known:
                yield file
            elif os.path.realpath(path) not in being_written():
                first_size, age = (
                    earlier.get(path, about.st_size),
                    abs(time.time() - about.st_ctime),
                )
                if age >= _SLOW_SETTLE_SECONDS or (
                    age >= _SETTLE_SECONDS
                    and about.st_size <= first_size
                    and not _looks_cut_off(path, about.st_size)
                ):
                    yield file
                else:
                    first_sizes[path] = first_size

    def look(self, mailbox: str) -> None:
        if self._inbox is not None:
            known = self._numbered.get(mailbox, {})
            self._numbered[mailbox] = {
                each: known.get(each) or next(self._uids)
                for each in self._whole(self._inbox, mailbox)
            }

    def after(self, mailbox: str, position: Position | None) -> tuple[InboxFile, ...]:
        last = position.uid if position and position.validity == self._validity else 0
        numbered = self._numbered.get(mailbox, {})
        waiting = sorted((uid, file) for file, uid in numbered.items() if uid > last)
        return tuple(
            InboxFile(path=path, changed_ns=at, position=Position(validity=self._validity, uid=uid))
            for uid, (path, at) in waiting[:MAX_POLLED_MAILS]
        )
