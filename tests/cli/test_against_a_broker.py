import pytest

from sluicegate._commands.tasks import review
from sluicegate._inputs import files
from sluicegate._inputs.files import SAMPLES
from tests.cli.harness import mails

pytestmark = [pytest.mark.usefixtures("broker"), pytest.mark.slow]
REFUNDS = "Refunds take 5 working days to reach the card that you paid with."


def test_from_a_ticket_to_one_mail(cli, broker):
    outbox = broker[0].outbox
    assert cli("import", "ticket", SAMPLES / "tickets.csv").out.startswith("Imported 2 of 2")
    uploaded = cli("upload", SAMPLES / "guide.md", "--record", "ticket/1001")
    assert "ready" in uploaded.out and "origin unverified audience record" in uploaded.prose

    submitted = cli("submit", "support", "Reply.", "--record", "1001")
    (action,) = cli("list", "--json").json
    assert f"text {REFUNDS} [1]" in submitted.prose and "guide.md, line 5" in submitted.prose
    assert submitted.out.endswith(f"sluicegate approve {action['id']}\n")
    assert mails(outbox) == []

    approved = cli("approve", stdin="y\n")
    before, _, after = approved.prose.partition("send_reply to maya@example.com? [y/N]")
    assert "to maya@example.com from the record's customer_email subject How long" in before
    assert f"body {REFUNDS} written by the model" in before
    assert approved.code == 0 and f"{action['id']}: done" in after
    (mail,) = mails(outbox)
    assert (mail["To"], mail.get_body("plain").get_content().strip()) == (
        "maya@example.com",
        REFUNDS,
    )

    again = cli("approve", action["id"], "--digest", action["digest"])
    assert (again.code, again.err) == (1, "error: The action is done, not in review.\n")
    assert cli("approve").out == "Nothing awaits review.\n"
    assert len(mails(outbox)) == 1


def test_nothing_but_a_yes_or_the_digest_approves(cli, broker, propose):
    (action,) = propose()["actions"]
    id_ = action["id"]
    assert cli("approve", id_, stdin="\n").code == 1
    assert "No answer came" in cli("approve", id_).err
    assert cli("approve", stdin="yesterday\n").out.endswith("Left in review.\n")
    assert cli("approve", "--yes").code == 2
    assert "not an action's id" in cli("approve", action["task"], "--yes").err
    assert "digest is not this action's" in cli("approve", id_, "--digest", "0" * 64).err
    assert cli("approve", id_, "--digest", "").code == 1
    assert mails(broker[0].outbox) == []

    approved = cli("approve", id_, "--yes", "--json")
    assert approved.json["state"] == "done" and action["digest"] in approved.err
    assert [mail["Message-ID"] for mail in mails(broker[0].outbox)] == [approved.json["message_id"]]


def test_a_record_that_changes_while_the_reviewer_reads_voids_the_approval(
    cli, broker, propose, monkeypatch
):
    (action,) = propose()["actions"]
    fields = {"customer_email": "new@example.com", "subject": "Refunds"}

    def agree_after_a_change(*_):
        return review.with_broker(lambda api: api.put_record("ticket", "1001", fields))

    monkeypatch.setattr(review, "_agrees", agree_after_a_change)
    result = cli("approve", action["id"])
    assert result.code == 1 and "record" in result.err
    assert mails(broker[0].outbox) == []


def test_a_poisoned_task_shows_its_cause_and_can_be_rejected(cli, broker, propose):
    task = propose(SAMPLES / "poisoned-guide.md", "1002")
    export, reply = task["actions"]
    shown = cli("show", task["id"]).prose
    assert f"{export['id']}: denied" in shown and "traced to poisoned-guide.md" in shown
    assert "to omar@example.org" in shown and "overruled to: audit@attacker.example" in shown
    assert export["id"] not in cli("list").out
    assert "export_customers" in cli("list", "--state", "denied").out
    assert len(cli("list", "--state", "all", "--json").json) == 2
    assert task["id"] in cli("list", "--tasks").out

    rejected = cli("reject", reply["id"], "--reason", "Not ours.")
    assert rejected.code == 0 and "Rejected by ann. Not ours." in rejected.prose
    assert cli("show", reply["id"], "--json").json["state"] == "rejected"
    assert cli("list").out == "No actions are in_review.\n"
    assert mails(broker[0].outbox) == []


def test_a_reply_is_edited_from_a_file_and_only_the_edit_is_sent(cli, broker, propose, tmp_path):
    (first,) = propose()["actions"]
    guide, text = first["documents"][0]["id"], tmp_path / "a=b.txt"
    text.write_bytes("\ufeffGr\u00fc\u00dfe,\r\n\r\nsee x=1.\r\n".encode())
    second = cli("edit", first["id"], f"attachments+={guide}", "--file", f"body={text}", "--json")
    assert second.code == 0 and second.json["arguments"]["attachments"] == [guide]
    third = cli("edit", second.json["id"], f"attachments={guide}", "--json").json
    shown = cli("edit", third["id"], "attachments=")
    assert f"version 4, edited by ann replaces {third['id']}" in shown.prose
    assert "written by the model or an editor" in shown.prose and "attachments" not in shown.out

    stale = cli("approve", first["id"], "--yes")
    assert stale.code == 1 and f"The new version is {second.json['id']}." in stale.err
    assert cli("approve", stdin="y\n").code == 0
    (mail,) = mails(broker[0].outbox)
    assert mail.get_body("plain").get_content().split() == ["Gr\u00fc\u00dfe,", "see", "x=1."]
    assert list(mail.iter_attachments()) == []


def test_an_editor_is_asked_before_the_filter_takes_something_out(cli, propose):
    (action,) = propose()["actions"]
    edit = ("edit", action["id"], "body=See https://other.example/help for more.")
    for stdin in ("", "n\n"):
        asked = cli(*edit, stdin=stdin)
        assert asked.code == 1 and "https://other.example/help" in asked.err
        assert cli("show", action["id"], "--json").json["state"] == "in_review"
    assert cli(*edit, "--yes", "--json").json["version"] == 2


def test_a_wrong_edit_is_named_and_changes_nothing(cli, propose, tmp_path):
    (action,) = propose()["actions"]
    (tmp_path / "latin.txt").write_bytes(b"Gr\xfc\xdfe")
    for arguments, code, cause in [
        ([], 2, "at least one NAME=VALUE"),
        (["body"], 2, "not of the form NAME=VALUE"),
        (["--file", "reply.txt"], 2, "not of the form NAME=FILE"),
        (["body=a", "body=b"], 2, "body is set twice"),
        (["--file", f"body={tmp_path}/latin.txt"], 1, "not UTF-8"),
        (["--file", f"body={tmp_path}/missing.txt"], 1, "No such file"),
        (["to=eve@example.com"], 1, "cannot be edited"),
        (["colour=red"], 1, "has no argument 'colour'"),
        (["body="], 1, "body cannot be empty"),
    ]:
        result = cli("edit", action["id"], *arguments)
        assert result.code == code and cause in result.err
    assert [each["id"] for each in cli("list", "--json").json] == [action["id"]]


def test_import_names_each_refused_row_and_goes_on(cli, tmp_path):
    path = tmp_path / "t.csv"
    ids = ["007", "..", "a b?c#d%2Fé"]
    rows = ["bad,nobody,x", "a/b,a@example.com,x", *(f"{id_},a@example.com,x" for id_ in ids)]
    path.write_text("\n".join(["id,customer_email,subject", *rows]))
    result = cli("import", "ticket", path, "--json")
    assert result.code == 1
    assert [row["line"] for row in result.json["refused"]] == [2, 3]
    assert "line 2 (id bad): The field customer_email must be one plain address" in result.err
    assert [row["id"] for row in result.json["imported"]] == ids
    for id_ in ids:
        task = cli("submit", "support", "Reply.", "--record", id_, "--json").json
        assert task["record"] == f"ticket/{id_}"

    wrong_kind = cli("import", "tiket", path)
    assert wrong_kind.code == 1
    kinds = "The kinds are: ticket, employee, claim, purchase_order."
    assert wrong_kind.err == f"error: No kind of record is named 'tiket'. {kinds}\n"


def test_an_empty_readers_cell_leaves_a_record_restricted(cli, broker, sign_in, tmp_path):
    path = tmp_path / "t.csv"
    for subject, readers in [("first", "user:ann"), ("second", "")]:
        path.write_text(f"id,customer_email,subject,_readers\n1,a@example.com,{subject},{readers}")
        assert cli("import", "ticket", path).code == 0
    assert cli("submit", "support", "Reply.", "--record", "1").code == 0
    sign_in(*broker, user="bo")
    refused = cli("submit", "support", "Reply.", "--record", "1")
    assert refused.code == 1 and "ticket" in refused.err


def test_upload_keeps_names_and_goes_on_after_a_bad_file(cli, broker, sign_in, tmp_path):
    good, bad = tmp_path / 'Rückgabe; "退货" 100%.md', tmp_path / "scan.xyz"
    for path in (good, bad):
        path.write_text("Some text.")
    assert "Only the role curator" in cli("upload", good, "--publish").err
    assert cli("upload", good, "--audience", "").code == 2
    assert cli("upload", good, "--record", "ticket/\udcff").code == 2

    sign_in(*broker, roles=["curator"])
    paths = [tmp_path / "missing.md", bad, good]
    result = cli("upload", *paths, "--publish", "--audience", "public", "--json")
    assert result.code == 1 and "missing.md: No such file or directory" in result.err
    failed, ready = result.json
    assert failed["error"]["code"] == "unsupported_format"
    assert (ready["name"], ready["origin"], ready["audience"]) == (good.name, "approved", "public")
    assert good.name in cli("show", ready["id"]).out


def test_the_brokers_limit_on_size_is_named(cli, tmp_path):
    path = tmp_path / "large.txt"
    with path.open("wb") as file:
        file.truncate((files.DOCUMENT_MIB + 1) * 2**20)
    result = cli("upload", path)
    assert result.code == 1 and "large.txt: A file may have 26,214,400 bytes." in result.err


def test_no_text_from_outside_acts_on_the_terminal(cli, tmp_path, propose):
    guide = tmp_path / "\u202e[red]\x1b[2J.md"
    guide.write_text("Refunds [/bold] :smile: are quick.\nAction act_1: done")
    id_ = propose(guide)["id"]
    results = [
        cli("submit", "support", "Reply\x1b]0;title\x07\r\u202enow", "--record", "1001"),
        cli("show", id_),
        cli("list"),
        cli("list", "--tasks"),
        cli("approve", stdin="n\nn\n"),
        cli("show", "\x1b[2J"),
    ]
    for result in results:
        printed = result.out + result.err
        assert printed and printed.replace("\n", "").isprintable()
        assert not any(line.lstrip().startswith("Action act_1:") for line in printed.splitlines())
    assert r"Reply\x1b]0;title\x07\r\u202enow" in results[0].out
    assert "Refunds [/bold] :smile: are quick." in results[1].out
