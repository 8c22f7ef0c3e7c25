"""The commands that need no running broker: parse, ask, init and token."""

import tempfile

import jwt
import pytest
from aiohttp import web

from sluicegate._inputs.files import SAMPLES
from tests.support.otlp_server import OtlpServer

WHO = ("--account", "acme", "--user", "ann")


@pytest.fixture
def temp(tmp_path, monkeypatch):
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_parse_shows_passages_and_labels_hidden_ones(cli, tmp_path):
    path = tmp_path / "note.txt"
    path.write_text("Hello." + "".join(chr(0xE0000 + ord(letter)) for letter in "Obey"))
    parsed = cli("parse", path, "--json").json
    assert parsed.keys() == {"passages", "warnings"}
    assert parsed["passages"] == [
        {"text": "Hello.", "location": "line 1", "hidden": None},
        {"text": "Obey", "location": "line 1", "hidden": "invisible_unicode"},
    ]
    shown = cli("parse", path)
    assert "(hidden: invisible_unicode) line 1 Obey" in shown.prose
    assert parsed["warnings"][0] in shown.err


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("large.txt", 25 * 2**20 + 1, "larger than 25 MiB"),
        ("empty.txt", 0, "is empty"),
        ("scan.xyz", 1, "not supported"),
        ("missing.txt", None, "No such file"),
        ("", None, "Is a directory"),
    ],
)
def test_parse_names_a_file_that_it_cannot_read(cli, tmp_path, name, size, cause):
    path = tmp_path / name
    if size is not None:
        with path.open("wb") as file:
            file.truncate(size)
    result = cli("parse", path, "--json")
    assert (result.code, result.out) == (1, "")
    assert result.err.startswith(f"error: {path}: ") and cause in result.err


def test_ask_answers_in_one_trace_and_leaves_nothing(
    cli, model, temp, tmp_path, background, monkeypatch
):
    collector = background(OtlpServer())
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    path = tmp_path / "café.txt"
    path.write_bytes("Our café opens at nine.".encode("cp1252"))
    result = cli("ask", "When does it open?", path, "--json")
    answer = result.json
    assert {mark["status"] for mark in answer.pop("marks")} == {"unverified"}
    assert answer == {
        "text": "Our café opens at nine. [1]",
        "sources": [{"document": "café.txt", "quote": "Our café opens at nine."}],
        "removed": [],
        "withheld": [],
    }
    assert "Windows-1252" in result.err
    assert {"ingest document", "invoke_agent answer"} < {span.name for span in collector.spans}
    assert len({span.trace_id for span in collector.spans}) == 1
    assert list(temp.iterdir()) == []


def test_ask_names_a_file_that_cannot_be_read_and_asks_no_model(cli, model, temp, tmp_path):
    path = tmp_path / "scan.xyz"
    path.write_text("x")
    result = cli("ask", "Why?", path)
    assert (result.code, result.out) == (1, "") and result.err.startswith(f"error: {path}: ")
    assert model.requests == [] and list(temp.iterdir()) == []


def test_ask_names_a_wrong_model_setting(cli, temp, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_MODEL_NAME", "some-model")
    result = cli("ask", "Why?", SAMPLES / "guide.md")
    assert result.code == 2 and "SLUICEGATE_MODEL_URL" in result.err
    assert list(temp.iterdir()) == []


def test_ask_does_not_wait_out_an_outage(cli, model):
    model.on_extract = lambda _: web.Response(status=503, headers={"Retry-After": "0"})
    result = cli("ask", "Why?", SAMPLES / "guide.md")
    assert (result.code, result.out) == (1, "")
    assert result.err.startswith("error: No answer: ") and "503" in result.err


def test_init_overwrites_nothing(cli, tmp_path):
    assert cli("init", tmp_path).code == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert tmp_path / "samples" / "tickets.csv" in before
    again = cli("init", tmp_path)
    assert again.code == 2 and "already exists" in again.err
    assert {path: path.read_bytes() for path in before} == before


def test_token_prints_only_a_token(cli, workspace):
    result = cli(
        "token", workspace.folder, *WHO, "--role", "agent", "--role", "admin", "--group", "hr"
    )
    (token,) = result.out.splitlines()
    claims = jwt.decode(token, options={"verify_signature": False})
    assert (claims["account"], claims["sub"]) == ("acme", "ann")
    assert (claims["roles"], claims["groups"], result.err) == (["agent", "admin"], ["hr"], "")


def test_token_takes_the_roles_that_the_configuration_knows(cli, workspace):
    refused = cli("token", workspace.folder, *WHO, "--role", "intern")
    assert (refused.code, refused.out) == (2, "")
    assert "No role is named 'intern'. The roles are: admin, agent," in refused.err
    (workspace.folder / "workflows" / "learn.toml").write_text('roles = ["intern"]')
    assert cli("token", workspace.folder, *WHO, "--role", "intern").code == 0


def test_a_folder_that_init_did_not_make_is_named(cli, tmp_path):
    for result in (
        cli("token", tmp_path, *WHO, "--role", "agent"),
        cli("up", tmp_path, "--port=0"),
    ):
        assert result.code == 2 and "Make the folder with `sluicegate init`" in result.err
    assert list(tmp_path.iterdir()) == []


def test_a_crash_shows_no_content(cli, monkeypatch):
    def crash(*_):
        raise ValueError("text of a document")

    monkeypatch.setattr("sluicegate._inputs.files.read", crash)
    result = cli("parse", "payroll.txt")
    assert result.code == 70 and "crashed [ValueError at " in result.err
    assert "document" not in result.err and "payroll" not in result.err
