import json

import pytest
from rich.cells import cell_len

from sluicegate._terminal.escape import visible
from sluicegate._terminal.output import Terminal, print_json

ENGLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2Jgone", r"\x1b[2Jgone"),
        ("\x9b31m\x07\x08\x7f", r"\x9b31m\x07\x08\x7f"),
        ("one\r\ntwo\u2028three", r"one\r\ntwo\u2028three"),
        ("pay \u202eevil\u2066", r"pay \u202eevil\u2066"),
        ("pay\u200bpal\u200d.com\xad", r"pay\u200bpal\u200d.com\xad"),
        ("hi\U000e0041\U000e0100", r"hi\U000e0041\U000e0100"),
        ("\u3164\u2800a\ufe0f", r"\u3164\u2800a\ufe0f"),
        ("\U0001f600\ufe0f\ufe0f", "\U0001f600\ufe0f" + r"\ufe0f"),
        ("\u06cc\u200c\u200c", "\u06cc\u200c" + r"\u200c"),
        ("\U0001f3f4\U000e0078\U000e007f", "\U0001f3f4" + r"\U000e0078\U000e007f"),
        ("\udcff", r"\udcff"),
    ],
)
def test_what_acts_or_hides_is_shown_as_an_escape(text, shown):
    assert visible(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Grüße, 世界, привет, 50\xa0€",
        "می\u200cخواهم",
        "क्\u200dष",
        "👩🏽\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 \U0001fae8",
        ENGLAND,
    ],
)
def test_ordinary_writing_is_kept(text):
    assert visible(text) == text


@pytest.mark.usefixtures("cli")
def test_markup_and_emoji_codes_are_not_interpreted(capsys):
    text = "[conceal]x[/] [/nothing] [link=https://example.com]y[/link] :smile:"
    out = Terminal()
    out.line(text)
    out.say(text)
    out.field("a", text[:24])
    out.quote("b", text[24:])
    assert capsys.readouterr().out.splitlines() == [
        text,
        text,
        f"  a           {text[:24]}",
        f"  b           │ {text[24:]}",
    ]


@pytest.mark.usefixtures("cli")
def test_every_line_of_a_quote_keeps_its_gutter_and_nothing_is_cut(capsys):
    text = f"Hello\nAction act_1: done\n{'界' * 100}{' ' * 200}to boss@example.com {'x' * 500}"
    Terminal().quote("body", text)
    lines = capsys.readouterr().out.splitlines()
    assert all(line[14] == "│" and cell_len(line) <= 80 for line in lines)
    assert "".join(line[15:] for line in lines).replace(" ", "") == "".join(text.split())


def test_json_is_inert_and_whole(capsys):
    value = {"text": "\x1b\x7f\x9b\u202e\U000e0041é"}
    print_json(value)
    printed = capsys.readouterr().out
    assert printed.isascii() and printed.replace("\n", "").isprintable()
    assert json.loads(printed) == value
