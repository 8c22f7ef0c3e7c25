"""Connectors and tools that are refused when the configuration loads."""

import re

import pytest
from pydantic import ValidationError

from sluicegate_broker.validation_errors import in_plain_words
from tests.connectors.making import BASE, connector, sinks, tool

SECRET = "planted-secret"
URL = f'url = "{BASE}"\n'
POST, GET = 'method = "POST", path = "/p"', 'method = "GET", path = "/p"'
BEARER = '{ type = "bearer", secret_env = "SLUICEGATE_UNSET" }'
OAUTH = 'type = "oauth", client_id = "c", secret_env = "S"'


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ("", "`url` is not set"),
        ('url = "http://api.example.com"', "url: must be https"),
        ('url = "http://127.0.0.1.example.com"', "url: must be https"),
        *(
            (f"url = '{url}'", "url: must be a URL")
            for url in (
                *("", "api.example.com", "ftp://api.example.com", "https://", "https://[1]"),
                *(f"https://u:{SECRET}@api.example.com", f"{BASE}?k={SECRET}", f"{BASE}#x"),
                *("https://{a}.example.com", f"{BASE}/{{a}}", f"{BASE}/..", f"{BASE} "),
                *("https://a.example:0", "https://a.example:99999", "https://a.example\\b"),
            )
        ),
        (f'{URL}ca_file = "absent"', "ca_file: absent is not"),
        (f"{URL}max_response_bytes = 9_000_000", "max_response_bytes: "),
        (f'{URL}idempotency_header = "Host"', "idempotency_header: the header Host"),
        (f'{URL}idempotency_header = "Authorization"', "each need their own header"),
        (f'{URL}credential = "{SECRET}"', "credential: must hold keys and values"),
        (f'{URL}credential.type = "digest"', "credential: `type` must be one of bearer, header"),
        (f'{URL}credential.type = "bearer"', "either `secret_env` or `secret_file`"),
        (f'{URL}credential = {{ type = "bearer", secret = "{SECRET}" }}', "credential.secret: is"),
        (f'{URL}credential = {{ type = "bearer", secret_env = "{SECRET}" }}', "must name a vari"),
        (f'{URL}credential = {{ type = "bearer", secret_file = "{SECRET}" }}', "No such file"),
        (f"{URL}credential = {BEARER}", "credential.secret_env: the variable SLUICEGATE_UNSET"),
        (f"{URL}credentials.acme = {BEARER}", "credentials.acme.secret_env: "),
        (f"{URL}credentials.other = {BEARER}", "'other' is not an account in `accounts`"),
        (f"{URL}credential = {BEARER}\ncredentials.acme = {BEARER}", "not both"),
        (f'{URL}credential = {{ type = "basic", username = "a:b", secret_env = "S" }}', "colon"),
        (f'{URL}credential = {{ type = "header", name = "Host", secret_env = "S" }}', "name: "),
        (f'{URL}credential = {{ {OAUTH}, token_url = "http://a.example" }}', "must be https"),
        (f'{URL}credential = {{ {OAUTH}, token_url = "{BASE}", scopes = ["a b"] }}', "one word"),
    ],
)
def test_a_connectors_fault_is_named(keys, named):
    with pytest.raises(ValueError) as refused:
        connector(keys, accounts='["acme"]')
    error = refused.value
    message = in_plain_words(error) if isinstance(error, ValidationError) else str(error)
    assert named in message
    assert SECRET not in message


@pytest.mark.parametrize("url", ["http://localhost:81", "http://[::1]/a%20b", "https://a.example/"])
def test_https_and_loopback_are_taken(url):
    assert connector(f'url = "{url}"').url == url.rstrip("/")


@pytest.mark.parametrize(
    ("request_", "arguments", "named"),
    [
        ("", "", "needs a `request`"),
        (POST, "file", "arguments.file: only a mail"),
        (GET, "a", "the argument a goes nowhere"),
        (f"{POST}, body = {{}}", "a", "the argument a goes nowhere"),
        (f"{GET}, body = {{}}", "", "request.body: a GET has no body"),
        *(
            (f'method = "GET", path = "{path}"', "a", "request.path: must start with /")
            for path in (
                "{a}",
                "@b.example/{a}",
                "/p?a={a}",
                "/#{a}",
                "/%2e./{a}",
                "/%2{a}",
                "/ {a}",
            )
        ),
        *(
            (f'{POST}, query = {{ q = "{template}" }}', "a amount tags note", named)
            for template, named in (
                ("{b}", "request.query: the placeholder 'b' is no argument"),
                ("{a.__class__}", "is no argument"),
                ("{}", "is no argument"),
                ("{a", "written twice"),
                ("{a!r}", "written twice"),
                ("{amount:.2f}", "are :minor and :number"),
                ("{a:number}", "only money"),
                ("{_key:number}", "only money"),
                ("{amount:minor}", "type currency"),
                ("in {tags}", "tags is a list"),
                ("a {note}", "note is optional"),
            )
        ),
        ('method = "GET", path = "/{tags}"', "tags", "tags is a list"),
        ('method = "GET", path = "/{note}"', "note", "note is optional"),
        (f'{POST}, body = {{ x = [{{ y = "{{b}}" }}] }}', "", "request.body: the placeholder 'b'"),
        (f'{POST}, body = {{ "{{a}}" = "{{a}}" }}', "a", "a name cannot hold a placeholder"),
        (f"{POST}, body = {{ x = nan }}", "", "no nan"),
        (f'{POST}, encoding = "form", body = {{ x = {{}} }}', "", "a form is flat"),
        *(
            (f'{POST}, headers = {{ {name} = "x" }}', "", f"request.headers: the header {name} is")
            for name in (
                *("HOST", "Content-Length", "Transfer_Encoding", "Proxy-Authorization"),
                *("Authorization", "Cookie", "x_api_key", "idempotency-key"),
            )
        ),
        (f'{POST}, headers = {{ "X Y" = "x" }}', "", "a header's name"),
        (f'{POST}, headers = {{ X = "a\\nb" }}', "", "printable ASCII"),
        (f'{POST}, headers = {{ X = "1", x = "2" }}', "", "named twice"),
        (f'{POST}, headers = {{ X = "{{tags}}" }}', "tags", "tags is a list"),
        (f'{POST}, headers = {{ Content-Type = "{{a}}" }}', "a", "cannot hold a placeholder"),
        (f'{POST}, status = {{ path = "/s/{{a}}" }}', "a", "request.status: it must identify"),
        (f'{POST}, status = {{ path = "/s/{{_key}}" }}', "", "the request does not send"),
        (f'{POST}, idempotent = true, status = {{ path = "/{{_action}}" }}', "", "does not send"),
        (f'{POST}, idempotent = true, status = {{ path = "/{{_key}}/{{b}}" }}', "", "no argument"),
        (
            f'{POST}, idempotent = true, status = {{ path = "/{{_key}}" }}, '
            'done_when = { path = "status", values = ["ok"] }',
            "",
            "with `done_when`, a status check needs `state`",
        ),
    ],
)
def test_a_tools_fault_is_named(request_, arguments, named):
    keys = 'credential = { type = "header", name = "X-Api-Key", secret_env = "S" }'
    with pytest.raises(ValueError, match=re.escape(named)):
        connector(keys, sink=sinks()).spec.check_tool(tool(request_, arguments), None)


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        ('method = "DELETE", path = "/p"', "a GET or a POST"),
        (f'{GET}, reference = "verdict"', "only for its audience"),
        (f'{GET}, idempotent = true, status = {{ path = "/{{_key}}" }}', "no status check"),
    ],
)
def test_a_lookup_only_reads(request_, named):
    with pytest.raises(ValueError, match=named):
        connector().spec.check_tool(tool(request_, keys="lookup = true"), None)


def test_a_json_path_and_a_value_without_quotes_each_get_one_plain_error():
    with pytest.raises(ValidationError) as caught:
        tool(f'{POST}, done_when = {{ path = "$.success", values = [true] }}', "")
    assert in_plain_words(caught.value).split("; ") == [
        "request.done_when.path: must be keys and list positions joined by dots, "
        'such as "data.items.0.id"',
        "request.done_when.values.0: must be a string, in quotes",
    ]
