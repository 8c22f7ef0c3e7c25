"""A console's two kinds of client: plain HTTP with a cookie, and real Chromium."""

import asyncio
import os
import secrets
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from selectolax.lexbor import LexborHTMLParser

from sluicegate_broker.app import sign_ins
from sluicegate_broker.core.access import Session
from sluicegate_broker.entry.console import sessions
from sluicegate_broker.store import tables
from tests.servers.programs import chromium

_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  console.error(`Content Security Policy: ${event.violatedDirective} ${event.blockedURI}`))
"""
_SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
  .filter((each) => ["serious", "critical"].includes(each.impact))
  .map((each) => `${each.id}: ${each.nodes.map((node) => node.html.slice(0, 120))}`)
"""
_TOO_WIDE = "document.documentElement.scrollWidth > innerWidth"
_WIDE, _NARROW = {"width": 1280, "height": 800}, {"width": 390, "height": 800}

# This list replaces Playwright's, so it begins with what matters here of that one. The rest is
# Chromium's own address bar and a spare renderer, which cost seconds for each window.
_WITHOUT = (
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "AvoidCorsURLLoaderRestartOnRedirect"),
    *("DestroyProfileOnBrowserClose", "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable"),
    *("LensOverlay", "MediaRouter", "PaintHolding", "ThirdPartyStoragePartitioning"),
    *("OptimizationHints", "NetworkTimeServiceQuerying", "AimEnabled", "PreconnectToSearch"),
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "WebUIReloadButton"),
    *("PreloadTopChromeWebUI", "InitialWebUI", "SpareRendererForSitePerProcess"),
)
LEAN_CHROMIUM = (
    *("--disable-quic", "--disable-gpu", "--disable-background-networking"),
    f"--disable-features={','.join(_WITHOUT)}",
    "--disable-software-rasterizer",
    # No page lives long enough to gain from the optimizing compilers.
    "--js-flags=--max-optimized-bytecode-size=0 --no-maglev",
)


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict
    body: bytes

    @cached_property
    def tree(self):
        return LexborHTMLParser(self.body.decode())

    @property
    def text(self):
        """What the page's main part reads, with its spaces folded."""
        return " ".join(self.tree.css_first("main").text().split())

    @property
    def problem(self):
        found = self.tree.css_first("[data-code]")
        return self.status, found and found.attributes["data-code"]

    @property
    def location(self):
        assert self.status == 303, self.problem
        return self.headers["Location"].removeprefix("/console")


class Client:
    """Paths are under /console. No redirect is followed."""

    def __init__(self, broker, secret):
        self.url = f"{broker.url}/console"
        self.cookie = {"name": sessions.cookie_name(broker.url), "value": secret}
        self.csrf = sign_ins.csrf_token(broker, secret)

    async def request(self, method, path, headers=None, **more):
        headers = {"Cookie": "{name}={value}".format(**self.cookie), **(headers or {})}
        async with aiohttp.request(
            method, self.url + path, headers=headers, allow_redirects=False, **more
        ) as response:
            return Answer(response.status, response.headers, await response.read())

    async def get(self, path, **query):
        return await self.request("GET", path, params=query or None)

    async def post(self, path, fields=None, /, **more):
        """A value that is a list repeats its field."""
        given = {"csrf": self.csrf, **(fields or {}), **more}
        data = [(k, each) for k, v in given.items() for each in (v if type(v) is list else [v])]
        return await self.request("POST", path, data=data)


async def signed_in(lone, user, *roles, account=None, groups=()):
    """A client of a LoneBroker, with the session that signing in would have given it."""
    account = account or getattr(lone, "account", "acme")
    session = Session(account=account, user=user, roles=roles, groups=groups)
    secret = secrets.token_urlsafe()
    row = {"kind": "session", "value": session.model_dump_json(), "expires_at": time.time() + 3_600}
    await lone.query(tables.sign_ins.insert().values(id=sign_ins.stored_as(secret), **row))
    return Client(lone.broker, secret)


@asynccontextmanager
async def running_chromium():
    """All that is not for loopback goes to a proxy of ours, which passes nothing on."""
    from playwright.async_api import async_playwright

    dead_end = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    async with dead_end, async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium(),
            args=[
                f"--proxy-server=http://127.0.0.1:{dead_end.sockets[0].getsockname()[1]}",
                "--proxy-bypass-list=<-loopback>;127.0.0.1;127.0.0.2",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE 127.0.0.2",
                *LEAN_CHROMIUM,
            ],
        )
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def watched_page(browser, url, client=None, **options):
    """A page that fails its test if the console at `url` breaks its policy, crashes its script, or
    loads from elsewhere. With a client, it is signed in as that.
    """
    origin, faults = "{0.scheme}://{0.netloc}".format(urlsplit(url)), []
    context = await browser.new_context(base_url=origin, viewport=_WIDE, **options)
    await context.add_init_script(_VIOLATIONS)
    if client:
        await context.add_cookies([client.cookie | {"url": origin}])
    page = await context.new_page()

    def ours(address):
        return address.startswith(f"{origin}/")

    def requested(request):
        if ours(request.frame.url) and not (ours(request.url) or request.is_navigation_request()):
            faults.append(f"an outside request: {request.url}")

    page.on("request", requested)
    page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
    page.on("pageerror", lambda error: ours(page.url) and faults.append(str(error)))
    try:
        yield page
    finally:
        await context.close()
    assert faults == []


async def inspect(page, name):
    """Hold the page against axe, light and wide, then dark and narrow.

    With SCREENSHOTS=DIR in the environment, it leaves a picture of each there.
    """
    from axe_playwright_python.base import AXE_SCRIPT

    await page.wait_for_load_state()
    await page.evaluate(AXE_SCRIPT)
    for scheme, size in (("light", _WIDE), ("dark", _NARROW)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size(size)
        if folder := os.getenv("SCREENSHOTS"):
            await page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)
        assert await page.evaluate(_SERIOUS) == [], (name, scheme)
        assert not await page.evaluate(_TOO_WIDE), (name, scheme)
    await page.emulate_media(color_scheme="light")
    await page.set_viewport_size(_WIDE)
