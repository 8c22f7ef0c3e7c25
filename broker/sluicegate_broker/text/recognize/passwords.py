"""Secrets known by where they stand: in a URL, in a header, or after a word such as "password"."""

import re
from collections.abc import Iterator

from .private import Private

_IN_URL = re.compile(r"://[^\s:/?#\0]{0,128}+:(?P<value>[^\s/\0]{1,256})@(?=[\w\[])")
_IN_HEADER = re.compile(
    r"(?:\bbearer|authorization[\"']?[:=] ?[\"']?(?:basic|token)) ++(?P<value>[\w.~+/-]{8,}+=*+)",
    re.IGNORECASE | re.ASCII,
)

HINTS = (
    *("pass", "pw", "secret", "key", "token", "pin", "cvv", "cvc", "security code", "sig="),
    *("kennwort", "contrase", "senha", "wachtwoord", "\u30d1\u30b9\u30ef", "\u5bc6\u7801"),
)
_LABEL = re.compile(
    r"""(?:(?P<password>pass(?:word|wd|phrase|code|wort)|kennwort|mot\ de\ passe|contrase\xf1a
            |wachtwoord|\u30d1\u30b9\u30ef\u30fc\u30c9|\u5bc6\u7801|(?<![a-z])(?:pwd?|senha))
        | (?P<key>secret(?:[ _-]?access)?(?:[ _-]?key)?|(?:api|access|private|account)[ _-]?key
            |token|(?<![a-z])(?<!boarding\ )pass(?=\ ?[:=])|(?<=[?&])(?:key|sig))
        | (?<![a-z])(?P<pin>pin(?:\ (?:code|number))?|cv[vc]2?|security\ code))
        (?![a-z])(?:\ \([^()\n]{1,24}\)(?=\ ?[:|]))?
        (?:(?:\ (?:for|to|on|of)(?:\ [\w@.'-]{1,40}+){1,4}?)??
            (?:["'*]{0,3}+[ \t]{0,8}+(?P<sign>=>|:=|[:=|]|-\ )(?:\*\*(?=\s))?
                [ \t]{0,16}(?P<below>\r?\n)?
              | \ (?P<verb>is|was|ist|lautet|est|es|to
                  |(?:has\ been\ |is\ |was\ )?(?:(?:re)?set|changed)\ to)
                (?!\ (?:re)?set\ to|\ changed\ to)(?:\ (?:now|still))?(?P<colon>:)?\s{1,4})
          | \ )""",
    re.IGNORECASE | re.VERBOSE,
)
_QUOTED = re.compile(r"""(["']|`{1,2}|\*\*)(?P<value>[^\n\0]{1,256}?)\1(?![A-Za-z0-9])""")
_BARE = re.compile(r"[^\s\0\u3000-\u9fff]{1,4096}+")
_IN_QUERY = re.compile(r"[^\s\0&#\"'<>)]{1,4096}+")
_NEXT_SETTING = re.compile(r";[A-Za-z ]{2,30}(?:=|$)")
_PHRASE = re.compile(r"[A-Za-z]{2,20}+(?: [A-Za-z]{2,20}+){2,7}+(?=[ \t]*+(?:[\r\n;|]|$))")
_FIELD_ENDS = re.compile(r"\.?[ \t]*+(?:[\r\n;|,]|$)|\.\s")
_CLAUSE_ENDS = re.compile(rf"{_FIELD_ENDS.pattern}| (?:and|but|if)\b")
_OWNED = re.compile(r"\b(?:my|our|temporary|wi-?fi|new|default|mein|mon|mi) (?:\w+ )?$", re.I)
_PIN = re.compile(r"[0-9]{3,8}\b(?![ -](?:digit|char|time|[0-9]{4} [0-9])|[.,/-][0-9])")

# What stands in for a secret, points to one, or describes one.
_STAND_IN = re.compile(
    r"""[\W_x]+ | <.*> | \[.*\] | \{.*\} | \$[{(].* | (?-i:\$[A-Z_]+) | %[a-z_]+% | .*://.*
      | (?:your|my|the)[_-][a-z_-]+ | (?-i:[A-Z]+(?:_[A-Z]+)+) | [a-z_.]+[(\[].*
      | [a-z_]+(?:\.[a-z_]+)+ | [0-9]{1,3}(?:[-+/][0-9]{0,3})?(?:-[a-z-]+)?
      | [0-9]{1,4}(?:[/.-][0-9]{1,4}){2} | [a-z]+="[^"]*"?>.*
      | (?:sha|aes|md|utf|argon|pbkdf|base|wpa)-?[0-9]{1,3}[a-z-]* | [^@]+@[^@]+\.[a-z]{2,}""",
    re.IGNORECASE | re.VERBOSE,
)
_WORDS = re.compile(r"\(?[^\W\d_]+(?:[-/'][^\W\d_]+)*[!?:)]*")
_PLAIN_WORDS = frozenset(
    """a an the and or but not no none null nil true false yes n/a na tbd it its this that these
    your my our their his her you we i is are be was at in on to of for from with by as if when see
    same must should can cannot will may use enter type choose click select contact ask go open
    follow leave keep never always do don't please only also still now too very just there here
    what which how above below again wrong incorrect invalid valid correct right fine ok okay good
    bad weak strong long short old new blank empty unknown secure insecure safe unsafe private
    secret confidential personal unique different optional mandatory necessary temporary active
    inactive sensitive case-sensitive hidden forgotten lost stolen broken gone sent set reset shown
    known given written kept out off due ready simple easy hard complex important visible available
    unavailable yours mine default string str text password minimum maximum characters letters
    change forgot step one-time read-only up-to-date useless public falsch abgelaufen ung\xfcltig
    erforderlich nicht obligatoire requis incorrecta obligatoria""".split()  # noqa: SIM905 - a word list
)


def _secret(start: int, value: str) -> Private:
    return Private("SECRET", start, start + len(value), value)


def _is_odd(value: str) -> bool:
    """Whether it is no word of a sentence: it has a digit, a sign, or capitals within."""
    return not _WORDS.fullmatch(value) or re.search("[a-z][A-Z]", value) is not None


def _is_plain(word: str) -> bool:
    word = word.lower().strip("()!?:")
    return word in _PLAIN_WORDS or word.endswith(("ed", "ing", "ly", "able", "ible"))


def find_in_urls(text: str) -> Iterator[Private]:
    for found in _IN_URL.finditer(text):
        if not _STAND_IN.fullmatch(found["value"]):
            yield _secret(found.start("value"), found["value"])


def find_in_headers(text: str) -> Iterator[Private]:
    lower = text.lower()
    if "bearer" in lower or "authorization" in lower:
        for found in _IN_HEADER.finditer(text):
            value = found["value"].rstrip(".")
            if _is_odd(value) and not _STAND_IN.fullmatch(value[:256]):
                yield _secret(found.start("value"), value)


def _bare_value(text: str, label: re.Match[str]) -> str:
    in_query = label["sign"] == "=" and re.search(
        r"[?&][\w-]*$", text[max(0, label.start() - 30) : label.start()]
    )
    found = (_IN_QUERY if in_query else _BARE).match(text, label.end())
    value = _NEXT_SETTING.split(found[0], maxsplit=1)[0].rstrip(".,;\"'") if found else ""
    for opener, closer in ("()", "[]", "{}"):
        if opener not in value:
            value = value.removesuffix(closer)
    return value


def _is_password(text: str, label: re.Match[str], value: str) -> bool:
    end = label.end() + len(value)
    if not (label["sign"] or label["colon"]) and label["verb"] in (None, "to"):
        return len(value) >= 6 and _is_odd(value) and not value.replace("-", "").isalpha()
    if _is_odd(value):
        return True
    if _is_plain(value) or label["below"] or label["sign"] == "- ":
        return False
    if label["sign"] == "=":
        return True
    if label["sign"] or label["colon"]:
        return label["sign"] != "|" and _FIELD_ENDS.match(text, end) is not None
    owned = _OWNED.search(text, max(0, label.start() - 30), label.start())
    return bool(owned and _CLAUSE_ENDS.match(text, end))


def _pin(text: str, name: str, start: int) -> Private | None:
    pin = _PIN.match(text, start)
    # A connector has a pin 100, and an Indian address a PIN code of six digits.
    if not pin or (name, len(pin[0])) in (("pin", 3), ("pin code", 6)):
        return None
    return _secret(start, pin[0])


def _labelled(text: str, label: re.Match[str]) -> Private | None:
    start, stated = label.end(), label["sign"] or label["verb"]
    quoted = _QUOTED.match(text, start)
    if label["pin"]:
        return _pin(text, label["pin"].lower(), quoted.start("value") if quoted else start)
    value = quoted["value"] if quoted else _bare_value(text, label)
    if quoted:
        start = quoted.start("value")
    elif label["password"] and label["sign"] == ":" and (phrase := _PHRASE.match(text, start)):
        words = phrase[0].lower().split()
        if sum(map(_is_plain, words)) * 4 <= len(words):
            return _secret(start, phrase[0])
    if len(value) < 4 or _STAND_IN.fullmatch(value[:256]):
        return None
    if label["key"]:
        shortest = 8 if stated else 16
        is_secret = len(value) >= shortest and " " not in value and _is_odd(value.replace("_", "-"))
    elif quoted:
        is_secret = bool(stated and not _is_plain(value)) or (" " not in value and _is_odd(value))
    else:
        is_secret = _is_password(text, label, value)
    return _secret(start, value) if is_secret else None


def find_labelled(text: str) -> Iterator[Private]:
    lower = text.lower()
    if not any(hint in lower for hint in HINTS):
        return
    at = 0
    while label := _LABEL.search(text, at):
        secret = _labelled(text, label)
        at = secret.end if secret else label.start() + 2
        if secret:
            yield secret
