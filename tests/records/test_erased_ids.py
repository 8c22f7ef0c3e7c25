"""An erased record or article does not come back unless someone says that it should."""

import asyncio
import time

from sluicegate_broker.erasure import retention
from sluicegate_broker.store import tables
from sluicegate_contracts import MessageAccepted, MessageRefused, ParseRequest
from tests.erasure.erasing import erase, places_with
from tests.pipeline.showing import PUBLIC
from tests.records.pushing import keys, push
from tests.sources.company import Company, example, ticket
from tests.support.api import CLAIM, PAYEE
from tests.support.claims import pay, payout, propose, reaches, report, standing

ERASED = (409, "erased")


async def test_an_erased_id_needs_a_higher_version_or_recreate(lone, ann, root):
    await push(ann, "Kx-1", _version=4)
    await erase(root, record="claim/Kx-1")
    for more in ({}, {"_version": 4}, {"_version": 1}, {"_recreate": False}, {"status": "closed"}):
        for id_ in ("Kx-1", "kX-1", "Kx\u20111"):
            assert (await push(ann, id_, **more)).problem == ERASED
    assert (await push(ann, "Kx-1", _recreate="no")).problem == (422, "invalid_record")
    assert await places_with(lone, PAYEE, "Kx-1") == set()

    for more, version in (({"_version": 5}, 5), ({"_recreate": True}, 6)):
        assert (await push(ann, "Kx-1", **more)).body["version"] == version
        assert (await push(ann, "Kx-1")).body["version"] == version
        await erase(root, record="claim/Kx-1")
    assert (await push(ann, "Kx-1", _recreate=True, _version=1)).body["version"] == 1
    await erase(root, record="claim/Kx-1")
    assert (await push(ann, "Kx-1", _version=5)).problem == ERASED


async def test_recreated_in_another_spelling_it_keeps_its_payout_and_readers(lone, ann, root):
    paid = await payout(lone, ann, "Qzw-1", _readers=["user:ann"])
    await report(lone, await lone.lease())
    await reaches(ann, paid, "done")
    await erase(root, record="claim/Qzw-1")
    for id_ in ("qZW-1", "qzW-1"):
        await push(ann, id_, _recreate=True)
        (again,) = await propose(lone, ann, pay(), claim=id_)
        assert standing(again) == ("denied", "budget_exceeded")
        stranger = lone.user("bob", "agent")
        assert (await stranger.request("GET", f"/v1/actions/{again['id']}")).status == 404
        await erase(root, record=f"claim/{id_}")
        assert await places_with(lone, "Qzw-1") == set()


async def test_recreated_it_keeps_a_denial_that_was_approved_and_never_sent(lone, ann, root):
    await push(ann, "1")
    deny = {"name": "deny_claim", "arguments": {"reason": "It is not covered."}}
    await lone.user("rita", "reviewer").approve(*await propose(lone, ann, deny), wait=0)
    await erase(root, record="claim/1")
    assert standing(await payout(lone, ann, _recreate=True)) == ("in_review", "not_after")


async def test_a_record_that_retention_expired_is_erased_too(stopped):
    stopped.configure("[retention]\nrecords_days = 1")
    async with stopped.running() as lone:
        ann = lone.user("ann", "system")
        await push(ann, "1")
        await lone.query(tables.records.update().values(stored_at=time.time() - 2 * 86_400))
        await retention.expire(lone.broker)
        assert (await push(ann, "1")).problem == ERASED


async def test_import_goes_on_and_says_what_to_do(lone, ann, root, command, tmp_path):
    lines = [("id", *CLAIM), *((id_, *CLAIM.values()) for id_ in "123")]
    (tmp_path / "claims.csv").write_text("\n".join(map(",".join, lines)))
    assert (await command("import", "claim", "claims.csv", api=ann)).code == 0
    await erase(root, record="claim/2")
    again = await command("import", "claim", "claims.csv", "--json", api=ann)
    (refused,) = again.json["refused"]
    assert (again.code, refused["id"]) == (1, "2") and "--recreate" in refused["reason"]
    assert [each["id"] for each in again.json["imported"]] == ["1", "3"]
    assert await keys(lone) == {"claim/1", "claim/3"}
    assert (await command("import", "claim", "claims.csv", "--recreate", api=ann)).code == 0
    assert len(await keys(lone)) == 3


async def test_a_source_refuses_erased_and_look_alike_ids_and_goes_on(stopped):
    stopped.configure(example("Sources", "toml"))
    company = Company(stopped)
    async with stopped.running() as lone:
        await lone.user("ann", "system").put_ticket("T-1")
        await erase(lone.user("root", "admin"), record="ticket/T-1")
        ids = ("T-1", "T-2", "t-2", "T-2\ufe0f", "T-3")
        await company.send(*(ticket(f"e-{n}", id=id_) for n, id_ in enumerate(ids)))
        await company.told(MessageAccepted, 2)
        codes = [each.code for each in await company.told(MessageRefused, 3)]
        assert codes == ["erased", "similar_record_id", "invalid_record_id"]
        assert await keys(lone) == {"ticket/T-2", "ticket/T-3"}


async def test_sync_brings_no_erased_article_back(lone, cara, root, command, tmp_path):
    async def parse():
        while True:
            await lone.parse(await lone.next(ParseRequest))

    async def sync(*more):
        result = await command("sync", "kb", "--audience", "public", "--json", *more, api=cara)
        return {kind: ids for kind, ids in result.json.items() if ids}

    (folder := tmp_path / "kb").mkdir()
    (folder / "vexholt.txt").write_text("By Ada Vexholt.")
    parser = asyncio.create_task(parse())
    try:
        await sync()
        (article,) = (await cara.ok("GET", "/v1/library"))["items"]
        await erase(root, document=article["id"])
        (folder / "vexholt.txt").write_text("By Ada Vexholt, edited.")
        (folder / "moved.txt").write_text("By Ada Vexholt.")
        (folder / "other.txt").write_text("Parcels go by rail.")
        done = await sync()
        assert done["added"] == ["kb/other.txt"]
        assert done["failed"].keys() == {"kb/vexholt.txt", "kb/moved.txt"}
        assert all("--recreate" in why for why in done["failed"].values())
        assert await places_with(lone, "vexholt") == set()

        assert (await sync("--recreate"))["added"] == ["kb/moved.txt", "kb/vexholt.txt"]
        assert len((await sync("--audience", "staff", "--yes"))["replaced"]) == 3
    finally:
        parser.cancel()


async def test_erasing_an_old_version_bars_its_file_and_not_its_article(lone, cara, root):
    article = {"external_id": "kb/a", **PUBLIC}
    old = await lone.add_document(cara, "By Ada.", **article)
    await lone.add_document(cara, "By our team.", **article)
    await erase(root, document=old["id"])
    assert (await cara.try_upload("By Ada.", **article)).problem == ERASED
    assert (await lone.add_document(cara, "By us all.", **article))["state"] == "ready"
