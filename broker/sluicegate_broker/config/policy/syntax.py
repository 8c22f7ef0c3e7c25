"""Finds places in a rule's text, which Cedar's errors do not give, and explains bad syntax."""

import re
from bisect import bisect_left
from difflib import get_close_matches

from ...core.policy import Policy

NO_ARITHMETIC = (
    "Cedar cannot add, subtract, multiply or divide money. To keep an amount within another one, "
    'give its argument at_most = "record.FIELD" in the workflow, with tolerance = "2%" for a margin'
)
MONEY_METHODS = {
    "<": "lessThan",
    "<=": "lessThanOrEqual",
    ">": "greaterThan",
    ">=": "greaterThanOrEqual",
}
_METHODS = (*MONEY_METHODS.values(), "contains", "containsAll", "containsAny", "isEmpty")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[0-9]+\.[0-9]+|\w+|[<>=!]=?=?|&&|\|\||\(\)|\S', re.DOTALL)
_CALCULATING = r"add|plus|sub(?:tract)?|minus|mul(?:tiply)?|times|div(?:ide)?|abs|round"
_VARIABLES = "a rule sees only principal, action, resource (the record) and context"
# By Cedar's words: the token to look for, and what to say.
_CEDAR_SAYS = (
    (r"division is not supported", "/", NO_ARITHMETIC),
    (r"remainder/modulo is not supported", "%", NO_ARITHMETIC),
    (rf"`({_CALCULATING})` is not a valid method", r".\1", NO_ARITHMETIC),
    (rf"`({_CALCULATING})` is not a valid function", r"\1", NO_ARITHMETIC),
    (
        r"`(startsWith|endsWith|matches)` is not a valid method",
        r".\1",
        r'there is no method `\1`; match text with `like`, as in resource.iban like "CH*"',
    ),
    (
        r"`(\w+)` is a method, not a function",
        r"\1",
        r"`\1` is a method, so write it after its first value, as in A.\1(B)",
    ),
    (r"'=' is not a valid operator.*", "=", "`=` does not compare; write `==`"),
    (
        r"invalid variable: (null|None|nil)",
        r"\1",
        r"Cedar has no `\1`; test for what may be absent with `has`, as in resource has note",
    ),
    (r"invalid variable: (True|False)", r"\1", r"write `\1` in lower case"),
    (r"invalid variable: (\w+)", r"\1", rf'`\1` is unknown: {_VARIABLES}. Text is written "\1"'),
    (r"invalid member access `(\w+)\W.*", r"\1", rf"`\1` is unknown: {_VARIABLES}"),
    (
        r"invalid string literal: ([0-9]+)",
        r"\1",
        "a list cannot be indexed; test it with .contains(...). The policy does not see rows",
    ),
)
_INSTEAD = {"and": "&&", "or": "||", "not": "!", "===": "==", "!==": "!=", "&": "&&", "|": "||"}
_INSTEAD |= {"<>": "!=", "=>": ">=", "=<": "<="}


def offset_of(wanted: str, text: str) -> int | None:
    """Where these tokens first stand. Brackets and spaces, which Cedar reprints, do not count."""
    words = [word for word in _TOKEN.findall(wanted) if word not in ("(", ")")]
    tokens = [token for token in _TOKEN.finditer(text) if token[0] not in ("(", ")")]
    written = [token[0] for token in tokens]
    starts = (n for n in range(len(tokens)) if written[n : n + len(words)] == words)
    return next((tokens[n].start() for n in starts if written[n - 1] != "."), None)


def _error(text: str) -> str:
    try:
        Policy(text)
    except ValueError as error:
        return str(error)
    return ""


def _unexpected(text: str, error: str) -> tuple[int, str]:
    """The shortest start of the rule that has the same error ends with the token at fault."""
    tokens = list(_TOKEN.finditer(text))
    # Cedar reads on to the next `;`. Two numbers in a row are an error of their own anywhere.
    ending = " 7000001 7000002;"
    at = bisect_left(tokens[:-1], True, key=lambda t: _error(text[: t.end()] + ending) == error)
    before, found = [token[0] for token in tokens[:at]], tokens[at][0]
    last = before[-1] if before else ""
    unclosed = before.count("(") - before.count(")")
    wrong = next((e for e in (last + found, found, last) if e.lower() in _INSTEAD), None)
    is_fraction = re.fullmatch(r"[0-9]+\.[0-9]+", found)
    if last == "%" or (is_fraction and last in ("*", "/", "+")):
        cause = NO_ARITHMETIC
    elif is_fraction:
        method = MONEY_METHODS.get(last, "greaterThan")
        cause = f'an amount is written decimal("{found}"), as in .{method}(decimal("{found}"))'
    elif wrong:
        cause = f"Cedar has no `{wrong}`; write `{_INSTEAD[wrong.lower()]}`"
    elif found in "'“”‘’\"":  # noqa: RUF001
        cause = 'text stands between two straight double quotes, as in "open"'
    elif found == "#":
        cause = "a comment starts with `//`, not with `#`"
    elif last == "}" and found in ("@", "permit", "forbid"):
        return tokens[at - 1].start(), "the rule that ends here lacks its `;`"
    elif found in "};" and unclosed > 0:
        cause = f"a `(` is still open at `{found}`; add the `)`"
    elif found == ")" and unclosed == 0:
        cause = "this `)` closes nothing; remove it, or add the `(`"
    else:
        cause = f"Cedar does not expect `{found}` after `{last}`" if last else error
    return tokens[at].start(), cause


def syntax_fault(text: str, error: str) -> tuple[int, str]:
    """The offset and the cause of the error that Cedar gave for one rule."""
    if error == "unexpected end of input":
        return len(
            text.rstrip()
        ), "the rule is not finished; close its brackets and end it with `;`"
    if error.startswith(("unexpected token", "invalid token")):
        return _unexpected(text, error)
    for said, token, meant in _CEDAR_SAYS:
        if found := re.fullmatch(said, error):
            return offset_of(found.expand(token), text) or 0, found.expand(meant)
    if found := re.fullmatch(r"`(\w+)` is not a valid method", error):
        close = get_close_matches(found[1], _METHODS, 1)
        fix = f"did you mean `{close[0]}`?" if close else f"there are {', '.join(_METHODS)}"
        return offset_of(f".{found[1]}", text) or 0, f"there is no method `{found[1]}`; {fix}"
    return 0, error
