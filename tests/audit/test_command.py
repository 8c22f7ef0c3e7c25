"""`sluicegate recall`, against embedded mode."""

import pytest

from sluicegate._inputs.files import SAMPLES
from tests.cli.conftest import _shared_broker, broker, cli, propose, sign_in  # noqa: F401
from tests.cli.harness import mails

pytestmark = pytest.mark.slow


def test_it_previews_recalls_lists_what_ran_and_lifts(cli, broker, sign_in, propose):  # noqa: F811
    first = propose()
    document = first["documents"][0]["id"]
    sent = cli("approve", first["actions"][0]["id"], "--yes", "--json").json
    (held,) = cli("submit", "support", "Reply.", "--record", "1001", "--json").json["actions"]
    refused = cli("recall", document)
    assert refused.code == 1 and "admin or curator" in refused.err

    sign_in(*broker, user="ada", roles=("admin", "agent", "reviewer"))
    assert "2 exposed, 1 to freeze" in cli("recall", document, "--preview").prose
    assert cli("show", held["id"], "--json").json["state"] == "in_review"
    done = cli("recall", document)
    assert done.code == 0 and "2 exposed, 1 frozen" in done.prose
    assert "2 in all, 2 taken now" in done.prose
    assert sent["message_id"] in done.out and held["id"] not in done.out
    assert cli("approve", held["id"], "--yes").code == 1
    assert len(mails(broker[0].outbox)) == 1
    again = cli("recall", document, "--json").json
    assert (again["frozen"], [each["id"] for each in again["ran"]]) == (0, [sent["id"]])
    assert again["made"] == [again["ran"][0]["filed"]] and again["made"][0] in done.out

    assert cli("upload", SAMPLES / "guide.md").code == 1
    assert cli("recall", document, "--lift", "--json").json["recalled_at"] is None
    assert cli("upload", SAMPLES / "guide.md").code == 0
    assert (
        cli("recall", held["id"]).code == cli("recall", document, "--lift", "--preview").code == 2
    )
