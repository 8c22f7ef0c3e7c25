"""Access tokens, from a token endpoint on loopback."""

import asyncio
import json
import time
from base64 import b64encode
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from sluicegate_broker.connectors import CredentialUnavailable, keeping_credentials, oauth
from tests.connectors.making import BASE, connector, request
from tests.support.payment_server import Fault, PaymentServer
from tests.support.waiting import eventually

SECRET = "planted+secret"


def granting(token, **more):
    answer = {"access_token": token, "token_type": "Bearer", "expires_in": 3_600} | more
    return Fault(200, body=json.dumps(answer))


class Provider(PaymentServer):
    """Gives the answers in `faults`, and then `usual` or else a new token each time."""

    usual = None

    def fault_for(self, request):
        return super().fault_for(request) or self.usual or granting(f"t{len(self.requests)}")


class Clock:
    """Moves only when the test moves it, and counts the rounds of the background loop."""

    def __init__(self):
        self.now, self.rounds = time.time(), 0

    def monotonic(self):
        return self.now

    async def sleep(self, _seconds):
        self.rounds += 1
        await asyncio.sleep(0.002)

    async def advance(self, seconds):
        self.now += seconds
        rounds = self.rounds
        await eventually(lambda: self.rounds > rounds + 1)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(
        oauth, "time", SimpleNamespace(time=clock.monotonic, monotonic=clock.monotonic)
    )
    monkeypatch.setattr(oauth, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": clock.sleep}))
    return clock


@pytest.fixture
async def provider():
    async with Provider() as server:
        yield server


@pytest.fixture
def client(tmp_path):
    (tmp_path / "secret").write_text(SECRET)

    def make(provider, keys="", tables=("credential",)):
        lines = (
            f'type = "oauth"\ntoken_url = "{provider.url}/token"\nsecret_file = "secret"\n{keys}'
        )
        text = "".join(f'[{table}]\nclient_id = "id:{table}"\n{lines}\n' for table in tables)
        return connector(f'url = "{BASE}"\n{text}', tmp_path)

    return make


def token(via, clock, account="acme", seconds=60):
    with suppress(CredentialUnavailable):
        made = request(via, account=account, seconds=clock.now - time.time() + seconds)
        assert "planted" not in made.model_dump_json()
        return made.credential.value.removeprefix("Bearer ")


def trouble(via, clock):
    with pytest.raises(CredentialUnavailable) as unavailable:
        request(via, seconds=clock.now - time.time() + 60)
    return str(unavailable.value)


async def test_a_token_is_fetched_once_and_renewed_before_it_ends(provider, client, clock):
    via = client(provider, 'scopes = ["pay", "read"]\naudience = "bank"')
    assert "none has been fetched" in trouble(via, clock)
    async with keeping_credentials([via]):
        await clock.advance(0)
        await clock.advance(1_700)
        assert (token(via, clock), len(provider.requests)) == ("t1", 1)
        await clock.advance(200)
        assert token(via, clock) == "t2"
    got = provider.requests[0]
    login = b64encode(b"id%3Acredential:planted%2Bsecret").decode()
    assert (got.method, got.path, got.headers["Authorization"]) == (
        "POST",
        "/token",
        f"Basic {login}",
    )
    assert got.body == b"grant_type=client_credentials&scope=pay+read&audience=bank"
    assert "planted" not in repr([via, via.held]) and "t2" not in repr([via, via.held])


async def test_each_account_has_its_own_client_and_token(provider, client, clock):
    accounts = ("acme", "other")
    via = client(provider, 'client_auth = "body"', [f"credentials.{each}" for each in accounts])
    async with keeping_credentials([via]):
        await eventually(lambda: all(token(via, clock, each) for each in accounts))
        for account in accounts:
            got = provider.requests[int(token(via, clock, account)[1:]) - 1]
            assert "Authorization" not in got.headers
            assert dict(parse_qsl(got.body.decode())) == {
                "grant_type": "client_credentials",
                "client_id": f"id:credentials.{account}",
                "client_secret": SECRET,
            }
        kept = token(via, clock, "other")
        via.credential_refused("acme")
        assert (token(via, clock), token(via, clock, "other")) == (None, kept)
        assert await eventually(lambda: token(via, clock)) == "t3"


async def test_a_rotated_secret_gets_a_new_token_and_a_removed_one_none(
    provider, client, clock, tmp_path
):
    via = client(provider, 'client_auth = "body"')
    async with keeping_credentials([via]):
        await clock.advance(0)
        (tmp_path / "next").write_text("rotated\n")
        (tmp_path / "next").rename(tmp_path / "secret")
        await clock.advance(0)
        assert token(via, clock) == "t2"
        assert provider.requests[1].body.endswith(b"client_secret=rotated")
        (tmp_path / "secret").unlink()
        await clock.advance(0)
        assert "secret_file: No such file" in trouble(via, clock)


@pytest.mark.slow
async def test_in_an_outage_the_token_serves_while_it_outlasts_a_lease(provider, client, clock):
    via = client(provider)
    async with keeping_credentials([via]):
        await clock.advance(0)
        provider.usual = Fault(503)
        await clock.advance(3_500)
        assert (token(via, clock), token(via, clock, seconds=200)) == ("t1", None)
        tries = []
        for _ in range(8):
            await clock.advance(1)
            tries.append(len(provider.requests) - 1)
        assert tries == [2, 2, 3, 3, 3, 3, 4, 4]
        await clock.advance(50)
        assert "status 503" in trouble(via, clock)
        provider.usual = granting("back")
        await clock.advance(30)
        assert token(via, clock) == "back"


@pytest.mark.parametrize(("expires_in", "life"), [(20, 20), ("20", 20), (20.0, 20), (None, 300)])
async def test_a_short_lived_token_serves_until_its_successor_is_overdue(
    provider, client, clock, expires_in, life
):
    provider.usual = granting("brief", expires_in=expires_in)
    via = client(provider)
    async with keeping_credentials([via]):
        await clock.advance(0)
    clock.now += life * 0.7
    assert token(via, clock, seconds=600) == "brief"
    clock.now += life * 0.1
    assert token(via, clock, seconds=600) is None


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (Fault(401, body='{"error": "invalid_client"}'), "status 401 (invalid_client)"),
        (Fault(400, body=json.dumps({"error": SECRET})), "status 400."),
        (Fault(400, body='{"error": {}}'), "status 400."),
        (Fault(307, headers={"Location": "/elsewhere"}), "status 307"),
        (Fault(200, body=f"<p>{SECRET}"), "`access_token`"),
        (Fault(200, body="[" * 5_000), "`access_token`"),
        (granting("a\r\nX: y"), "`access_token`"),
        (granting("a", token_type="DPoP"), "no bearer token"),
        *((granting("a", expires_in=life), "`expires_in`") for life in (0, -1, True, "soon")),
        (granting("a", padding="x" * 70_000), "too large"),
        (Fault(drop=True), "cannot be reached"),
    ],
)
async def test_a_bad_answer_gives_no_token(provider, client, clock, caplog, answer, why):
    provider.usual = answer
    via = client(provider)
    async with keeping_credentials([via]):
        await clock.advance(0)
        assert why in trouble(via, clock)
    assert [got.path for got in provider.requests] == ["/token"]
    assert "gets no access token" in caplog.text
    assert "planted" not in caplog.text + trouble(via, clock)


async def test_an_endpoint_that_hangs_delays_no_start(provider, client, clock, monkeypatch):
    monkeypatch.setattr(oauth, "_TIMEOUT_SECONDS", 0.05)
    provider.usual = Fault(hold=asyncio.Event())
    via = client(provider)
    async with keeping_credentials([via]):
        assert "none has been fetched" in trouble(via, clock)
        await eventually(lambda: "TimeoutError" in trouble(via, clock))
    provider.usual.hold.set()


@pytest.mark.slow
async def test_the_secret_goes_only_to_a_verified_server(client, clock, tmp_path):
    async with Provider(tls=True) as provider:
        (tmp_path / "ca.pem").write_text(f"# Főtanúsítvány\n{provider.ca_pem}", "utf-8-sig")
        trusting, doubting = client(provider, 'ca_file = "ca.pem"'), client(provider)
        async with keeping_credentials([trusting, doubting]):
            assert await eventually(lambda: token(trusting, clock)) == "t1"
            await eventually(lambda: "Certificate" in trouble(doubting, clock))
        assert len(provider.requests) == 1
