"""A whole deployment's database is put back, and its mail is taken again."""

import asyncio
import shutil

from sluicegate._commands.operations import restore
from tests.mail_fetching.mailbox import mail
from tests.support.waiting import eventually


async def test_a_file_comes_back_on_its_old_ticket_with_no_task(desk, tmp_path):
    desk.configure()
    data, inbox = desk.workspace.data, desk.workspace.inbox / "support"
    inbox.mkdir(parents=True)
    async with desk.running():
        await eventually(lambda: desk.position)
    shutil.copytree(data, tmp_path / "backup")
    (inbox / "1.eml").write_bytes(mail("Since the backup"))
    async with desk.running():
        (task,) = await eventually(lambda: desk.sql("SELECT record FROM tasks"))
    shutil.rmtree(data)
    shutil.copytree(tmp_path / "backup", data)
    deployment = restore.Deployment(folder=desk.workspace.folder, env_files=[])
    await asyncio.to_thread(restore.mark, deployment, as_json=True)

    async with desk.running() as ann:
        await eventually(lambda: desk.sql("SELECT * FROM attention"))
        (item,) = (await ann.ok("GET", "/v1/attention"))["items"]
        assert (item["code"], item["record"]) == ("before_restore", task["record"])
        assert desk.sql("SELECT * FROM tasks") == []
        (inbox / "2.eml").write_bytes(mail("After the restore"))
        (new,) = await eventually(lambda: desk.sql("SELECT record FROM tasks"))
        assert new["record"] != task["record"]
