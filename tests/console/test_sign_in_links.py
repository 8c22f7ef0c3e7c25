"""Embedded mode's one-time links."""

import asyncio

import pytest

from sluicegate._embedded.workspace import Workspace
from sluicegate_broker.core.access import Session
from sluicegate_broker.identity import development
from tests.console.signing_in import Person, query_of, stored
from tests.support.api import Api
from tests.support.lone_broker import LoneBroker

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


def link_to(lone, issuer=None, user="ann", **more):
    who = Session(account=getattr(lone, "account", "acme"), user=user, roles={"agent"})
    return (issuer or Workspace(lone.folder).issuer()).link(lone.url, who, **more)


@pytest.fixture
def person(lone):
    return Person(lone.url)


async def test_opening_a_link_changes_nothing_and_its_button_works_once(lone, person):
    link, before = link_to(lone, user="<b>ann"), await stored(lone.broker)
    for _ in range(2):
        assert "Sign in as <b>ann" in (await person.get(link)).text
    assert await stored(lone.broker) == before and person.cookies == {}
    assert (await person.use(link)).location == "/" and await person.is_signed_in()
    late = Person(lone.url)
    assert (await late.get(link)).problem == (await late.use(link)).problem == (403, "already_used")


async def test_one_of_many_at_once_gets_in(lone):
    link = link_to(lone)
    answers = await asyncio.gather(*(Person(lone.url).use(link) for _ in range(5)))
    assert sorted(answer.status for answer in answers) == [303, 403, 403, 403, 403]


async def test_a_link_that_is_old_cut_or_anothers_is_refused(lone, person):
    another = development.DevelopmentIssuer(development.new_key())
    for link, code in (
        (link_to(lone, seconds=-60), "link_expired"),
        (link_to(lone)[:-9], "link_invalid"),
        (link_to(lone, another), "link_invalid"),
        (f"{lone.url}/console/sign-in/link?other=1", "link_invalid"),
    ):
        assert (await person.get(link)).problem == (await person.use(link)).problem == (403, code)


async def test_a_link_is_no_token_and_a_token_no_link(lone, person):
    api = Api(lone.url, query_of(link_to(lone))["key"])
    assert (await api.request("GET", "/v1/tasks")).problem == (401, "wrong_audience")
    token = Workspace(lone.folder).issuer().token("acme", "ann", ["agent"])
    assert (await person.use(f"?key={token}")).problem == (403, "link_invalid")


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.invalid"}, "wrong_host"),
        ({"Host": "127.0.0.1.rebound.invalid:8080"}, "wrong_host"),
        ({"Sec-Fetch-Site": "cross-site"}, "cross_site"),
        ({"Sec-Fetch-Site": "same-site"}, "cross_site"),
    ],
)
async def test_another_site_signs_nobody_in(lone, person, headers, code):
    link = link_to(lone)
    assert (await person.use(link, headers=headers)).problem == (403, code)
    assert person.cookies == {} and (await person.use(link)).location == "/"


async def test_a_revoked_user_is_told_so(lone, person, bob):
    await bob.ok("PUT", "/v1/revocations/ann")
    assert (await person.use(link_to(lone))).problem == (403, "user_revoked")


async def test_a_used_link_stays_used_after_a_restart(tmp_path):
    own = LoneBroker(tmp_path / "site", tmp_path / "test.db")
    async with own.running():
        used, unused = link_to(own), link_to(own)
        assert (await Person(own.url).use(used)).location == "/"
    async with own.running():
        assert (await Person(own.url).use(unused)).location == "/"
        assert (await Person(own.url).use(used)).problem == (403, "already_used")
