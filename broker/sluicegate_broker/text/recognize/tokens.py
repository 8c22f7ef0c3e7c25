"""Vendors' tokens and JWTs, known by their form alone."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from .private import Private

_WORD = re.compile(r"(?<![A-Za-z0-9_.:/+=-])[A-Za-z0-9_.:/+=-]{20,}+")
# Sets tokens apart from paths, links, UUIDs and hashes, which need not load the library.
_TOKEN_LIKE = re.compile(r"[A-Z][a-z0-9_-]{0,8}[A-Z]|[0-9a-f]-us[0-9]|[_-][A-Za-z0-9]{20}|xox")
_STARTS = re.compile(r"(?<![A-Za-z0-9])|(?<=/bot)")
_TAIL = re.compile(r"[A-Za-z0-9_-]*+")
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]{10,}+={0,2}(?:\.[\w-]*+={0,2}){1,3}\.[\w-]*+", re.ASCII)
# The library's patterns that name one vendor. Its others take part numbers and hashes for secrets.
_PLUGINS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
# Forms that the library does not know.
_NEWER = re.compile(
    r"sk-(?:ant|proj|svcacct|or)-[\w-]{32}|sk-[A-Za-z0-9]{32}|github_pat_\w{40}|AIza[\w-]{35}"
    r"|(?:hf|npm|gsk|whsec|[sr]k_test|shp(?:at|ss|ca)|do[opr]_v1)_[A-Za-z0-9]{24}"
    r"|(?:ya29\.|GOCSPX-|xapp-[0-9]-|xox[ce]-|hvs\.|ATATT3)[\w-]{24}",
    re.ASCII,
)
# Some of the library's patterns are quadratic, so a long word is searched in overlapping windows.
_WINDOW, _STEP = 512, 256


@cache
def patterns() -> tuple[re.Pattern[str], ...]:
    """Only the library's patterns are used. It brings an HTTP client, so it is loaded late."""
    detectors = (
        getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        for module, name in _PLUGINS.items()
    )
    return (_NEWER, *(pattern for detector in detectors for pattern in detector.denylist))


def _spans(word: str) -> Iterator[tuple[int, int]]:
    for token in _JWT.finditer(word):
        yield token.start(), token.start() + len(token[0].rstrip("."))
    for at in range(0, max(1, len(word) - _STEP), _STEP):
        for pattern in patterns():
            for token in pattern.finditer(word, at, at + _WINDOW):
                if _STARTS.match(word, token.start()):
                    yield token.span()


def find(text: str) -> Iterator[Private]:
    for word in _WORD.finditer(text):
        if not _TOKEN_LIKE.search(word[0]):
            continue
        taken = 0
        for start, end in sorted(_spans(word[0]), key=lambda span: (span[0], -span[1])):
            # Vendors lengthen their tokens, and a pattern may cover only the old length.
            if start >= taken and (tail := _TAIL.match(word[0], end)):
                taken = tail.end()
                at = word.start()
                yield Private("SECRET", at + start, at + taken, word[0][start:taken])
