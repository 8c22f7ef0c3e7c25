"""Extra columns, batches and interruptions."""

import asyncio
import json
import os
import signal

import pytest
from aiohttp import web

from sluicegate._client import connection
from sluicegate._commands.intake import extra_columns
from sluicegate._failure import Failure
from sluicegate._inputs import record_file
from sluicegate._inputs.files import File
from tests.cli.harness import answering

HEADER = "id,customer_email,subject"
DECLARED = ["customer_email", "subject", "note"]


def tickets(tmp_path, count, subject="Help"):
    path = tmp_path / "t.csv"
    path.write_text("\n".join([HEADER, *(f"{n},a@example.com,{subject}" for n in range(count))]))
    return path


def trimmed(content, name="t.csv"):
    rows, _ = record_file.read(File(name, content.encode()))
    return rows, extra_columns.leave_out(name, rows, DECLARED)


@pytest.mark.usefixtures("broker")
def test_an_extra_column_is_left_out_and_named(cli, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(f",{HEADER},Created At,Customer Name\n0,7,a@example.com,Help,2031-01-01,Al")
    result = cli("import", "ticket", path, "--json")
    assert (result.code, result.json["imported"]) == (0, [{"line": 2, "id": "7", "version": 1}])
    assert result.json["left_out"] == ["column 1", "created_at", "customer_name"]
    assert "Left out the column(s) column 1, created_at, customer_name" in result.err


@pytest.mark.parametrize(
    ("column", "meant"),
    [
        *((each, "_readers") for each in ("readers", "_reader", "_raeders", "Allowed Readers")),
        *((each, "note") for each in ("notes", "nte", "Agent Note")),
        ("_verison", "_version"),
    ],
)
def test_a_column_that_may_be_misspelt_refuses_the_file(column, meant):
    with pytest.raises(Failure, match=f"looks like {meant}.*Nothing was imported"):
        trimmed(f"{HEADER},{column}\n1,a@example.com,Help,x")


@pytest.mark.parametrize("column", ["version", "created", "order_id", "Customer Phone"])
def test_a_column_that_blanks_and_opens_nothing_is_extra(column):
    (row,), _ = trimmed(f"{HEADER},{column}\n1,a@example.com,Help,x")
    assert (row.fault, list(row.fields)) == (None, ["customer_email", "subject"])


def test_a_row_is_refused_if_leaving_a_value_out_would_open_or_cut_it():
    lines = ["1,a@b.c,Help,group:hr", "2,a@b.c,Help, please,", "3,a@b.c,Help,"]
    rows, _ = trimmed("\n".join([f"{HEADER},access", *lines]))
    assert "seems to name readers" in rows[0].fault and "more cells" in rows[1].fault
    assert rows[2].fault is None
    rows, _ = trimmed('{"id": 1, "note": "a"}\n{"id": 2, "notte": "a"}', "t.jsonl")
    assert rows[0].fault is None and "looks like note" in rows[1].fault


@pytest.mark.parametrize(
    ("columns", "bad", "good", "fault"),
    [
        ("_readers,readers", ",legal", "group:legal,legal", "looks like _readers"),
        ("note,notes", ",Call back", ",", "looks like note"),
        ("acl", "group: legal", "none", "seems to name readers"),
        (",note", " please,", ",Call back", "Column 4 has a value but no name"),
    ],
)
def test_each_row_is_judged_by_what_it_fills(columns, bad, good, fault):
    rows, _ = trimmed(f"{HEADER},{columns}\n1,a@b.c,Help,{bad}\n2,a@b.c,Help,{good}")
    assert fault in rows[0].fault and rows[1].fault is None


@pytest.mark.usefixtures("broker")
def test_many_long_rows_go_in_batches_that_the_broker_takes(cli, tmp_path):
    result = cli("import", "ticket", tickets(tmp_path, 700, "\u00e9" * 500))
    assert (result.code, result.out) == (0, "Imported 700 of 700 ticket record(s).\n")
    assert "of 700 rows are done" in result.err


@pytest.mark.usefixtures("broker")
def test_a_row_that_spoils_a_body_is_refused_alone(cli, tmp_path):
    subjects = ["a", "\ud800", "b", "x" * 1_100_000, "c"]
    rows = [
        {"id": n, "customer_email": "a@b.example", "subject": s} for n, s in enumerate(subjects)
    ]
    (tmp_path / "t.json").write_text(json.dumps(rows))
    result = cli("import", "ticket", tmp_path / "t.json", "--json")
    assert [row["id"] for row in result.json["imported"]] == ["0", "2", "4"]
    assert [row["id"] for row in result.json["refused"]] == ["1", "3"]


@pytest.fixture
def on_second_batch(background, monkeypatch):
    """A broker that stores every row, and does something else too when the second batch comes."""

    def start(event):
        async def handle(request):
            if request.method == "GET":
                return web.json_response({"items": [{"name": name} for name in DECLARED]})
            items = (await request.json())["items"]
            if items[0]["id"] == "500":
                await event(request)
            return web.json_response({"items": [{"version": 1, "error": None} for _ in items]})

        monkeypatch.setenv("SLUICEGATE_URL", background(answering(handle)))
        monkeypatch.setenv("SLUICEGATE_TOKEN", "token")

    return start


def test_ctrl_c_lets_the_batch_end_and_says_what_was_stored(cli, on_second_batch, tmp_path):
    async def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(0.2)

    on_second_batch(interrupt)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    result = cli("import", "ticket", tickets(tmp_path, 1_200))
    assert (result.code, result.out) == (130, "Imported 1,000 of 1,200 ticket record(s).\n")
    assert "stopped at line 1002" in result.err and "No row from there on was stored" in result.err


def test_a_lost_broker_leaves_one_batch_in_doubt(cli, on_second_batch, tmp_path, monkeypatch):
    async def hang_up(request):
        request.transport.abort()

    monkeypatch.setattr(connection, "_PAUSES", (0,))
    on_second_batch(hang_up)
    result = cli("import", "ticket", tickets(tmp_path, 1_200), "--json")
    assert (result.code, result.json["stopped_at"]) == (1, 502)
    assert len(result.json["imported"]) == len(result.json["in_doubt"]) == 500
    assert "to line 1001 got no answer, and may have been stored" in result.err
