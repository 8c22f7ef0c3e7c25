"""The recipient sees what was approved, and nothing else."""

import email
from email.header import decode_header, make_header

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from sluicegate_contracts import Attachment, SmtpServer
from sluicegate_executor import smtp
from sluicegate_executor.mime import compose
from tests.executor.playing_broker import leased, mail, smtp_server
from tests.support.mail_server import MailServer, ReceivedMail

UNUSED = SmtpServer(host="127.0.0.1", port=1, tls="none")
HEADERS = ["Content-Type", "Date", "From", "MIME-Version", "Message-ID", "Subject", "To"]


async def delivered(**changes) -> ReceivedMail:
    async with MailServer("none") as server:
        request = mail(smtp_server(server), **changes)
        outcome = await smtp.send(leased(request), request)
    assert outcome.status == "done"
    [received] = server.received
    return received


async def test_the_envelope_and_headers_are_the_approved_ones():
    to = "o'neil+a/b=c{d}@Customer.example"
    message_id = f"<{'x' * 200}@shop.example>"
    received = await delivered(to=to, message_id=message_id, sender_name="Shop Support")
    assert received.recipients == [to]
    assert received.message["To"] == to
    assert received.message["From"] == "Shop Support <support@shop.example>"
    assert received.message["Date"].datetime.tzinfo is not None
    assert received.message.get_content_type() == "text/plain"
    assert f"Message-ID: {message_id}\r\n".encode() in received.raw


@pytest.mark.parametrize(
    "text",
    [
        "=?utf-8?q?Hi=0D=0ABcc:_thief@evil.example?=",
        "=?utf-8?b?UGF5IG5vdw==?= é",
        'Boss" <boss@evil.example>, "x\\',
        'a.txt"; filename="b.exe',
        "data:text/html; x=y,z",
        "Größe  ändern 日本語 😀",
        "100%25 it's",
        "reply.eml",
    ],
)
async def test_no_text_becomes_a_header_or_other_text(text):
    file = Attachment(name=text, content=b"x")
    received = await delivered(subject=text, sender_name=text, attachments=(file,))
    assert sorted(received.message.keys()) == HEADERS
    assert received.recipients == ["ana@customer.example"]
    assert received.message["Subject"] == text
    assert received.attachments == [(text, b"x")]
    [sender] = received.message["From"].addresses
    assert sender.addr_spec == "support@shop.example"
    assert text in (sender.display_name, sender_name(received.raw))


def sender_name(raw: bytes) -> str:
    # The newer parser adds a space between the encoded words of a name, against RFC 2047.
    name = email.message_from_bytes(raw)["From"].rpartition("<")[0].strip()
    if name.startswith('"'):
        return email.utils.unquote(name)
    return str(make_header(decode_header(name)))


@pytest.mark.parametrize("field", ["subject", "sender_name", "to", "sender", "message_id"])
def test_a_line_break_cannot_be_leased_in_a_header(field):
    valid = getattr(mail(UNUSED), field)
    for ending in ("\n", "\r\nBcc: thief@evil.example"):
        with pytest.raises(ValidationError):
            mail(UNUSED, **{field: valid + ending})


@pytest.mark.parametrize(
    "body",
    [
        ".\n..\n.leading dot\n",
        "Hi\n.\nMAIL FROM:<a@b.example>\nRCPT TO:<thief@evil.example>\nDATA\nx\n.\n",
        "é" * 3_000 + "\n" + "word " * 2_000 + "\n",
        "From here\n\ttab \n\n\n=41 \x0b\x0c\x1c\x85\u2028 日本語\n",
        "\nBcc: thief@evil.example\n\n--=_\n",
    ],
    ids=["dots", "smuggling", "long lines", "odd characters", "headers"],
)
async def test_the_body_survives_a_7_bit_server(body):
    assert (await delivered(body=body)).text == body


async def test_attachments_keep_their_bytes_names_and_order():
    files = [
        ("notes.txt", b"bare\nline\rends\r\n.\r\n\xff"),
        ("Prüfbericht " + "日本語" * 60 + ".pdf", bytes(range(256))),
        ("notes.txt", b""),
    ]
    received = await delivered(attachments=tuple(Attachment(name=n, content=c) for n, c in files))
    assert (received.attachments, received.text) == (files, "It leaves on Monday.\n")
    types = [part.get_content_type() for part in received.message.iter_attachments()]
    assert types == ["text/plain", "application/pdf", "text/plain"]


@pytest.mark.parametrize("attached", [False, True])
async def test_html_goes_as_the_alternative_to_the_text(attached):
    body = "Größe **2**\n.\n--=_\n"
    html = f"<p>Größe <strong>2</strong>{'é' * 2_000}</p>\n.\n--=_\n"
    files = [("page.html", b"<p>Attached</p>")] if attached else []
    attachments = tuple(Attachment(name=n, content=c) for n, c in files)
    received = await delivered(body=body, html=html, attachments=attachments)
    parts = ["multipart/alternative", "text/plain", "text/html"]
    expected = ["multipart/mixed", *parts, "text/html"] if attached else parts
    assert [part.get_content_type() for part in received.message.walk()] == expected
    assert not any(part.defects for part in received.message.walk())
    assert sorted(received.message.keys()) == HEADERS
    assert (received.text, received.attachments) == (body, files)
    assert received.message.get_body(("html",)).get_content().replace("\r\n", "\n") == html


LINES = st.lists(
    st.sampled_from(["=?utf-8?q?", "?=", " ", '"', "\\", "<", "_", "word", "😀" * 4])
    | st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"]),
    max_size=20,
).map("".join)


@settings(max_examples=60, deadline=None)
@given(line=LINES, repeats=st.integers(1, 10))
def test_any_subject_and_name_read_back_exactly(line, repeats):
    raw = compose(mail(UNUSED, subject=line * repeats, sender_name=line))
    assert raw.isascii()
    assert max(map(len, raw.split(b"\r\n"))) <= 998
    assert ReceivedMail("", [], raw, None, False).message["Subject"] == line * repeats
    assert sender_name(raw) == line
