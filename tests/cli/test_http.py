"""The client's manners, against a server that answers as each test says."""

import socket

import pytest
from aiohttp import web

from tests.cli.harness import answering

REJECTED = {"id": "act_1", "state": "rejected"}


def problem(status, detail, **headers):
    return web.json_response({"code": "x", "detail": detail}, status=status, headers=headers)


@pytest.fixture
def serve(background, monkeypatch):
    def answer_with(respond):
        requests = []

        async def handle(request):
            await request.read()
            requests.append(request)
            return respond(len(requests), request)

        monkeypatch.setenv("SLUICEGATE_URL", background(answering(handle)) + "/base/")
        monkeypatch.setenv("SLUICEGATE_TOKEN", "secret")
        return requests

    return answer_with


def test_a_post_is_repeated_under_one_key(cli, serve):
    def respond(number, request):
        if number == 1:
            request.transport.close()
        if number < 4:
            return problem(429 if number == 2 else 503, "Later.", **{"Retry-After": "0"})
        return web.json_response(REJECTED)

    requests = serve(respond)
    assert cli("reject", "act_1/../x?y", "--json").json == REJECTED
    assert len(requests) == 4
    assert len({request.headers["Idempotency-Key"] for request in requests}) == 1
    assert requests[-1].raw_path == "/base/v1/actions/act_1%2F..%2Fx%3Fy/reject"
    assert requests[-1].headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize(("retry_after", "tries"), [("0", 5), ("3600", 1)])
def test_retries_are_bounded_and_the_detail_is_one_inert_line(cli, serve, retry_after, tries):
    requests = serve(lambda *_: problem(429, "Slow\n\x1b[2Jdown.", **{"Retry-After": retry_after}))
    assert cli("list") == (1, "", "error: Slow\\n\\x1b[2Jdown.\n")
    assert len(requests) == tries


def test_a_redirect_is_not_followed(cli, serve):
    requests = serve(lambda *_: web.Response(status=307, headers={"Location": "/elsewhere"}))
    result = cli("list")
    assert result.code == 1 and "redirect" in result.err and len(requests) == 1


def test_another_kind_of_server_is_named(cli, serve):
    serve(lambda *_: web.Response(text="<html>Welcome</html>"))
    result = cli("list")
    assert result.code == 1 and "HTTP 200, and not as a broker does" in result.err


def test_list_follows_paging(cli, serve):
    pages = {None: ([{"id": "act_2"}], "act_2"), "act_2": ([{"id": "act_1"}], None)}

    def respond(_, request):
        items, following = pages[request.query.get("before")]
        return web.json_response({"items": items, "next": following})

    requests = serve(respond)
    assert cli("list", "--json").json == [{"id": "act_2"}, {"id": "act_1"}]
    assert {request.query["state"] for request in requests} == {"in_review"}


def test_an_approval_whose_outcome_is_not_learned_is_not_called_a_failure(cli, serve):
    authorized = {"id": "act_1", "state": "authorized"}
    serve(lambda number, _: web.json_response(authorized) if number == 1 else problem(500, "Oh."))
    result = cli("approve", "act_1", "--digest", "d", "--json")
    assert (result.code, result.json) == (4, authorized)
    assert "approved, but has no outcome yet" in result.err


def test_a_dead_letter_is_listed_and_redriven(cli, serve):
    letter = {"id": "dead_1", "worker": "parser", "topic": "results", "partition": 2, "offset": 7}
    letter |= {"size": 1200, "cause": "unknown_key", "type": None, "redriven_at": None}
    letter |= {"created_at": "2030-01-31T10:00:00Z"}
    redriven = letter | {"redriven_at": "2030-01-31T11:00:00Z", "result": "stale"}
    answers = [{"items": [letter], "next": None}, redriven]
    requests = serve(lambda number, _: web.json_response(answers[number - 1]))
    listed = cli("list", "--dead-letters").prose
    assert "dead_1: unknown_key" in listed and "partition 2, offset 7, 1,200 bytes" in listed
    assert "redriven 2030-01-31 11:00 UTC stale Nothing waits" in cli("retry", "dead_1").prose
    assert cli("retry", "act_1").code == cli("list", "--dead-letters", "--tasks").code == 2
    assert [(each.method, each.path) for each in requests] == [
        ("GET", "/base/v1/dead-letters"),
        ("POST", "/base/v1/dead-letters/dead_1/redrive"),
    ]


def test_a_broker_that_is_not_there_is_named(cli, monkeypatch):
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound_but_deaf.getsockname()[1]}"
        monkeypatch.setenv("SLUICEGATE_URL", url)
        monkeypatch.setenv("SLUICEGATE_TOKEN", "secret")
        result = cli("list")
    assert result.code == 1 and f"Cannot reach a broker at {url}" in result.err


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("http://broker.invalid", "secret", "use https"),
        ("http://127.0.0.1.invalid", "secret", "use https"),
        ("https://ann:secret@broker.invalid", "secret", "no user name or password"),
        ("broker.invalid:8080", "secret", "must be an http(s) URL"),
        ("https://broker.invalid:port", "secret", "must be an http(s) URL"),
        ("https://broker.invalid", "", "SLUICEGATE_TOKEN is not set"),
        ("https://broker.invalid", "Bearer secret", "bare token"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_sent(cli, monkeypatch, url, token, cause):
    monkeypatch.setattr(
        "sluicegate._commands.remote_broker.connect", lambda *_: pytest.fail("it connected")
    )
    monkeypatch.setenv("SLUICEGATE_URL", url)
    monkeypatch.setenv("SLUICEGATE_TOKEN", token)
    result = cli("list")
    assert result.code == 2 and cause in result.err and "secret" not in result.err
