"""Takes the leased credential out of whatever a server says back."""

import base64
import re
from contextlib import suppress

from sluicegate_contracts import Header

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9-]* +(.+)")


def _secrets(credential: Header) -> set[bytes]:
    value = credential.value.strip()
    found = {value.encode()}
    if after_scheme := _SCHEME.fullmatch(value):
        found.add(after_scheme[1].encode())
        if value.lower().startswith("basic "):
            with suppress(ValueError):
                pair = base64.b64decode(after_scheme[1])
                user, _, password = pair.partition(b":")
                # Some services take the key as the user name, with "" or "x" for a password.
                found |= {pair, password if len(password) > 1 else user}
    return found - {b""}


def _spellings(character: str) -> bytes:
    """A pattern for one character: as it is, and as a URL, JSON or HTML would escape it."""
    plain, code = character.encode(errors="surrogateescape"), ord(character)
    if plain.isalnum():
        return plain
    percent = b"".join(b"%%%02x" % byte for byte in plain)
    escaped = rb"%b|\\u%04x|&#0*%d;|&#x0*%x;|&[a-z]{2,8};" % (percent, code, code, code)
    return rb"(?:(?i:%b)|\\?%b)" % (escaped, re.escape(plain))


def without_credential(data: bytes, credential: Header | None) -> bytes:
    """Never longer than `data`. It stops a careless echo; the server has the secret anyway."""
    for secret in sorted(_secrets(credential) if credential else (), key=len, reverse=True):
        pattern = b"".join(map(_spellings, secret.decode(errors="surrogateescape")))
        data = re.sub(pattern, b"*" * min(len(secret), 8), data)
    return data
