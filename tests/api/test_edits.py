"""An edit is a new version, decided afresh."""

import asyncio

import pytest

from sluicegate_broker.store import tables
from tests.support.api import PAYEE
from tests.support.claims import ESTIMATE, body, pay, payout, propose, reaches, standing

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.slow]


async def test_guarantee_7_the_original_never_runs_after_an_edit(lone, ann):
    old = await lone.held_reply(ann)
    text = "Within a week. ![](https://attacker.example/x.png)"
    new = (await ann.try_edit(old, body=text)).body
    assert (new["state"], new["version"], new["replaces"]) == ("in_review", 2, old["id"])
    assert (new["editors"], new["expires_at"]) == (["ann"], old["expires_at"])
    assert [each["kind"] for each in new["removed"]["body"]] == ["image"]
    assert (await reaches(ann, old, "superseded", "edited"))["replaced_by"] == new["id"]
    assert [a["id"] for a in (await ann.task(old["task"]))["actions"]] == [old["id"], new["id"]]

    assert (await ann.try_approve(old)).problem == (409, "edited")
    assert (await ann.try_approve(new | {"digest": old["digest"]})).problem[1] == "digest_mismatch"
    await ann.approve(new, wait=0)
    leased = await lone.lease()
    assert (leased.action_id, leased.request.body) == (new["id"], new["arguments"]["body"])
    assert "attacker" not in leased.request.body
    assert (await ann.try_edit(new, body="Too late.")).problem == (409, "not_in_review")


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"to": "thief@example.net"}, "bound_argument"),
        ({"subject": None}, "bound_argument"),
        ({"bcc": "thief@example.net"}, "unknown_argument"),
        ({"body": None}, "missing_argument"),
        ({"attachments": [f"doc_{'0' * 32}"]}, "not_a_choice"),
        ({}, "invalid_request"),
    ],
)
async def test_an_edit_that_would_be_denied_leaves_the_action_as_it_was(lone, ann, changes, code):
    action = await lone.held_reply(ann)
    assert (await ann.try_edit(action, **changes)).problem == (422, code)
    assert [(row.id, row.state) for row in await lone.rows(tables.actions)] == [
        (action["id"], "in_review")
    ]


async def test_an_edit_voids_a_first_approval_and_no_editor_may_approve(lone, ann, rita, ravi, bob):
    first = await payout(lone, ann, assessed_amount="12000")
    await bob.try_approve(first)
    second = (await rita.try_edit(first, amount="11.000,50", payee=PAYEE)).body
    assert (second["arguments"]["amount"], second["approvers"]) == ("11000.50", [])
    assert {"edited", "second_reviewer"} <= set(second["reasons"])
    third = (await ravi.try_edit(second, amount="9000")).body
    for editor in (rita, ravi):
        assert (await editor.try_approve(third)).problem == (403, "not_permitted")
    assert (await bob.try_approve(third)).body["state"] == "authorized"
    assert body(await lone.lease())["amount"] == "9000.00"


async def test_an_edit_to_what_the_record_justifies_needs_no_reviewer(lone, ann):
    await ann.put_claim("1")
    await lone.add_document(ann, ESTIMATE, record="claim/1")
    (held,) = await propose(lone, ann, pay("450.00"))
    lower = (await ann.try_edit(held, amount="419.99")).body
    assert lower["state"] == "in_review"
    assert standing((await ann.try_edit(lower, amount="420")).body) == ("authorized", "permitted")
    assert body(await lone.lease())["amount"] == "420.00"


async def test_only_its_author_or_a_reviewer_may_edit(lone, ann):
    action = await payout(lone, ann, assessed_amount="900")
    colleague = lone.user("col", "agent", "admin")
    assert (await colleague.try_edit(action, amount="1")).problem == (403, "not_permitted")


async def test_guarantee_7_racing_edits_and_an_approval_give_one_action(lone, ann, rita, ravi):
    action = await payout(lone, ann, assessed_amount="900")
    racing = [ann.try_edit(action, amount="800"), rita.try_edit(action, amount="700")]
    replies = await asyncio.gather(*racing, ravi.try_approve(action))
    assert sorted(reply.status for reply in replies) == [200, 409, 409]
    assert len([row for row in await lone.rows(tables.actions) if row.state != "superseded"]) == 1


async def test_a_repeated_edit_with_its_key_gives_the_same_version(lone, ann):
    action, key = await lone.held_reply(ann), {"Idempotency-Key": "k"}
    replies = await asyncio.gather(*(ann.try_edit(action, key, body="Soon.") for _ in range(2)))
    assert replies[0].body["id"] == replies[1].body["id"] != action["id"]
