"""Which header names the configuration may use, and how a password is written in a header."""

import re
from base64 import b64encode
from typing import Annotated

from pydantic import AfterValidator

# These say where a request goes, or how it and its answer are framed.
_TRANSPORT = frozenset(
    {
        *("host", "connection", "keep-alive", "upgrade", "expect"),
        *("content-length", "transfer-encoding", "te", "trailer"),
        *("content-encoding", "accept-encoding"),
    }
)
CREDENTIALS = frozenset({"authorization", "cookie"})


def folded(name: str) -> str:
    """Servers ignore case, and many read an underscore as a hyphen."""
    return name.lower().replace("_", "-")


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,127}", name):
        raise ValueError("a header's name is letters, digits, hyphens and underscores")
    if folded(name) in _TRANSPORT or folded(name).startswith("proxy-"):
        raise ValueError(f"the header {name} is not for the configuration to set")
    return name


HeaderName = Annotated[str, AfterValidator(check_name)]


def basic(username: str, password: str) -> str:
    return "Basic " + b64encode(f"{username}:{password}".encode()).decode()
