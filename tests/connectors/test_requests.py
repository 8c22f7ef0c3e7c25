"""From a tool's templates and an action's values to the bytes of one request."""

import json
import random
from urllib.parse import parse_qsl, unquote

import pytest

from sluicegate_broker.connectors import Unsendable
from tests.connectors.making import ACTION, BASE, KEY, connector, headers, request, send, tool
from tests.support.payment_server import PaymentServer

API = connector()
POST = 'method = "POST", path = "/p"'


def test_with_no_body_each_argument_that_has_no_other_place_is_sent_as_json():
    places = 'path = "/c/{id}.json", query = { q = "is {a}" }, headers = { X-B = "{b}" }'
    pay = tool(f'method = "PATCH", {places}', "id a b amount tags note")
    values = {"id": "x/y", "a": "a&b+c", "b": "{a}", "amount": "10.50", "tags": ("x", "y")}
    made = request(API, pay, values)
    assert (made.method, made.url) == ("PATCH", f"{BASE}/c/x%2Fy.json?q=is%20a%26b%2Bc")
    assert headers(made) == {"X-B": "{a}", "Content-Type": "application/json"}
    assert made.body == b'{"amount":"10.50","tags":["x","y"]}'
    assert (made.repeatable, made.returns_content, made.credential) == (False, False, None)


def test_a_written_body_keeps_its_shape_and_its_constants():
    body = '{ n = { a = "{a}", on = true, note = "{note}" }, l = ["{note}", 2, "{{{_action}}}"] }'
    kind = 'headers = { content-type = "application/vnd.api+json" }'
    made = request(API, tool(f"{POST}, {kind}, body = {body}", "a note"), {"a": '"é\n'})
    assert json.loads(made.body) == {
        "n": {"a": '"é\n', "on": True},
        "l": [None, 2, f"{{{ACTION}}}"],
    }
    assert headers(made) == {"content-type": "application/vnd.api+json"}


def test_a_list_repeats_its_name_and_a_left_out_argument_takes_its_name_with_it():
    pairs = '{ "t[]" = "{tags}", n = "{note}" }'
    places = f'query = {pairs}, body = {pairs}, headers = {{ X-Note = "{{note}}" }}'
    form = tool(f'{POST}, encoding = "form", {places}', "tags note")
    made = request(API, form, {"tags": ("x", "y")})
    assert made.body == b"t%5B%5D=x&t%5B%5D=y"
    assert made.url == f"{BASE}/p?{made.body.decode()}"
    assert headers(made) == {"Content-Type": "application/x-www-form-urlencoded"}


MONEY = tool(
    f'{POST}, body = {{ m = "{{amount:minor}}", n = "{{amount:number}}", c = "{{currency}}" }}',
    "amount currency",
)


@pytest.mark.parametrize(
    ("amount", "currency", "minor"),
    [
        ("19.99", "EUR", "1999"),
        ("500", "EUR", "50000"),
        ("0.0700", "USD", "7"),
        ("0", "USD", "0"),
        ("1200.00", "JPY", "1200"),
        ("1.005", "KWD", "1005"),
        ("99999999999999.99", "GBP", "9999999999999999"),
    ],
)
def test_money_keeps_every_digit(amount, currency, minor):
    made = request(API, MONEY, {"amount": amount, "currency": currency})
    assert made.body.decode() == f'{{"m":{minor},"n":{amount},"c":"{currency}"}}'


@pytest.mark.parametrize(
    ("amount", "currency", "why"),
    [
        ("1.005", "EUR", "decimals"),
        ("1.5", "JPY", "decimals"),
        ('1,"x":2', "EUR", "decimal string"),
    ],
)
def test_money_is_never_rounded(amount, currency, why):
    with pytest.raises(Unsendable, match=why):
        request(API, MONEY, {"amount": amount, "currency": currency})


@pytest.mark.parametrize(
    ("name", "value", "why"),
    [
        *(("a", value, "argument a is empty") for value in ("", ".", "..")),
        *(("a", value, "step in the path") for value in ("../x", "x/..", "x\\..\\y")),
        *(("b", value, "X-B can hold only") for value in ("x\r\nY: z", "é", "\t", "\x7f")),
        ("a", "x" * 20_000, "too long"),
        ("b", "x" * 20_000, "too long"),
        ("a", "\ud800", "Unicode"),
        ("c", "\ud800", "Unicode"),
    ],
    ids=lambda each: ascii(each)[:20],
)
def test_a_value_with_no_safe_encoding_is_unsendable(name, value, why):
    put = tool('method = "PUT", path = "/p/{a}", headers = { X-B = "{b}" }', "a b c")
    with pytest.raises(Unsendable, match=why):
        request(API, put, {"a": "x", "b": "x", "c": "x", name: value})


def test_values_cannot_make_a_step_of_the_templates_own_dots():
    compare = tool('method = "GET", path = "/compare/{a}..{b}"', "a b")
    with pytest.raises(Unsendable, match="step in the path"):
        request(API, compare, {"a": "x/", "b": "/y"})


def test_an_idempotent_tool_and_its_status_check():
    via = connector(f'url = "{BASE}/"\nidempotency_header = "Request-Id"\nmax_response_bytes = 9')
    status = 'path = "/s", query = { k = "{_key}" }, state = "s", done = ["ok"], reference = "r"'
    keys = 'idempotent = true, reference = "data.id", headers = { Version = "2" }'
    pay = tool(f"{POST}, {keys}, status = {{ {status} }}")
    own, check = request(via, pay), request(via, pay, status_check=True)
    assert (own.url, own.body, headers(own)["Request-Id"]) == (f"{BASE}/p", b"{}", KEY)
    assert (own.repeatable, own.reference_path, own.state_path) == (True, "data.id", None)
    assert (check.method, check.url, check.body) == ("GET", f"{BASE}/s?k={KEY}", b"")
    assert (check.repeatable, check.reference_path, check.state_path) == (True, "r", "s")
    assert headers(check) == {"Version": "2"}
    assert (own.max_response_bytes, check.max_response_bytes) == (9, 9)


def test_a_lookup_is_repeatable_and_returns_its_content():
    read = tool('method = "GET", path = "/n/{id}"', "id", "lookup = true")
    made = request(API, read, {"id": "x"})
    assert (made.repeatable, made.returns_content, made.headers, made.body) == (True, True, (), b"")


PIECES = (
    *"/\\?#&=+;:@%.\"',[]{} x",
    *("..", "//", "%2F", "%2e", "%00", "{a}", "{_key}", "&fixed=2", '","fixed":"', "127.0.0.1"),
)
NOT_FOR_HEADERS = ("\r\nX-Other: 1", "\n", "\t", "é", "\u2028", "\uff0f", "\U0001f600")


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["json", "form"])
async def test_no_value_changes_the_host_the_paths_shape_a_parameter_or_a_header(encoding):
    chance = random.Random(5)
    places = (
        'path = "/{a}/end", query = { b = "{b}", fixed = "1" }, headers = { X-C = "<{c}>" }, '
        'body = { d = "{d}", fixed = "1" }'
    )
    post = tool(f'method = "POST", encoding = "{encoding}", {places}', "a b c d")
    sent = []
    async with PaymentServer() as server:
        via = connector(f'url = "{server.url}/v1"')
        for _ in range(300):
            values = {
                name: "".join(chance.choices(PIECES + NOT_FOR_HEADERS, k=chance.randrange(5)))
                for name in "abcd"
            }
            steps = values["a"].replace("\\", "/").split("/")
            if (
                not values["a"]
                or {".", ".."} & {*steps}
                or any(piece in values["c"] for piece in NOT_FOR_HEADERS)
            ):
                with pytest.raises(Unsendable):
                    request(via, post, values)
                continue
            made = request(via, post, values)
            assert made.url.startswith(f"{server.url}/v1/")
            await send(made)
            sent.append(values)
    assert len(sent) > 100
    for values, got in zip(sent, server.requests, strict=True):
        path, query = got.path.split("?")
        assert [unquote(step) for step in path.split("/")] == ["", "v1", values["a"], "end"]
        assert parse_qsl(query, True) == [("b", values["b"]), ("fixed", "1")]
        assert got.headers.keys() == server.requests[0].headers.keys()
        assert got.headers["Host"] == server.url.removeprefix("http://")
        assert got.headers["X-C"] == f"<{values['c']}>"
        read = json.loads(got.body, object_pairs_hook=list) if encoding == "json" else None
        assert (read or parse_qsl(got.body.decode(), True)) == [("d", values["d"]), ("fixed", "1")]
