"""Embedded mode takes mail from a folder of files."""

import asyncio
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from sluicegate_broker.connectors import inbox_folder
from tests.mail_fetching.mailbox import mail

PARTS = mail(
    "Parts", "--b\n\nHello\n--b\n\nBye\n--b--", "Content-Type: multipart/mixed; boundary=b\n"
)


@pytest.fixture
def seen_after(tmp_path, monkeypatch):
    """The names of the files that are offered so many seconds from now."""
    inbox = inbox_folder.InboxFolder(tmp_path.parent)

    def look(seconds):
        clock = SimpleNamespace(time=lambda: time.time() + seconds)
        monkeypatch.setattr(inbox_folder, "time", clock)
        inbox.look(tmp_path.name)
        return [Path(each.path).name for each in inbox.after(tmp_path.name, None)]

    return look


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files are open.")
def test_a_file_waits_while_its_writer_has_it_open_and_holds_up_no_other(tmp_path, seen_after):
    with (tmp_path / "slow.eml").open("wb", buffering=0) as file:
        file.write(mail("It looks whole"))
        (tmp_path / "quick.eml").write_bytes(PARTS)
        with (tmp_path / "quick.eml").open("rb"):
            assert seen_after(1.1) == seen_after(3_600) == ["quick.eml"]
        file.write(b"But there is more.\r\n")
    assert seen_after(1.1) == ["quick.eml", "slow.eml"]


@pytest.mark.parametrize(
    "start",
    [b"From: cleo@example.com\r\n", mail("No text")[:-30], mail("Cut")[:-5], PARTS[:-7]],
)
def test_a_file_that_looks_cut_off_waits_longer_and_is_not_lost(tmp_path, seen_after, start):
    (tmp_path / "a.eml").write_bytes(start)
    assert seen_after(10) == []
    assert seen_after(16) == ["a.eml"]


def test_a_file_that_has_grown_waits_longer(tmp_path, seen_after):
    (tmp_path / "a.eml").write_bytes(mail("It looks whole"))
    assert seen_after(-0.5) == []
    with (tmp_path / "a.eml").open("ab") as file:
        file.write(b"But there is more.\r\n")
    assert seen_after(0) == seen_after(10) == []
    assert seen_after(16) == ["a.eml"]


async def test_a_mailbox_that_is_renamed_with_its_folder_takes_nothing_again(desk):
    desk.configure()
    inbox, settings = desk.workspace.inbox, desk.workspace.folder / "sluicegate.toml"
    (inbox / "support").mkdir(parents=True)
    (inbox / "support/1.eml").write_bytes(mail("Old"))
    async with desk.running():
        await desk.has_kept(1)
    settings.write_text(settings.read_text().replace("[mailboxes.support]", "[mailboxes.help]"))
    (inbox / "support").rename(inbox / "help")
    (inbox / "help/2.eml").write_bytes(mail("New"))
    async with desk.running():
        assert await desk.has_kept(2) == [mail("Old"), mail("New")]


async def test_each_file_is_taken_once_and_whole_and_none_is_removed(desk):
    desk.configure(more="[limits]\nfile_bytes = 2000")
    inbox = desk.workspace.inbox / "support"
    (inbox / "folder.eml").mkdir(parents=True)
    os.mkfifo(inbox / "pipe.eml")
    for name in ("OLD.EML", ".hidden.eml", "notes.txt", "late.eml.part"):
        (inbox / name).write_bytes(mail(name))
        os.utime(inbox / name, (0, 0))

    async with desk.running():
        assert await desk.has_kept(1) == [mail("OLD.EML")]
        (inbox / "OLD.EML").rename(inbox / "renamed.eml")
        (inbox / "late.eml.part").rename(inbox / os.fsdecode(b"sp\xe4t.eml"))
        slow = mail("slow")
        with (inbox / "slow.eml").open("wb", buffering=0) as file:
            for byte in slow:
                file.write(bytes([byte]))
                await asyncio.sleep(0.015)
        assert (await desk.has_kept(3))[1:] == [mail("late.eml.part"), slow]

    (inbox / "z-large.eml").write_bytes(mail("large", "x" * 2_000))
    async with desk.running():
        assert (await desk.has_kept(4))[3].startswith(b"X-Not-Fetched: ")
    assert len(list(inbox.iterdir())) == 8
