"""Signing in with Chromium."""

import pytest

from sluicegate._embedded.workspace import Workspace
from sluicegate_broker import wiring
from sluicegate_broker.core.access import Session
from tests.console.signing_in import production
from tests.servers.oidc import running_oidc
from tests.support.browser import inspect, watched_page
from tests.support.identity_provider import AUDIENCE, CLIENT_ID
from tests.support.lone_broker import LoneBroker

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.servers]


async def code_on(page):
    return await page.locator("[data-code]").get_attribute("data-code")


async def test_signing_in_at_a_provider(browser, tmp_path):
    Workspace(tmp_path).create()
    people = {"rita": {"account": "acme", "roles": ["reviewer"]}, "visitor": {"account": "acme"}}
    listener, secret = wiring.listen("127.0.0.1", 0), "the-client-secret"
    back = f"http://127.0.0.1:{listener.getsockname()[1]}/console/sign-in/callback"
    client = {"client_id": CLIENT_ID, "client_secret": secret, "redirect_uris": [back]}
    with running_oidc(client, AUDIENCE, people) as issuer:
        async with (
            production(tmp_path, issuer, listener, oidc_client_secret=secret) as (_, url),
            watched_page(browser, url) as page,
        ):

            async def answer(button):
                await page.context.clear_cookies()
                await page.goto("/console/review?tool=send_reply")
                await page.get_by_role("link", name="Continue to sign in").click()
                await page.get_by_role("button", name=button).click()

            await page.goto("/console")
            await inspect(page, "sign-in")
            await answer("Deny")
            assert await code_on(page) == "provider_refused"
            assert "(access_denied)" in await page.locator("main").inner_text()
            assert await page.locator("h1").inner_text() == "Signing in did not work"
            await inspect(page, "sign-in-refused")
            await answer("visitor")
            assert await page.locator("h1").inner_text() == "You have no role yet"
            assert await code_on(page) == "role_required"
            await answer("rita")
            await page.wait_for_url("/console/review?tool=send_reply")
            assert "rita" in await page.locator(".who").inner_text()
            assert await page.evaluate("document.cookie") == ""

            await page.get_by_role("button", name="Sign out").click()
            await page.wait_for_url("/console/signed-out")
            await page.goto("/console/review")
            assert await page.locator("h1").inner_text() == "Sign in"


async def test_signing_in_with_a_link(browser, tmp_path):
    lone = LoneBroker(tmp_path / "site", tmp_path / "test.db")
    async with lone.running(), watched_page(browser, lone.url) as page:
        who = Session(account="acme", user="ann", roles={"agent", "reviewer", "auditor"})
        link = Workspace(lone.folder).issuer().link(lone.url, who)
        await page.goto("/console")
        await inspect(page, "sign-in-embedded")
        await page.goto(link)
        await inspect(page, "sign-in-link")
        await page.keyboard.press("Enter")
        await page.wait_for_url("/console/review")
        assert "ann" in await page.locator(".who").inner_text()
        await page.goto(link)
        assert await code_on(page) == "already_used"
