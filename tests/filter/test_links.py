"""The operator's `[links]` table, and the URLs of an approved source."""

import tomllib

import pytest
from pydantic import ValidationError

from sluicegate_broker.text.links import LinkRules, urls_in
from sluicegate_broker.validation_errors import in_plain_words


def test_the_table_loads_from_toml_in_normal_form():
    table = tomllib.loads(
        'hosts = ["Shop.Example", "bücher.example:8443"]\npatterns = ["https://SHOP.example?id=*"]'
    )
    rules = LinkRules.model_validate(table)
    assert rules.hosts == ("shop.example", "xn--bcher-kva.example:8443")
    assert rules.patterns == ("https://shop.example/?id=*",)


@pytest.mark.parametrize(
    "host", ["", "*.a.example", "https://a.example", "a.example/", "x@a.example", "a b", ".example"]
)
def test_a_bad_host_is_named(host):
    with pytest.raises(ValidationError) as caught:
        LinkRules(hosts=("shop.example", host))
    assert in_plain_words(caught.value).startswith(f"hosts: {host!r} must be one host")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("shop.example/*", "must be a plain URL"),
        ("https://*.shop.example/", "only after the host"),
        ("https://shop.example*", "only after the host"),
        ("https://shop.example/a/../*", "must be a plain URL"),
        ("https://shop.example/**", "must come last, or before a sign"),
        ("https://shop.example/*-x", "must come last, or before a sign"),
        ("https://other.example/*", "must be in `hosts`"),
    ],
)
def test_a_bad_pattern_is_named(pattern, cause):
    with pytest.raises(ValidationError) as caught:
        LinkRules(hosts=("shop.example",), patterns=(pattern,))
    assert repr(pattern) in in_plain_words(caught.value)
    assert cause in in_plain_words(caught.value)


@pytest.mark.parametrize(
    ("value", "matches"),
    [
        *(("A-17_b", True), ("x" * 64, True), ("x" * 65, False), ("", False)),
        *(("a/b", False), ("a.b", False), ("a&to=b", False), ("%2F", False), ("a#b", False)),
    ],
)
def test_a_wildcard_is_one_short_word(value, matches):
    rules = LinkRules(hosts=("shop.example",), patterns=("https://shop.example/*.pdf?id=*",))
    for url in (f"https://shop.example/{value}.pdf?id=1", f"https://shop.example/1.pdf?id={value}"):
        assert rules.judge(url, frozenset()).fault == (None if matches else "url_not_approved")


def test_a_sources_urls_are_found_without_the_punctuation_around_them():
    text = (
        "See HTTPS://Shop.Example:443/a?b[]=1&c=2. Or (www.shop.example/faq), <http://shop.example>,"
        " [x](https://shop.example/Lid_(pot)); 请看https://shop.example/zh。谢谢 shop.example/b!"
        " Not ann@shop.example, report.pdf, ftp://shop.example/c or https://u:p@shop.example/d."
    )
    assert urls_in(text) == {
        "https://shop.example/a?b[]=1&c=2",
        "https://www.shop.example/faq",
        "http://shop.example/",
        "https://shop.example/Lid_(pot)",
        "https://shop.example/zh",
        "https://shop.example/b",
    }


def test_a_url_ends_where_japanese_goes_on():
    found = urls_in("詳しくはhttps://help.example.com/ja/returnsをご覧ください。")
    assert found == {"https://help.example.com/ja/returns"}
