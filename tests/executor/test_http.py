"""What goes over the wire, and what each way of ending an HTTP exchange is reported as."""

import asyncio
import base64
import gzip
import html
import json
import socket
from email.utils import format_datetime
from urllib.parse import quote

import pytest
import trustme

from sluicegate_contracts import Header, HttpRequest
from sluicegate_executor import http
from tests.executor.playing_broker import in_seconds, leased, until
from tests.support.payment_server import Fault, PaymentServer

TOKEN = 'zq7/to+ken="&x'
BEARER = Header(name="Authorization", value=f"Bearer {TOKEN}")


@pytest.fixture
async def bank():
    async with PaymentServer(TOKEN) as server:
        yield server


async def send(bank, *faults, path="/payouts", lease=None, **changes):
    bank.faults.extend(faults)
    fields = {
        "method": "POST",
        "url": bank.url + path,
        "credential": BEARER,
        "body": b'{"amount": "12.50"}',
        "ca_pem": bank.ca_pem,
        "max_response_bytes": 1_000,
    }
    request = HttpRequest(**fields | changes)
    return await http.send(leased(request, **lease or {}), request)


def verdict(outcome):
    return outcome.status, outcome.code, outcome.retryable


@pytest.mark.parametrize("tls", [False, True])
async def test_the_request_arrives_as_it_was_leased_with_nothing_of_ours(tls):
    path = "/a%2Fb/%2e%2E/../c%7e?q=%26+%41&q=/"
    async with PaymentServer(TOKEN, tls) as bank:
        key = Header(name="Idempotency-Key", value="k1")
        outcome = await send(bank, path=path, headers=(key,), reference_path="id")
    assert verdict(outcome) == ("done", "accepted", False)
    assert (outcome.receipt, outcome.http_status, outcome.reference) == ("200 OK", 200, "pay_1")
    assert outcome.content is None
    [request] = bank.requests
    assert (request.method, request.path, request.json) == ("POST", path, {"amount": "12.50"})
    assert sorted(request.headers) == [
        *("Accept", "Accept-Encoding", "Authorization", "Connection", "Content-Length"),
        *("Host", "Idempotency-Key", "User-Agent"),
    ]


async def test_no_proxy_is_used_and_no_cookie_is_kept(bank, monkeypatch):
    async with PaymentServer() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        await send(bank, Fault(200, headers={"Set-Cookie": "session=1"}))
        await send(bank)
    assert proxy.requests == []
    assert ["Cookie" in request.headers for request in bank.requests] == [False, False]


@pytest.mark.parametrize(
    ("status", "repeatable", "expected"),
    [
        (201, False, ("done", "accepted", False)),
        (204, False, ("done", "accepted", False)),
        (400, True, ("failed", "request_refused", False)),
        (401, False, ("failed", "authentication_failed", False)),
        (401, True, ("failed", "authentication_failed", True)),
        (404, True, ("failed", "request_refused", False)),
        (408, False, ("unknown", "no_answer", True)),
        (409, False, ("failed", "request_refused", False)),
        (409, True, ("unknown", "no_answer", True)),
        (425, True, ("unknown", "no_answer", True)),
        (429, False, ("failed", "rate_limited", False)),
        (429, True, ("failed", "rate_limited", True)),
        (500, False, ("unknown", "server_error", True)),
        (503, True, ("unknown", "server_error", True)),
        (999, True, ("unknown", "server_error", True)),
    ],
)
async def test_guarantee_8_the_outcome_is_true(bank, status, repeatable, expected):
    outcome = await send(bank, Fault(status), repeatable=repeatable)
    assert (verdict(outcome), outcome.http_status) == (expected, status)
    assert len(bank.requests) == 1


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_redirect_is_not_followed(bank, status):
    outcome = await send(bank, Fault(status, headers={"Location": "/elsewhere"}), repeatable=True)
    assert verdict(outcome) == ("unknown", "redirected", False)
    assert [request.path for request in bank.requests] == ["/payouts"]


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
@pytest.mark.parametrize("fault", [Fault(drop=True), Fault(raw=b"not HTTP\r\n\r\n")])
async def test_guarantee_8_a_request_with_no_answer_is_not_sent_again(bank, method, fault):
    outcome = await send(bank, fault, method=method, body=b"")
    assert (verdict(outcome), outcome.http_status) == (("unknown", "no_answer", True), None)
    assert len(bank.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize("tls", [False, True])
async def test_the_timeout_bounds_an_answer_that_never_comes(tls):
    async with PaymentServer(TOKEN, tls) as bank:
        fault = Fault(hold=asyncio.Event(), effect=True)
        outcome = await send(bank, fault, lease={"timeout_seconds": 0.5})
        assert verdict(outcome) == ("unknown", "no_answer", True)
        assert await until(lambda: bank.open_connections == 0)


@pytest.mark.slow
async def test_what_is_unsent_at_the_deadline_is_never_sent(bank):
    accepted = asyncio.Queue()
    async with await asyncio.start_server(lambda *s: accepted.put_nowait(s), "127.0.0.1") as deaf:
        # Left to itself, the kernel may grow the buffer until the whole body arrives in time.
        deaf.sockets[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        url = f"http://127.0.0.1:{deaf.sockets[0].getsockname()[1]}/"
        body = bytes(2_000_000)
        outcome = await send(bank, url=url, body=body, lease={"timeout_seconds": 0.5})
        assert verdict(outcome) == ("unknown", "no_answer", True)
        reader, writer = await accepted.get()
        with pytest.raises((ConnectionResetError, asyncio.IncompleteReadError)):
            await reader.readexactly(len(body))
        writer.close()


async def test_a_cancelled_send_closes_its_connection(bank):
    sending = asyncio.create_task(send(bank, Fault(hold=asyncio.Event())))
    await until(lambda: bank.requests)
    sending.cancel()
    assert await until(lambda: bank.open_connections == 0)


@pytest.mark.parametrize("seconds_left", [[-1], [1, -1]], ids=["at once", "while connecting"])
async def test_nothing_is_sent_past_the_start_by_time(bank, monkeypatch, seconds_left):
    clock = iter(seconds_left)
    monkeypatch.setattr(http, "seconds_until", lambda _: next(clock))
    assert verdict(await send(bank)) == ("failed", "lease_expired", True)
    assert bank.requests == []


async def test_a_server_that_is_down_is_retryable():
    async with PaymentServer() as bank:
        pass
    assert verdict(await send(bank)) == ("failed", "connection_failed", True)


@pytest.mark.parametrize("flaw", ["other name", "other authority", "system authorities"])
async def test_a_bad_certificate_gets_no_request(flaw):
    async with PaymentServer(tls=True) as bank:
        changes = {
            "other name": {"url": bank.url.replace("127.0.0.1", "localhost")},
            "other authority": {"ca_pem": trustme.CA().cert_pem.bytes().decode()},
            "system authorities": {"ca_pem": None},
        }[flaw]
        outcome = await send(bank, **changes)
    assert verdict(outcome) == ("failed", "tls_failed", False)
    assert "certificate is not trusted" in outcome.receipt
    assert bank.requests == []


async def test_a_server_without_tls_gets_no_request(bank):
    outcome = await send(bank, url=bank.url.replace("http:", "https:"))
    assert (verdict(outcome), bank.requests) == (("failed", "tls_failed", False), [])


@pytest.mark.parametrize(
    "url", ["http://ann:pw@{}/", "http://@{}/", "http://{}/a#b", "http://{}\\a", "http://{}99999/"]
)
async def test_a_doubtful_url_is_refused(bank, url):
    outcome = await send(bank, url=url.format(bank.url.removeprefix("http://")))
    assert (verdict(outcome), bank.requests) == (("failed", "invalid_request", False), [])
    assert "URL" in outcome.receipt


@pytest.mark.parametrize(
    "name", ["Host", "content-length", "Transfer_Encoding", "Upgrade", "Expect", "authorization"]
)
async def test_a_framing_header_or_a_second_credential_is_refused(bank, name):
    outcome = await send(bank, headers=(Header(name=name, value="1"),))
    assert (verdict(outcome), bank.requests) == (("failed", "invalid_request", False), [])
    assert name.lower() in outcome.receipt


async def test_a_request_without_tls_goes_to_loopback_only(bank, monkeypatch):
    # The test's own server stands in for a remote one, so that a broken guard reaches nobody.
    monkeypatch.setattr(http, "is_loopback", lambda host: False)
    assert verdict(await send(bank)) == ("failed", "invalid_request", False)
    assert bank.requests == []


def zipped(body):
    return Fault(200, headers={"Content-Encoding": "gzip"}, body=body)


TOO_LARGE = ("failed", "response_too_large", False)
BROKEN = ("failed", "connection_failed", True)


@pytest.mark.parametrize(
    ("fault", "if_wanted"),
    [
        (Fault(200, body=bytes(1_001)), TOO_LARGE),
        (zipped(gzip.compress(bytes(500_000))), TOO_LARGE),
        (zipped(gzip.compress(b"half of this is missing")[:20]), BROKEN),
        (zipped(b"not gzip"), BROKEN),
        (Fault(200, headers={"Content-Encoding": "br"}, body=b"unasked for"), BROKEN),
        (Fault(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}"), BROKEN),
        (Fault(raw=b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n"), BROKEN),
    ],
)
async def test_a_bad_body_matters_only_if_it_was_wanted(bank, fault, if_wanted):
    assert verdict(await send(bank, fault, reference_path="id")) == ("done", "accepted", False)
    for wanted in ({"returns_content": True}, {"state_path": "state"}):
        outcome = await send(bank, fault, **wanted)
        assert (verdict(outcome), outcome.http_status, outcome.content) == (if_wanted, 200, None)


async def test_content_of_just_the_limit_comes_back_unpacked(bank):
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/plain; charset=latin-1"}
    fault = Fault(200, headers=headers, body=gzip.compress(b"\xe9" * 1_000))
    content = (await send(bank, fault, returns_content=True)).content
    assert (content.media_type, content.body) == ("text/plain; charset=latin-1", b"\xe9" * 1_000)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('{"data": [{"id": "p1"}]}', "p1"),
        ('{"data": {"0": {"id": 17}}}', "17"),
        ('{"data": [{"id": true}]}', "true"),
        ('{"data": [{"id": {"a": 1}}]}', None),
        ('{"data": [{"id": "a\\nb"}]}', None),
        ('{"data": [{"id": "a", "id": "b"}]}', None),
        (json.dumps({"data": [{"id": "x" * 201}]}), None),
        ('{"data": []}', None),
        ('{"data": "text"}', None),
        ("<html>", None),
    ],
)
async def test_a_value_is_picked_whole_or_not_at_all(bank, body, expected):
    paths = {"reference_path": "data.0.id", "state_path": "data.0.id"}
    outcome = await send(bank, Fault(200, body=body), **paths)
    assert (outcome.status, outcome.reference, outcome.state) == ("done", expected, expected)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("12345678901234.5678", "12345678901234.5678"),
        ("0.10", "0.10"),
        ("1.25E3", "1250"),
        ("9007199254740993", "9007199254740993"),
        ("false", "false"),
        ('""', ""),
        (json.dumps("x" * 2_000), "x" * 2_000),
        (json.dumps("x" * 2_001), None),
        (json.dumps(f"key {TOKEN}"), None),
        ("1e999999999", None),
        ("1e99999999999999999999", None),
        ("null", None),
        ("[1]", None),
        ('1, "total": 2', None),
        ('1, "rest": "broken off', None),
    ],
    ids=lambda each: str(each)[:24],
)
async def test_a_typed_value_comes_back_exact_or_not_at_all(bank, written, expected):
    answer = Fault(200, body=f'{{"total": {written}}}')
    outcome = await send(bank, answer, value_paths=("total", "other"), max_response_bytes=9_000)
    found = {each.path: each.text for each in outcome.values}
    assert (outcome.status, found) == ("done", {} if expected is None else {"total": expected})


async def test_a_side_effect_whose_content_is_lost_is_never_reported_as_failed(bank):
    wanted = {"returns_content": True, "content_is_optional": True, "value_paths": ("id",)}
    outcome = await send(bank, Fault(200, body=json.dumps({"id": "x" * 1_000})), **wanted)
    assert (outcome.status, outcome.content, outcome.values) == ("done", None, ())


async def test_retry_after_is_read_as_seconds_or_as_a_date(bank):
    async def wait(value):
        return (await send(bank, Fault(429, headers={"Retry-After": value}))).retry_after_seconds

    assert await wait("7") == 7
    assert await wait("9" * 400) == 86_400
    assert await wait("Sun Nov  6 08:49:37 1994") == 0
    assert 3_000 < await wait(format_datetime(in_seconds(3_600), usegmt=True)) <= 3_600
    assert [await wait(value) for value in ("-1", "nan", "soon", "")] == [None] * 4


async def test_a_refusal_is_quoted_briefly_and_on_one_line(bank):
    outcome = await send(bank, Fault(400, body="No\x1b[2J such\npayee " + "x" * 900))
    assert outcome.receipt.startswith("400 Bad Request: No [2J such payee xxx")
    assert len(outcome.receipt) < 350


@pytest.mark.parametrize(
    "echo",
    [
        TOKEN,
        quote(TOKEN, safe=""),
        html.escape(TOKEN),
        json.dumps(TOKEN).replace("/", "\\/").replace("+", "\\u002B"),
        "x" * 295 + TOKEN,
    ],
    ids=["plain", "url", "html", "json", "at the cut"],
)
async def test_an_echoed_credential_is_in_no_outcome(bank, echo):
    body = json.dumps({"id": TOKEN})
    outcomes = [
        await send(bank, Fault(403, body=echo)),
        await send(bank, Fault(raw=f"HTTP/1.1 500 {echo}\r\n\r\n".encode())),
        await send(bank, Fault(200, {"Content-Type": echo}, echo), returns_content=True),
        await send(bank, Fault(200, body=body), reference_path="id", state_path="id"),
    ]
    assert [outcome.http_status for outcome in outcomes] == [403, 500, 200, 200]
    assert "zq7" not in repr([outcome.model_dump() for outcome in outcomes])


@pytest.mark.parametrize("pair", ["ann:zq7-pässword", "zq7-key:", "zq7-key:x"])
async def test_a_basic_credential_is_hidden_when_it_is_echoed_decoded(pair):
    encoded = base64.b64encode(pair.encode()).decode()
    credential = Header(name="Authorization", value=f"Basic {encoded}")
    echo = " ".join([encoded, pair, *pair.split(":"), json.dumps(pair)])
    async with PaymentServer() as bank:
        outcome = await send(bank, Fault(401, body=echo), credential=credential)
    assert outcome.receipt.startswith("401 Unauthorized: ******** ")
    assert "zq7" not in outcome.receipt
