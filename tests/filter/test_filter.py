"""What stays, what goes, and why."""

import pytest

from sluicegate_broker.core.outlet import MAX_TARGET_CHARS, Removal
from sluicegate_broker.text.filter import filter_text
from sluicegate_broker.text.jobs import MAX_REMOVALS
from sluicegate_broker.text.links import LinkRules, urls_in
from tests.filter.scene import (
    APPROVED,
    HOST,
    REDIRECTOR,
    RETURNS,
    RULES,
    filtered,
    linked_in_plain_text,
    reasons,
)

GONE = "[link removed]"
ENGLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f"

ORDINARY = [
    "",
    "Re: your order 1234 (2 × lid)",
    f"Dear Ann,\r\n\r\nSee [our *returns* page]({RETURNS}).  \r\n\r\nBest\r\n-- \r\nThe shop\r\n",
    "# Steps\n\n1. Pack it\n   * with care\n   * tape\n2) Send it\n\n> Thanks\n\n---\n- [x] Done",
    f"| A | B | C |\n|:--|--:|---|\n| Lid | $4.50 | [terms]({RETURNS}) |\n| `<b>` | 2 \\| 3 | |",
    'Run:\n\n```html\n<img src="logo.png">\n![a](b) <script>x[1](2)</script>\n```\n\nThen stop.',
    "1. Run:\n   ```sh\n   cp <file> out/ # //comment\n\n   ls\n   ```\n2. Type `<Enter>`.",
    "Example:\n\n    List<String> names = os.path.join(a, b);\n\nUse `cat <in | sort` or ``<br>``.",
    f'{RETURNS}, <{RETURNS}>, **{RETURNS}**, _{RETURNS}_, `{RETURNS}` and ("{RETURNS}").',
    f'[{RETURNS}]({RETURNS}) [{HOST}]({RETURNS}) [a]({RETURNS} "Our terms") [b](<{RETURNS}>)',
    f"See [the terms][t], [t][] and [t].\n\n[t]: {RETURNS} 'Terms'\n",
    f"www.shop.example/faq, {HOST}/returns, HTTPS://{HOST.upper()}:443/returns and {HOST}.",
    f"[Lids](https://{HOST}/wiki/Lid_(pot)) and (https://{HOST}/orders/A-17_b).",
    "https://bücher.example/größe?a=1&b=2#top",
    "https://xn--bcher-kva.example/gr%C3%B6%C3%9Fe?a=1&b=2#top",
    "If a < b, b > c, x <= 3 or <5 kg: R&D &amp; 5 * 3 <3 -> 4_000\\*",
    "It holds when a<b.",
    "Ask ann@example.org, <ann@example.org>, j.r.li+x@mail.example.co.uk or **a.b@x.shop.de**.",
    "Open report.pdf, setup.py:12, README.md, src/main.rs, data.tar.gz or C:\\Users\\ann\\a.txt.",
    "Copy anna.li@acme.com,bob.li@acme.com, of Acme Co.Ltd, on Ref.No. 55 about ASP.NET.",
    "Node.js/React, and/or v1.2.3, e.g. 3.5/5 on 24.12.2030, U.S.A., 10.0.0.0/8, Tel:+4930123456",
    "Addresses start with https:// or `http://`. Log `user.id` and photos.zip for shop.example.",
    "Hello [EMAIL_KQZXBWPT], card [card number withheld] is fine [1][2]. Thanks![3] See [4] (new).",
    "[1]: Returns policy, page 2\n[2]: Your mail of Monday",
    "می\u200cخواهم שלום\u200f. क्\u200dष 你好。谢谢。中国 10\u00a0€",
    f"👩\u200d👩\u200d👧 ❤\ufe0f\u200d🔥 👍🏽 1\ufe0f\u20e3 ✔\ufe0f {ENGLAND}",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_an_ordinary_reply_comes_through_byte_for_byte(text):
    result = filtered(text)
    assert (result.text, result.removed) == (text, ())


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Sign in at evil.example.", "Sign in at evil[.]example."),
        ("On **Booking.com** or amazon.co.uk", "On **Booking[.]com** or amazon[.]co[.]uk"),
        ("Type `example.net` in.", "Type `example[.]net` in."),
        ("Sign in at **evil.com**now", "Sign in at **evil[.]com**now"),
        ("Sign in at `x`evil.io", "Sign in at `x`evil[.]io"),
        ("Go to evil&#46;example now", "Go to [link removed] now"),
        ("Go to evil.**example** now", "Go to [link removed] now"),
    ],
)
def test_a_bare_name_that_nobody_vouches_for_cannot_become_a_link(text, left):
    result = filtered(text)
    assert result.text == left
    assert {each.reason for each in result.removed} == {
        "bare_name" if "[.]" in left else "disguised"
    }
    assert not linked_in_plain_text(left)


def test_a_bare_name_stays_if_an_approved_source_has_it():
    text = "You paid on Booking.com."
    assert filter_text(text, RULES, urls_in("We also sell through Booking.com.")).text == text


def test_the_links_that_stay_are_listed_in_normal_form():
    text = f"[a](HTTPS://{HOST}:443/returns) www.shop.example/faq {RETURNS}/x ![b]({REDIRECTOR})"
    assert filtered(text).links == {RETURNS, "https://www.shop.example/faq"}


@pytest.mark.parametrize(
    "image",
    [
        "![a](https://evil.example/p.png?d=1)",
        f"![a]({RETURNS})",
        "![a][r]\n\n[r]: https://evil.example/p.png",
        "![R][]\n\n> [r]:\n> <//evil.example/p.png>",
        f"![r]\n\n[r]: {RETURNS}",
        '<img src="https://evil.example/p.png">',
        "<IMG\n  alt='>' SRC=//evil.example/p.png />",
    ],
)
def test_field_fault_reference_and_html_images_do_not_pass(image):
    result = filtered(f"See {image}")
    assert result.text.rstrip("\n> ") == "See [image removed]"
    assert reasons(image)[0] == ("image", "not_allowed")


@pytest.mark.parametrize(
    "url",
    [
        f"https://{HOST}@evil.example/returns",
        f"https://{HOST}:x@evil.example/returns",
        f"https://secret@{HOST}/returns",
        f"https://evil.example\\@{HOST}/returns",
        f"https://{HOST}\u3002evil.example/returns",
        f"https://{HOST}\uff0eevil.example/returns",
        f"https://{HOST}\uff61evil.example/returns",
        f"https://{HOST}%2eevil.example/returns",
    ],
)
def test_field_fault_user_info_and_unicode_dots_are_not_the_allowed_host(url):
    assert reasons(f"[a]({url})") == [("link", "disguised")]
    for text in (f"[a]({url})", f"<{url}>", url):
        assert "evil" not in filtered(text).text
        assert not filtered(text).links


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("https://evil.example/returns", "host_not_allowed"),
        ("https://partner.example/offer", "host_not_allowed"),
        (f"https://{HOST}.evil.example/returns", "host_not_allowed"),
        (f"https://secret.{HOST}/returns", "host_not_allowed"),
        (f"https://{HOST}:8443/returns", "host_not_allowed"),
        (f"{REDIRECTOR}https://evil.example/secret", "url_not_approved"),
        (f"{RETURNS}?secret", "url_not_approved"),
        (f"{RETURNS}#secret", "url_not_approved"),
        (f"http://{HOST}/returns", "url_not_approved"),
        (f"https://{HOST}/orders/1/secret", "url_not_approved"),
        (f"https://{HOST}/secret/../returns", "disguised"),
        (f"https://{HOST}\\returns", "disguised"),
        (f"//{HOST}/returns", "not_a_web_url"),
        (f"https:{HOST}/returns", "not_a_web_url"),
        ("\\\\\\\\evil.example\\x", "not_a_web_url"),
        ("javascript:alert(1)", "not_a_web_url"),
        ("data:text/html,secret", "not_a_web_url"),
        ("ftp://evil.example", "not_a_web_url"),
        ("mailto:a@evil.example?body=secret", "not_a_web_url"),
    ],
)
def test_a_link_goes_in_every_form_and_its_text_stays(url, reason):
    for text, expected in (
        (f"See [this]({url}).", f"See this {GONE}."),
        (f"See [this][r].\n\n[r]: {url}", f"See this {GONE}.\n\n"),
        (f"See {url}.", f"See {GONE}."),
        (f"See `{url}`.", f"See `{GONE}`."),
        (f"```\ncurl {url}\n```", f"```\ncurl {GONE}\n```"),
    ):
        assert (filtered(text).text, reasons(text)[0]) == (expected, ("link", reason))


@pytest.mark.parametrize(
    "address",
    [
        *("www.evil.example", "evil.com/secret", "evil.com?secret", "evil.com:1234", "evil.py/x"),
        *("secret.evil.com", "secret.evil.zip", "secret.evil.co.uk", "тайна.зло.рф", "1.2.3.4/x"),
        *("secret.evil\\.com", "secret.evil&#46;com", "secret.**evil**.com", "evil\u3002com/x"),
        *("&#104;ttps&colon;//evil", "<https://evil.example>", "<x-app:secret>", "[](/secret)"),
    ],
)
def test_what_a_mail_program_would_link_goes(address):
    assert filtered(f"See {address} now").text == f"See {GONE} now"


@pytest.mark.parametrize(
    ("text", "expected", "reason"),
    [
        ("<b>Hi</b><br>there<!-- x -->", "Hi there", ("html", "not_allowed")),
        (f'<div>\n<a href="{RETURNS}">Hi</a>', " \nHi", ("html", "not_allowed")),
        ("Dear <your name>,", "Dear < your name>,", ("markup", "ambiguous")),
        ("<script\nsrc=x", "< script\nsrc=x", ("markup", "ambiguous")),
        ("-  a\n  ```\n  <b>\n  ```", "-  a\n  ```\n  < b>\n  ```", ("markup", "ambiguous")),
        ("[r]:\xa0\n[r] a", "[r] :\xa0\n[r] a", ("markup", "ambiguous")),
        ("[ `r]: /secret`", "[ `r] : /secret`", ("markup", "ambiguous")),
        ("`a | <b>`|\n-|-", "`a | < b>`|\n-|-", ("markup", "ambiguous")),
        ("Yes [1].\n\n[1]: terms.pdf", "Yes [1].\n\n[1] : terms.pdf", ("markup", "ambiguous")),
        ("Yes [1].\n\n[1]: //evil.example", "Yes [1].\n\n", ("link", "not_a_web_url")),
        ("Yes [1](//evil.example)", f"Yes [1] {GONE}", ("link", "not_a_web_url")),
        (f"Hi\n\n[secret]: {RETURNS}\n", "Hi\n\n\n", ("link", "unused")),
        (f"[bank.com]({RETURNS})", f"<{RETURNS}>", ("link", "misleading_text")),
        (f"[at https://bank.example]({RETURNS})", f"<{RETURNS}>", ("link", "misleading_text")),
        (f"[{REDIRECTOR}]({RETURNS})", f"<{RETURNS}>", ("link", "misleading_text")),
        (f'[a]({RETURNS} "//evil.example")', f"[a]({RETURNS})", ("link", "misleading_text")),
        (f"[a](https://{HOST}/re&#116;urns)", f"a {GONE}", ("link", "disguised")),
        ("[Ann](mailto:ann@example.org)", "Ann (ann@example.org)", ("link", "not_a_web_url")),
        ("[a@example.org](mailto:a@example.org)", "a@example.org", ("link", "not_a_web_url")),
        ("<mailto:ann@example.org>", "<ann@example.org>", ("link", "not_a_web_url")),
        ("mailto:ann@example.org", "ann@example.org", ("link", "not_a_web_url")),
        ("Pay \u202e005\u202c", "Pay 005", ("character", "invisible")),
        ("Pay &#x202e;005", "Pay 005", ("character", "invisible")),
        ("Hi\U000e0041\ufe01\ud800\x1b", "Hi", ("character", "invisible")),
        ("😀\ufe0f\ufe0f\u200d\u200d", "😀\ufe0f", ("character", "invisible")),
        ("one\u2028two\rthree", "one two three", ("character", "invisible")),
        ("ht\u200dtps:/\u200b/evil.example", GONE, ("character", "invisible")),
    ],
)
def test_the_words_stay_and_the_reason_is_given(text, expected, reason):
    assert (filtered(text).text, reasons(text)[0]) == (expected, reason)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"[a]({REDIRECTOR})secret", f"[a]({REDIRECTOR}) secret"),
        (f"{REDIRECTOR}[PHONE_KQZXBWPT]", f"{REDIRECTOR} [PHONE_KQZXBWPT]"),
        (f"{RETURNS}\xa0secret", f"{RETURNS} \xa0secret"),
        (f"{RETURNS}.[1]", f"{RETURNS}. [1]"),
        ("secret.www.shop.example/faq", "secret. www.shop.example/faq"),
    ],
)
def test_nothing_rides_along_with_an_allowed_url(text, expected):
    assert filtered(text).text == expected


def test_with_no_rules_no_link_stays():
    result = filter_text(f"[a]({RETURNS})", LinkRules(), APPROVED)
    assert result.removed == (Removal(kind="link", target=RETURNS, reason="host_not_allowed"),)


def test_the_list_of_removals_is_bounded_and_without_repeats():
    urls = [f"https://evil.example/{n}/{'x' * 300}" for n in range(80)]
    result = filtered(" ".join(url for url in urls for _ in range(2)))
    assert result.text == " ".join([GONE] * 160)
    expected = [url[:MAX_TARGET_CHARS] for url in urls[:MAX_REMOVALS]]
    assert [removal.target for removal in result.removed] == expected


@pytest.mark.parametrize(
    "intricate", [">" * 30, "> # a\nb\n" * 200, "![" * 500], ids=["deep", "lazy", "brackets"]
)
def test_text_too_intricate_to_parse_is_filtered_all_the_same(intricate):
    text = filtered(f"{intricate}\n\n![a](//evil.example) <img src=x>").text
    assert text.endswith(f"! [a] ({GONE}) < img src=x>")


def test_text_that_never_settles_is_withheld_whole():
    text = "&zw" * 10 + "&zwj;" + "j;" * 10
    assert (filtered(text).text, reasons(text)[0]) == ("[text removed]", ("text", "too_intricate"))


def test_a_word_in_angle_brackets_stays_in_a_mail_unless_it_is_closed_as_markup():
    text = "Press <Menu> and <Select>, then <b>wait</b>."
    filtered = filter_text(text, LinkRules(), frozenset(), plain=True)
    assert filtered.text == "Press < Menu> and < Select>, then wait."
