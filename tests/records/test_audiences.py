"""An article gets no audience unasked, and a task says when it passed one over."""

from tests.console.test_work import send
from tests.erasure.erasing import erase, places_with
from tests.pipeline.showing import PUBLIC
from tests.support.browser import signed_in
from tests.support.lone_broker import REPLY


async def test_the_console_publishes_no_article_without_an_audience(lone, cara):
    client, file = await signed_in(lone, "cara", "curator"), ("a.txt", b"Refunds.")
    refused = await send(client, "/documents", {"publish": "true", "audience": " "}, file)
    assert refused.problem == (422, "audience_required") and "only on public" in refused.text
    assert (await cara.ok("GET", "/v1/library"))["items"] == []
    await send(client, "/documents", PUBLIC, file)
    assert [a["audience"] for a in (await cara.ok("GET", "/v1/library"))["items"]] == ["public"]


async def test_a_new_version_never_changes_its_audience_by_default(lone, cara):
    for audience in ("public", "group:managers"):
        article = {"publish": "true", "external_id": f"kb/{audience}"}
        await lone.add_document(cara, audience=audience, **article)
        refused = await cara.try_upload("New.", **article)
        assert refused.problem == (422, "audience_required") and audience in refused.body["detail"]
        await lone.add_document(cara, "New.", audience="staff", **article)
        assert (await lone.add_document(cara, "Newer.", **article))["audience"] == "staff"


async def test_the_command_says_what_its_default_means(cara, command, tmp_path, monkeypatch):
    async def unread(api, collection, item):
        return item

    monkeypatch.setattr("sluicegate._api.Api.settled", unread)
    (tmp_path / "a.txt").write_text("Refunds.")
    assert "--audience public" in (await command("upload", "a.txt", "--publish", api=cara)).err
    chosen = await command("upload", "a.txt", "--publish", "--audience", "staff", api=cara)
    assert chosen.err == ""


async def test_guarantee_6_each_reader_hears_of_the_articles_that_they_may_open(
    lone, ann, cara, root
):
    def article(name, text, audience):
        return lone.add_document(cara, text, name=name, publish="true", audience=audience)

    staff = await article("vexholt.txt", "A refund takes 5 days.", "staff")
    await article("limits.txt", "Refund limits.", "group:managers")
    await article("bikes.txt", "Bicycles stand outside.", "staff")
    await ann.put_ticket("1")
    task = await lone.run_task(ann, "1", [REPLY])
    (notice,) = task["notices"]
    assert notice.startswith("The article vexholt.txt matches") and "staff" in notice
    assert (await ann.ok("GET", "/v1/tasks"))["items"][0]["notices"] == [notice]
    assert "limits.txt" in (await cara.task(task["id"]))["notices"][1]
    client = await signed_in(lone, "rita", "reviewer")
    for path in (f"/tasks/{task['id']}", f"/actions/{task['actions'][0]['id']}"):
        assert "vexholt.txt" in (page := (await client.get(path)).text) and "limits.txt" not in page

    await erase(root, document=staff["id"])
    assert (await ann.task(task["id"]))["notices"] == []
    assert await places_with(lone, "vexholt") == set()


async def test_a_weak_match_gives_no_notice_where_better_ones_were_shown(lone, ann, cara):
    answers = "\n\n".join(f"A refund can take as long as {n} days." for n in range(5))
    await lone.add_document(cara, answers, **PUBLIC)
    handbook = "\n\n".join(f"Take {n} breaks on each of your working days." for n in range(9))
    await lone.add_document(cara, handbook, publish="true", audience="staff")
    await ann.put_ticket("1")
    assert (await lone.run_task(ann, "1"))["notices"] == []
