"""What the client sends and makes of answers, against a server that answers as each test says."""

import itertools
import pickle
import socket
import ssl
import threading
from contextlib import AsyncExitStack

import pytest
import trustme
from aiohttp import web
from pydantic import ValidationError

import sluicegate
from sluicegate import AsyncClient, Client, SluicegateError
from sluicegate._client import connection
from tests.cli.harness import answering, in_background

DOCUMENT = {"id": "doc_1", "state": "ready", "name": "a.txt", "sha256": "", "record": None}
DOCUMENT |= {"origin": "approved", "audience": "staff", "hidden": {}, "warnings": [], "error": None}


def problem(status, code, retry_after="0"):
    body = {"status": status, "code": code, "detail": "Later.", "added_later": 1}
    return web.json_response(body, status=status, headers={"Retry-After": retry_after})


def document(**changes):
    return web.json_response(DOCUMENT | changes)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that the client means to make. It makes none."""
    asked, pause = [], connection._pause

    def noted(*args):
        asked.append(pause(*args))
        return asked[-1] and 0

    monkeypatch.setattr(connection, "_pause", noted)
    return asked


@pytest.fixture
async def serve(pauses):
    """Gives a client and the requests that arrive. An answer of None drops the connection."""
    async with AsyncExitStack() as stack:

        async def answer_with(answers, token="secret"):
            requests, answers = [], iter(answers)

            async def handle(request):
                requests.append((request, await request.read()))
                if (answer := next(answers)) is None:
                    request.transport.close()
                    return web.Response()
                return answer

            url = await stack.enter_async_context(answering(handle))
            return await stack.enter_async_context(AsyncClient(f"{url}/base/", token)), requests

        yield answer_with


async def failure(call):
    with pytest.raises(SluicegateError) as raised:
        await call
    return raised.value


async def test_a_post_is_repeated_whole_under_one_key_and_with_a_fresh_token(serve, pauses):
    tokens = (f"token-{n}" for n in itertools.count())
    passing = [None, problem(429, "overloaded", "7"), web.Response(status=502), problem(503, "x")]
    client, requests = await serve([*passing, document(), document()], lambda: next(tokens))
    for _ in range(2):
        assert (await client.upload(b"The whole file.", name="a.txt")).id == "doc_1"
    keys = [request.headers["Idempotency-Key"] for request, _ in requests]
    assert len(set(keys[:5])) == 1 and keys[5] != keys[0]
    assert [r.headers["Authorization"] for r, _ in requests] == [
        f"Bearer token-{n}" for n in range(6)
    ]
    assert all(r.path == "/base/v1/documents" and b"The whole file." in b for r, b in requests)
    assert 7 <= pauses[1] < 9


@pytest.mark.parametrize(
    ("status", "retry_after", "tries"), [(429, "0", 5), (503, "31", 1), (409, "0", 1), (500, "", 1)]
)
async def test_tries_are_bounded_and_the_error_carries_the_problem(
    serve, status, retry_after, tries
):
    client, requests = await serve(problem(status, "why", retry_after) for _ in range(9))
    error = pickle.loads(pickle.dumps(await failure(client.approve("act_1", "d"))))
    assert (error.status, error.code, str(error)) == (status, "why", "why: Later.")
    assert error.problem["added_later"] == 1 and len(requests) == tries


async def test_a_request_that_may_have_arrived_is_not_called_unsent(serve):
    client, requests = await serve(itertools.repeat(None))
    error = await failure(client.start_task("answer", "Why?"))
    assert (error.code, error.problem, len(requests)) == ("no_answer", None, 5)


async def test_a_wrong_address_fails_at_once_and_a_broker_that_went_away_is_tried_again(pauses):
    async def handle(_):
        answer = document()
        answer.force_close()
        return answer

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with AsyncClient(f"http://127.0.0.1:{deaf.getsockname()[1]}", "secret") as client:
            assert (await failure(client.get_task("task_1"))).code == "unreachable"
    assert pauses == []
    async with answering(handle) as url:
        client = AsyncClient(url, "secret")
        await client.get_document("doc_1")
    pauses.clear()
    async with client:
        assert (await failure(client.get_document("doc_1"))).code == "unreachable"
    assert len(pauses) == 5


async def test_a_redirect_is_not_followed(serve):
    client, requests = await serve([web.Response(status=307, headers={"Location": "/other"})])
    assert (await failure(client.get_task("task_1"))).code == "redirected" and len(requests) == 1


async def test_what_is_no_brokers_answer_is_named(serve):
    client, _ = await serve([web.Response(text="<html>"), document(name=None)])
    for cause in ("not as a broker does", "its name is missing or of another type"):
        error = await failure(client.get_document("doc_1"))
        assert error.code == "unexpected_answer" and cause in error.detail


async def test_a_result_is_frozen_and_takes_fields_and_states_added_later(serve, monkeypatch):
    monkeypatch.setattr("sluicegate._client.async_client._POLL_SECONDS", 0)
    client, requests = await serve([document(state="parsing"), document(state="new", pages=3)])
    found = await client.wait_for_document("doc_1")
    assert (found.state, found.model_extra) == ("new", {"pages": 3})
    assert [request.query["wait"] for request, _ in requests] == ["25", "25"]
    with pytest.raises(ValidationError, match="frozen"):
        found.state = "ready"


async def test_a_private_ca_is_trusted_only_when_it_is_given(tmp_path):
    ca, tls, tokens = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    ca.issue_cert("127.0.0.1").configure_cert(tls)
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")

    async def handle(request):
        tokens.append(request.headers["Authorization"])
        return document()

    await (runner := web.ServerRunner(web.Server(handle))).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        url = f"https://127.0.0.1:{runner.addresses[0][1]}"
        async with AsyncClient(url, "first") as client:
            error = await failure(client.get_document("doc_1"))
        async with AsyncClient(url, "second", ca_file=tmp_path / "ca.pem") as client:
            await client.get_document("doc_1")
    finally:
        await runner.cleanup()
    assert error.code == "tls_failed" and "issuer certificate" in error.detail
    assert tokens == ["Bearer second"]


@pytest.mark.parametrize(
    ("url", "more", "cause"),
    [
        ("http://broker.invalid", {}, "url: use https"),
        ("http://localhost.invalid", {}, "url: use https"),
        ("https://ann:secret@broker.invalid", {}, "no user name or password"),
        ("broker.invalid:8080", {}, "must be an http"),
        ("https://broker.invalid", {"token": "Bearer secret"}, "bare token"),
        ("https://broker.invalid", {"token": None}, "bare token"),
        ("https://broker.invalid", {"ca_file": __file__}, "ca_file: no PEM"),
    ],
)
def test_a_wrong_argument_is_named_before_anything_is_sent(url, more, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        Client(url, **{"token": "secret"} | more)
    assert "secret" not in str(raised.value)


def test_plain_http_can_be_asked_for():
    client = AsyncClient("http://broker.invalid/", "secret", allow_http=True)
    assert client._connection.url == "http://broker.invalid"


@pytest.mark.parametrize("closed", [True, False])
def test_the_plain_client_keeps_its_connection_and_leaves_no_thread(closed):
    peers = set()

    async def handle(request):
        peers.add(request.transport.get_extra_info("peername"))
        return document()

    with in_background(answering(handle)) as url:
        client, before = Client(url, "secret"), set(threading.enumerate())
        assert client.get_document("doc_1") == client.get_document("doc_1")
        (thread,) = (t for t in set(threading.enumerate()) - before if "sluicegate" in t.name)
        if closed:
            client.close()
        else:
            del client
            thread.join(30)
    assert len(peers) == 1 and not thread.is_alive()


def test_both_clients_have_the_same_calls_and_every_public_name_loads():
    plain, other = ({n for n in vars(each) if n[0] != "_"} for each in (Client, AsyncClient))
    assert plain == other
    assert [getattr(sluicegate, name).__name__ for name in sluicegate.__all__] == sluicegate.__all__
