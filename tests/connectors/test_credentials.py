"""Secrets from variables and files, their rotation, and whose they are."""

import os

import pytest

from sluicegate_broker.connectors import CredentialUnavailable
from tests.connectors.making import BASE, connector, request, send
from tests.support.payment_server import PaymentServer

SECRET = "planted-secret"
FROM_FILE = 'credential = { type = "bearer", secret_file = "secret" }'
URL = f'url = "{BASE}"\n'


@pytest.mark.parametrize(
    ("keys", "name", "value"),
    [
        ('type = "bearer"', "Authorization", "Bearer open sesame"),
        ('type = "header", name = "X-Api-Key"', "X-Api-Key", "open sesame"),
        # The example of RFC 7617.
        (
            'type = "basic", username = "Aladdin"',
            "Authorization",
            "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==",
        ),
    ],
)
async def test_the_server_gets_the_credential(monkeypatch, keys, name, value):
    monkeypatch.setenv("BANK", "open sesame")
    async with PaymentServer() as bank:
        via = connector(f'url = "{bank.url}"\ncredential = {{ {keys}, secret_env = "BANK" }}')
        await send(made := request(via))
    assert [got.headers[name] for got in bank.requests] == [value]
    assert "sesame" not in repr([via, made])


def test_a_swapped_link_rotates_the_secret_and_voids_nothing(tmp_path):
    def mount(version, content):
        (tmp_path / version).mkdir()
        (tmp_path / version / "secret").write_bytes(content)
        (tmp_path / "..new").symlink_to(version)
        (tmp_path / "..new").rename(tmp_path / "..data")

    (tmp_path / "secret").symlink_to("..data/secret")
    mount("v1", b"one\n")
    via = connector(URL + FROM_FILE, tmp_path)
    revision = via.revision("acme")
    assert request(via).credential.value == "Bearer one"
    mount("v2", b"\xef\xbb\xbftwo\r\n")
    assert request(via).credential.value == "Bearer two"
    assert connector(URL + FROM_FILE, tmp_path).revision("acme") == revision


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b" \n", "is empty"),
        (f"{SECRET}\nX: y".encode(), "one line"),
        (f"{SECRET}é".encode(), "ASCII"),
        (SECRET.encode("utf-16"), "UTF-8"),
        (SECRET.encode() * 2_000, "over 8,192"),
        (os.mkfifo, "regular file"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_stops_a_start_and_only_pauses_a_running_broker(tmp_path, caplog, content, why):
    file = tmp_path / "secret"
    file.write_text("good")
    via = connector(URL + FROM_FILE, tmp_path)
    file.unlink()
    if content is not None:
        file.write_bytes(content) if isinstance(content, bytes) else content(file)
    with pytest.raises(CredentialUnavailable, match="cannot be read") as paused:
        request(via)
    with pytest.raises(ValueError, match=f"credential.secret_file: .*{why}") as stopped:
        connector(URL + FROM_FILE, tmp_path)
    assert why in caplog.text
    assert SECRET not in f"{paused.value} {stopped.value} {caplog.text}"
    file.unlink(missing_ok=True)
    file.write_text("better")
    assert request(via).credential.value == "Bearer better"


def test_guarantee_1_an_account_gets_its_own_credential_or_none(tmp_path):
    keys = URL
    for account in ("acme", "other"):
        (tmp_path / account).write_text(f"of-{account}")
        keys += f'credentials.{account} = {{ type = "bearer", secret_file = "{account}" }}\n'
    own = connector(keys, tmp_path)
    assert request(own, account="acme").credential.value == "Bearer of-acme"
    assert request(own, account="other").credential.value == "Bearer of-other"
    assert own.revision("acme") != own.revision("other")
    shared = connector(URL + FROM_FILE.replace('"secret"', '"acme"'), tmp_path, accounts='["acme"]')
    for via in (own, shared, connector(URL + "credentials = {}")):
        for account in ("third", "*"):
            assert not via.spec.serves(account)
            with pytest.raises(CredentialUnavailable, match="does not serve"):
                request(via, account=account)


def test_guarantee_7_the_revision_follows_the_url_and_the_identity(monkeypatch):
    for name in "AB":
        monkeypatch.setenv(name, "same")
    oauth = 'type = "oauth", secret_env = "A", token_url = "https://login.example.com'
    credentials = (
        *('type = "bearer", secret_env = "A"', 'type = "bearer", secret_env = "B"'),
        *(f'type = "basic", secret_env = "A", username = "{user}"' for user in "uv"),
        *(f'{oauth}{path}", client_id = "{id_}"' for path in ("", "/t") for id_ in "cd"),
    )
    tables = [URL, f'url = "{BASE}2"', *(f"{URL}credential = {{ {each} }}" for each in credentials)]
    assert len({connector(table).revision("acme") for table in tables}) == len(tables)
    assert connector(f"{URL}timeout_seconds = 5").revision("acme") == connector().revision("acme")
