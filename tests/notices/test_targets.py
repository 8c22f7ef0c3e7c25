"""The `[notices.NAME]` tables."""

import re
from pathlib import Path

import pytest

from sluicegate import _policy_check
from sluicegate._embedded.workspace import Workspace
from sluicegate_broker.config.folder import Files, Invalid, load
from sluicegate_broker.config.policy.validation import validate
from sluicegate_broker.connectors import Sinks
from sluicegate_contracts import SmtpServer

SINK = Sinks(SmtpServer(host="127.0.0.1", port=1, tls="none"), "http://127.0.0.1:1")
MAIL = 'connector = "mail"\nto = "a@example.com"\n'
THEIRS = """
[connectors.theirs]
type = "http"
accounts = ["theirs", "acme"]
credentials.theirs = { type = "bearer", secret_env = "THEIR_TOKEN" }
"""


@pytest.fixture
def main(tmp_path):
    Workspace(tmp_path).create()
    return tmp_path / "sluicegate.toml"


def add(main, keys):
    main.write_text(f"{main.read_text()}{THEIRS}\n[notices.team]\n{keys}")
    return main.parent


@pytest.mark.parametrize(
    ("keys", "line", "cause"),
    [
        ('connector = "pigeon"', "connector", "sluicegate.toml has no [connectors.pigeon]"),
        ('connector = "mail"', "[notices", "need `to`"),
        (f'{MAIL}path = "/planted"', "[notices", "need `to`, and no `path`"),
        ('connector = "claims"\nto = "a@example.com"', "[notices", "need `path` or `path_env`"),
        ('connector = "mail"\nto = "a@example.com, b@example.com"', "to", "one plain address"),
        ('connector = "claims"\npath = "@planted.example/"', "path", "must start with /"),
        ('connector = "claims"\npath = "/planted/%2e%2e/x"', "path", "must start with /"),
        ('connector = "claims"\npath_env = "/planted"', "path_env", "must name a variable"),
        (f'{MAIL}events = ["done"]', "events", "must be 'held', 'expiring' or 'unknown'"),
        (f"{MAIL}hours_before_expiry = 72", "hours_before", "less than limits.approval_hours"),
        ('connector = "theirs"\npath = "/"\naccounts = ["acme"]', "accounts", "not serve 'acme'"),
        ('connector = "theirs"\npath = "/"\naccounts = ["bank"]', "accounts", "not serve 'bank'"),
    ],
)
def test_check_names_the_line_and_the_cause(main, keys, line, cause):
    with pytest.raises(Invalid) as refused:
        _policy_check.examine(add(main, keys))
    (fault,) = refused.value.faults
    assert (fault.path, fault.text[:12]) == (main, "notices.team")
    assert main.read_text().splitlines()[fault.line - 1].startswith(line)
    assert cause in fault.text
    assert "planted" not in fault.text


def test_a_secret_path_is_read_at_the_start_and_never_quoted(main, monkeypatch):
    folder = add(main, 'connector = "claims"\npath_env = "SLUICEGATE_HOOK"')
    validate(folder)
    with pytest.raises(Invalid, match="the variable SLUICEGATE_HOOK is not set"):
        load(folder, SINK)
    monkeypatch.setenv("SLUICEGATE_HOOK", "https://planted.example/hook")
    with pytest.raises(Invalid, match="SLUICEGATE_HOOK must start with /") as refused:
        load(folder, SINK)
    assert "planted" not in str(refused.value)


def test_guarantee_1_a_target_serves_no_account_by_default(main):
    assert load(add(main, MAIL), SINK).notices_for("acme") == {}


def test_guarantee_1_an_open_target_is_reported_and_serves_only_its_connectors_accounts(main):
    loaded = load(add(main, 'connector = "theirs"\npath = "/"\naccounts = ["*"]'), SINK)
    assert "notices team" in loaded.open_to_every_account()
    assert [a for a in ("theirs", "acme", "bank") if loaded.notices_for(a)] == ["theirs"]


def test_the_starter_sends_none_until_its_example_is_uncommented(main):
    assert load(main.parent, SINK).notices == {}
    text = main.read_text()
    example = re.search(r"# \[notices.*?\n\n", text, re.DOTALL)[0]
    main.write_text(text.replace(example, example.replace("# ", "")))
    assert list(load(main.parent, SINK).notices_for("acme")) == ["reviewers"]


def test_the_manuals_example_holds(main):
    manual = (Path(__file__).parents[2] / "docs/reference/actions.md").read_text()
    example = re.search(r"```toml\n(\[notices.*?)```", manual, re.DOTALL)[1]
    main.write_text(main.read_text() + example)
    files = Files(main.parent)
    assert (files.faults, list(files.main.notices)) == ([], ["reviewers", "chat"])
