"""The queue's shortcut past closed actions lists exactly what the access rules open."""

import pytest

from sluicegate_broker.store import review_audiences, tables
from tests.api.shared_broker import TO_DESK
from tests.support.browser import signed_in
from tests.support.claims import pay, propose

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


async def test_the_queue_agrees_with_the_api_for_each_reviewer(lone, monkeypatch):
    ann = lone.user("ann", "agent", "system", "curator", groups=["north", "hr"])

    async def held(claim, *readers):
        await ann.put_claim(claim, fraud_review="pending", _readers=list(readers))
        return (await propose(lone, ann, pay(), claim=claim))[0]["id"]

    public = await held("1")
    north = await held("2", "group:north")
    named = await held("3", "user:ann", "user:rita")
    crowd = await held("4", "user:ann", *(f"group:{n}-{'x' * 200}" for n in range(20)))
    await lone.add_document(ann, "Reply to the customer.", publish="true", audience="group:hr")
    await ann.put_ticket("5")
    for_hr = (await lone.run_task(ann, "5", [TO_DESK], workflow="internal"))["actions"][0]["id"]
    opens = {
        ("rita", ()): [public, named],
        ("nora", ("north",)): [public, north],
        ("hana", ("hr", f"7-{'x' * 200}")): [public, crowd, for_hr],
    }
    for most in (500, 2):
        monkeypatch.setattr(review_audiences, "_MOST_CIRCLES", most)
        for (user, groups), wanted in opens.items():
            page = await (await signed_in(lone, user, "reviewer", groups=groups)).get("/review")
            listed = [a.attributes["href"].split("/")[-1] for a in page.tree.css("tbody a")]
            api = await lone.user(user, "reviewer", groups=groups).ok("GET", "/v1/actions")
            assert listed == wanted == [each["id"] for each in reversed(api["items"])], user
            assert f"Held ({len(wanted)})" in page.text

    await ann.put_claim("3", _readers=["user:ann"])
    (row,) = await lone.rows(tables.actions, id=named)
    assert (row.state, row.circle, row.requester) == ("superseded", None, None)
