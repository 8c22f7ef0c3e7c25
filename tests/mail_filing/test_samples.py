"""`init` and `up` alone give a newcomer drafts to review, and the samples go when they should."""

import shutil

import pytest

from sluicegate._commands.local.init_workspace import init
from sluicegate._commands.local.run_embedded import _with_samples
from sluicegate._embedded import sample_desk
from sluicegate._embedded.scratch_workspace import scratch_workspace
from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import OWNER, Workspace
from sluicegate._embedded.workspace_config import configuration
from tests.checking.editing import MAIN, edit
from tests.support.api import Api
from tests.support.waiting import eventually


@pytest.fixture
def workspace(tmp_path):
    init(tmp_path, with_mailbox=True)
    return Workspace(tmp_path)


def ann(workspace, url):
    return Api(url, workspace.issuer().token("acme", "ann", ["agent", "curator"]))


async def current_articles(api):
    return [each for each in (await api.ok("GET", "/v1/library"))["items"] if each["current"]]


@pytest.mark.slow
async def test_the_samples_become_drafts_once_and_are_retired_when_deleted(workspace):
    async with _with_samples(workspace, 0) as url:
        api = ann(workspace, url)

        async def ended():
            tasks = (await api.ok("GET", "/v1/tasks?state=completed"))["items"]
            return len(tasks) == 6 and tasks

        held = [a["arguments"] for task in await eventually(ended, 120) for a in task["actions"]]
        drafts = {each["to"]: each["body"] for each in held}
        assert "5 working days" in drafts["maya@example.org"]
        assert "citric acid" in drafts["jonas@example.net"] and len(drafts) >= 4
        await api.ok("POST", f"/v1/documents/{(await current_articles(api))[0]['id']}/retire")

    shutil.rmtree(workspace.inbox)
    async with embedded(workspace) as url:
        api, config = ann(workspace, url), configuration(workspace)
        await sample_desk.keep_in_step(workspace, config, url)
        assert len(await current_articles(api)) == 4 and not list(workspace.inbox.rglob("*.eml"))
        shutil.rmtree(workspace.samples / "help-centre")
        await sample_desk.keep_in_step(workspace, config, url)
        assert await current_articles(api) == []


@pytest.mark.slow
async def test_a_reload_that_makes_mail_real_retires_the_samples(workspace):
    async with _with_samples(workspace, 0) as url:
        api, owner = ann(workspace, url), Api(url, workspace.issuer().token(OWNER, "o", ["admin"]))
        await eventually(lambda: current_articles(api), 120)
        edit(workspace.folder, MAIN, 'type = "smtp"', 'type = "smtp"\nhost = "127.0.0.1"')
        await owner.ok("POST", "/v1/configuration/reload", json={})

        async def are_retired():
            return not await current_articles(api)

        await eventually(are_retired, 120)


@pytest.mark.parametrize("type_", ["imap", "smtp"])
def test_no_sample_is_wanted_once_mail_is_real(workspace, monkeypatch, type_):
    assert sample_desk.are_wanted(workspace, configuration(workspace))
    monkeypatch.setenv("MAIL_PASSWORD", "secret")
    login = 'host = "127.0.0.1"\nusername = "u"\npassword_env = "MAIL_PASSWORD"'
    edit(workspace.folder, MAIN, f'type = "{type_}"', f'type = "{type_}"\n{login}')
    assert not sample_desk.are_wanted(workspace, configuration(workspace))


def test_a_workspace_with_no_mailbox_has_no_samples(tmp_path):
    init(tmp_path, with_mailbox=False)
    with scratch_workspace() as scratch:
        for each in (scratch, Workspace(tmp_path)):
            config = configuration(each)
            assert not (config.mailboxes or sample_desk.are_wanted(each, config))
