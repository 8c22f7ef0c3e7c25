"""Copies, and a password from a file."""

import pytest

from sluicegate_broker.connectors import CredentialUnavailable
from sluicegate_broker.core.workflow import Tool
from tests.connectors.making import connector, request, sinks

SENDER = 'sender = "desk@example.com"\n'
LOGIN = f'{SENDER}host = "smtp.example.com"\nusername = "u"\npassword_file = "password"\n'
MAIL = connector(SENDER, sink=sinks(), type_="smtp")
VALUES = {"to": "ann@example.com", "subject": "Hello", "body": "Hello."}
COPIES = ("bo@example.com", "cy@example.com")
BOUND = {"source": "bound", "type": "email", "value": "record.email"}
MANY = {"source": "choice", "type": "email", "values": COPIES, "many": True, "required": False}


def mail(cc=None, **keys):
    arguments = {"to": BOUND, "subject": {"source": "text", "type": "line"}}
    arguments |= {"body": {"source": "text"}} | ({"cc": cc} if cc else {})
    table = {"description": "", "connector": "mail", "destinations": ["to", "cc"] if cc else ["to"]}
    return Tool.model_validate(table | {"arguments": arguments} | keys)


@pytest.mark.parametrize(
    ("cc", "given", "copies"),
    [(BOUND, {"cc": COPIES[0]}, COPIES[:1]), (MANY, {"cc": COPIES}, COPIES), (MANY, {}, ())],
)
def test_copies_reach_the_request(cc, given, copies):
    made = request(MAIL, mail(cc), VALUES | given)
    assert (made.to, made.cc) == (VALUES["to"], copies)


@pytest.mark.parametrize(
    ("tool", "named"),
    [
        (mail(MANY, destinations=["to"]), "with a cc"),
        (mail(MANY, destinations=["cc"]), "with a cc"),
        (mail({"source": "text", "type": "line"}), "no line argument named cc"),
        (mail(request={"method": "POST", "path": "/"}), "has no `request`"),
        (mail(arguments={"to": BOUND}, destinations=[], audience="staff", lookup=True), "`lookup`"),
        (mail(continues=True), "no `result` or `continues`"),
    ],
)
def test_a_mail_tools_fault_is_named(tool, named):
    with pytest.raises(ValueError, match=named):
        MAIL.spec.check_tool(tool, None)


def test_the_password_file_is_read_for_each_lease(tmp_path):
    file = tmp_path / "password"
    with pytest.raises(ValueError, match="password_file: No such file"):
        connector(LOGIN, tmp_path, type_="smtp")
    file.write_text("one\n")
    via = connector(LOGIN, tmp_path, type_="smtp")
    assert request(via, mail(), VALUES).server.password == "one"
    file.write_text("zwölf ", "utf-8-sig")
    assert request(via, mail(), VALUES).server.password == "zwölf "
    file.write_text("")
    with pytest.raises(CredentialUnavailable, match="cannot be read"):
        request(via, mail(), VALUES)
    with pytest.raises(ValueError, match="not both"):
        connector(f'{LOGIN}password_env = "P"', tmp_path, type_="smtp")
