"""The cookies that hold a browser's session, and its attempt to sign in."""

from urllib.parse import urlsplit

from fastapi import Request, Response

from ..web.callers import limits_of


def cookie_name(console_url: str | None, purpose: str = "session") -> str:
    url = urlsplit(console_url or "")
    if url.scheme == "https":
        # The prefix keeps a sibling domain from setting it.
        return f"__Host-sluicegate-{purpose}"
    # All ports of a host share their cookies.
    return f"sluicegate-{purpose}-{url.port}"


def cookie(request: Request, purpose: str = "session") -> str:
    return request.cookies.get(cookie_name(limits_of(request).broker.url, purpose), "")


def set_cookie(
    request: Request, response: Response, value: str, seconds: int, purpose: str = "session"
) -> None:
    """Lax, so that a link in a notice opens signed in. With no seconds, it is deleted."""
    name = cookie_name(limits_of(request).broker.url, purpose)
    secure = name.startswith("__Host-")
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")
