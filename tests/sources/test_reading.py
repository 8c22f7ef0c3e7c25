"""From a Kafka record to what it asks for. No database is needed."""

import base64
import json
import shutil
from importlib.resources import files

import pytest

from sluicegate_broker.app.caller import Caller
from sluicegate_broker.app.messages import Unfit
from sluicegate_broker.broker import Broker
from sluicegate_broker.config.folder import load
from sluicegate_broker.entry.kafka.mapping import wanted
from sluicegate_broker.entry.kafka.reading import Place, read
from tests.sources.company import CLAIM, CLAIMS, example, frame, ticket
from tests.support.lone_broker import _NO_SERVER

TEXT = json.dumps(ticket())
BINARY = {"ce_specversion": "1.0", "ce_id": "e-1001", "ce_source": "/helpdesk"}
BINARY |= {"ce_type": "ticket.opened", "content-type": "application/json; charset=utf-8"}
SCANS = """
[sources.helpdesk.on."scan.made"]
record = { kind = "ticket", id = "/subject" }
documents = [
  { base64 = "/data_base64", name = { value = "scan.pdf" }, audience = "staff" },
  { text = "/data/note", required = false },
]
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = shutil.copytree(files("sluicegate") / "starter", tmp_path_factory.mktemp("c") / "c")
    with (folder / "sluicegate.toml").open("a") as out:
        out.write(example("Sources", "toml") + SCANS + CLAIMS.format(account="acme"))
    return load(folder, _NO_SERVER)


@pytest.fixture
def asks(loaded):
    def asks(body, name="helpdesk", **headers):
        source = loaded.sources[name]
        encoded = [(key, value.encode("latin-1")) for key, value in headers.items()]
        message = read(source, frame(body, headers=encoded))
        try:
            if message.fault:
                raise message.fault
            caller = Caller(Broker(loaded, None, b"", None), source.session)
            return message.rule and wanted(caller, message.rule, message.content)
        except Unfit as fault:
            return fault.code, fault.pointer

    return asks


def test_both_modes_of_a_cloud_event_are_one_message(asks, loaded):
    structured = asks(TEXT, **{"content-type": "application/cloudevents+json"})
    assert structured.record == "ticket/42"
    assert structured.push == {
        "customer_email": "customer@example.com",
        "subject": "My refund",
        "_version": 1,
    }
    assert structured == asks(TEXT) == asks(f"\ufeff{TEXT}\r\n") == asks(ticket()["data"], **BINARY)
    headers = [(name, value.encode()) for name, value in BINARY.items()]
    frames = frame(TEXT), frame(ticket()["data"], headers=[*headers, ("other", None)])
    one, other = (read(loaded.sources["helpdesk"], each) for each in frames)
    assert (one.identity, one.substance) == (other.identity, other.substance)


def test_a_binary_body_can_be_a_file(asks):
    headers = {"ce_type": "scan.made", "ce_subject": "42", "content-type": "application/pdf"}
    asked = asks(b"%PDF\xff", **BINARY | headers)
    form = {"file": "scan.pdf", "record": "ticket/42", "audience": "staff", "message": False}
    assert (asked.push, asked.uploads, asked.task) == (None, [(b"%PDF\xff", form)], None)


def test_a_type_with_no_rule_is_not_read_further(asks):
    assert asks(b"\0not JSON", **BINARY | {"ce_type": "ticket.closed"}) is None


@pytest.mark.parametrize("encode", [base64.encodebytes, base64.urlsafe_b64encode])
def test_base64_as_mail_systems_write_it(asks, encode):
    content = bytes(range(256))
    attachment = {"name": "C:\\scans\\a.png", "content": encode(content).decode().rstrip("=")}
    data, form = asks(ticket(attachments=[attachment])).uploads[1]
    assert (data, form["file"]) == (content, "a.png")


@pytest.mark.parametrize(
    ("body", "code", "pointer"),
    [
        pytest.param(*case, id=f"{number}-{case[1]}")
        for number, case in enumerate(
            [
                (b"", "empty", None),
                (TEXT[:-1], "invalid_json", None),
                (TEXT.encode("utf-16"), "invalid_json", None),
                ("[" * 1_000, "invalid_json", None),
                (TEXT.replace("My refund", "\\ud800"), "invalid_json", None),
                (TEXT.replace('"version"', '"id": 7, "version"'), "duplicate_key", None),
                (ticket(body="x" * 2**20), "too_large", None),
                (ticket(more=[0] * 50_001), "too_large", None),
                ([ticket()], "not_a_cloud_event", "/specversion"),
                (ticket() | {"specversion": "0.3"}, "not_a_cloud_event", "/specversion"),
                (ticket(""), "missing_value", "/id"),
                (ticket() | {"data": "text"}, "missing_value", "/data/id"),
                (ticket(id=True), "wrong_type", "/data/id"),
                (ticket(id="a/b"), "invalid_record_id", "/data/id"),
                (ticket(email=None), "missing_value", "/data/email"),
                (ticket(subject="a\r\nBcc: x@example.com"), "invalid_field", "/data/subject"),
                (ticket(subject=["a"]), "invalid_field", "/data/subject"),
                (ticket(version=None), "missing_value", "/data/version"),
                (ticket(version=0), "invalid_version", "/data/version"),
                (ticket(version=1.5), "invalid_version", "/data/version"),
                (ticket(version="2030-01-31T09:30:00"), "invalid_version", "/data/version"),
                (ticket(body={"text": "a"}), "wrong_type", "/data/body"),
                (ticket(attachments={"name": "a"}), "wrong_type", "/data/attachments"),
                (ticket(attachments=[{}] * 32), "too_many_documents", None),
                (
                    ticket(attachments=[{"name": "a", "content": "é!"}]),
                    "invalid_base64",
                    "/data/attachments/0/content",
                ),
                (
                    ticket(attachments=[{"name": "..", "content": "YQ=="}]),
                    "invalid_file_name",
                    "/data/attachments/0/name",
                ),
            ]
        )
    ],
)
def test_a_refusal_names_its_cause(asks, body, code, pointer):
    assert asks(body) == (code, pointer)


def test_headers_that_could_be_read_two_ways_are_refused(asks, loaded):
    assert asks(TEXT, **BINARY | {"ce_id": "\xff"}) == ("invalid_headers", None)
    twice = frame(TEXT, headers=[("ce_id", b"a"), ("ce_id", b"b")])
    assert read(loaded.sources["helpdesk"], twice).fault.code == "invalid_headers"


def test_money_is_read_exactly_and_never_guessed(asks):
    exact = "12345678901234.57"
    assert asks(CLAIM.replace("420.10", exact), "core").push["assessed_amount"] == exact
    for amount in ("1.234", "1e999999", "-1", "0.30000000000000004"):
        assert asks(CLAIM.replace("420.10", amount), "core") == ("invalid_field", "/amount")
    assert asks(CLAIM.replace("EUR", "XXX"), "core") == ("invalid_field", "/currency")


def test_a_number_means_the_same_however_it_is_written(asks):
    for amount in ("420.1", "420.100", "4.201E2"):
        assert asks(CLAIM.replace("420.10", amount), "core").push["assessed_amount"] == "420.1"
    assert asks(ticket(id=42.0, version=1.0)) == asks(ticket(id="42", version="1"))
    assert asks(CLAIM.replace("420.10", "1e" + "9" * 30), "core") == ("invalid_json", None)


def test_a_document_that_is_not_required_may_be_empty(asks):
    note = ticket(note="") | {"type": "scan.made", "subject": "42", "data_base64": "YQ=="}
    assert [content for content, _ in asks(note).uploads] == [b"a"]
    assert [content for content, _ in asks(note | {"data": {"note": "b"}}).uploads] == [b"a", b"b"]


def test_a_time_is_a_version_whatever_its_zone(asks):
    utc = asks(CLAIM, "core").push["_version"]
    later = asks(CLAIM.replace("09:30:00Z", "10:30:00.001+01:00"), "core").push["_version"]
    assert later == utc + 1_000


def test_with_no_id_a_message_is_known_by_its_place_time_and_body(loaded):
    source = loaded.sources["core"].model_copy(update={"id": None})
    others = [frame(CLAIM + " "), *(frame(CLAIM, **{k: 1}) for k in ("offset", "timestamp"))]
    frames = [frame(CLAIM), frame(CLAIM), frame(CLAIM, partition=1), *others]
    assert len({read(source, each).identity for each in frames}) == 5


def test_pointers_are_as_rfc_6901_has_them():
    place = Place({"a/b": {"~1": [5, 6]}, "": 7})
    pointers = ("/a~1b/~01/1", "/", "/a~1b/~01/01", "/a~1b/~01/-1", "//x")
    assert [place.at(each).value for each in pointers] == [6, 7, None, None, None]
