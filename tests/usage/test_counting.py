"""A task's tokens and cost, and an account's totals."""

from datetime import UTC, datetime, timedelta

import pytest

from sluicegate_broker.config.folder import load
from sluicegate_broker.store import tables, token_counts
from sluicegate_contracts import (
    EmbedRequest,
    EmbedResult,
    ExtractRequest,
    ParseRequest,
    StepFailed,
)
from sluicegate_infra.settings import SetupError
from tests.support.browser import signed_in
from tests.support.lone_broker import word_vectors
from tests.usage.spending import (
    PRICES,
    answer,
    draft,
    edit,
    extract,
    figures,
    next_day,
    on_sqlite,
    spend,
    used,
)


async def totals(lone, query="", account="acme"):
    return await lone.user("aud", "auditor", account=account).ok("GET", f"/v1/usage{query}")


async def test_failed_and_good_answers_count_once_and_cost_is_exact(lone):
    ann = lone.user("ann", "agent")
    task = await ann.start()
    step = await lone.next(ExtractRequest)
    failure = StepFailed(
        step_id=step.step_id, code="invalid_model_output", detail="", tokens=used(700, 1, "small")
    )
    for _ in range(2):
        await answer(lone, "extractor", failure)
    await answer(lone, "extractor", await extract(lone, used(301, 2, "small")))
    await answer(lone, "drafter", await draft(lone, used(2_000, 333)))
    usage = (await ann.task(task["id"]))["usage"]
    assert [(each["model"], *figures(each)) for each in usage["models"]] == [
        ("big", 2_000, 333, "0.010995"),
        ("small", 1_001, 3, "0.0001013"),
    ]
    assert (*figures(usage), usage["currency"]) == (3_001, 336, "0.0110963", "USD")
    assert (await ann.ok("GET", "/v1/tasks"))["items"][0]["usage"] == usage
    page = await (await signed_in(lone, "ann", "agent")).get(f"/tasks/{task['id']}")
    assert page.tree.css_first("#usage summary").text() == "3,337 tokens, 0.0110963\xa0USD"

    before = await totals(lone)
    async with lone.broker.store.transaction() as unit:
        await token_counts.merge(unit)
    assert len(await lone.query(tables.token_totals.select())) == 2
    assert await totals(lone) == before and before["usage"] == usage
    assert (await totals(lone, account="other"))["workflows"] == []


@pytest.mark.parametrize("end", ["cancel", "resend", "erase"])
async def test_an_answer_that_nothing_waits_for_counts_once(lone, end):
    ann, ada = lone.user("ann", "agent", "system"), lone.user("ada", "admin")
    await ann.put_ticket("1")
    task = await ann.start("1")
    step = await lone.next(ExtractRequest)
    if end == "cancel":
        await ann.ok("POST", f"/v1/tasks/{task['id']}/cancel", json={})
    elif end == "erase":
        await erase(ada, "ticket/1")
    else:
        await lone.query(tables.steps.update().values(due_at=1))
        await extract(lone)
    await answer(lone, "extractor", await extract(lone, used(1_000), step))
    assert figures((await totals(lone))["usage"]) == (1_000, 0, "0.003")


async def erase(admin, record):
    preview = await admin.ok("POST", "/v1/erasures/preview", json={"record": record})
    await admin.ok("POST", "/v1/erasures", json={"record": record, "digest": preview["digest"]})


@on_sqlite
async def test_totals_by_workflow_and_day_outlast_an_erasure(lone):
    ann = lone.user("ann", "agent", "system")
    await ann.put_ticket("1")
    await spend(lone, ann, used(100_000), "1")
    await next_day(lone)
    await spend(lone, ann, used(0, 100_000))
    await erase(lone.user("ada", "admin"), "ticket/1")
    found, today = await totals(lone), datetime.now(UTC).date()
    assert [(e["workflow"], e["usage"]["cost"]) for e in found["workflows"]] == [
        ("answer", "1.50"),
        ("support", "0.30"),
    ]
    assert [(e["day"], e["workflows"][0]["workflow"]) for e in found["days"]] == [
        (str(today - timedelta(1)), "support"),
        (str(today), "answer"),
    ]
    assert (await totals(lone, f"?since={today}"))["usage"] == found["today"]
    page = await (await signed_in(lone, "aud", "auditor")).get("/audit")
    assert "1.80\xa0USD" in page.tree.css_first("[aria-labelledby=usage]").text()
    for query in ("since=2001-01-01", "since=9999-01-01", "through=0001-01-01", "since=x"):
        refused = await lone.user("aud", "auditor").request("GET", f"/v1/usage?{query}")
        assert refused.problem == (422, "invalid_request")


@on_sqlite
async def test_no_price_is_no_cost_and_a_new_price_rewrites_nothing(stopped):
    async with stopped.running():
        ann = stopped.user("ann", "agent")
        task = await ann.start()
        await extract(stopped, used(1_000, model="new"))
        await draft(stopped, used(1_000))
        usage = (await ann.task(task["id"]))["usage"]
        assert [each["cost"] for each in (usage, *usage["models"])] == [None, "0.003", None]
        page = await (await signed_in(stopped, "ann", "agent")).get(f"/tasks/{task['id']}")
        assert "This model has no price." in page.text
    edit(stopped, '"3.00"', '"9.00"')
    edit(stopped, "prices.small", "prices.new")
    async with stopped.running():
        usage = (await stopped.user("ann", "agent").task(task["id"]))["usage"]
        assert [each["cost"] for each in usage["models"]] == ["0.003", "0.0001"]


@on_sqlite
async def test_a_claim_is_bounded_by_its_step_and_a_parser_claims_nothing(lone):
    ann = lone.user("ann", "agent")
    await ann.upload(wait=0)
    step = await lone.next(ParseRequest)
    lie = StepFailed(step_id=step.step_id, code="unreadable_file", detail="", tokens=used(99))
    await answer(lone, "parser", lie)
    assert (await totals(lone))["workflows"] == []
    usage = (await spend(lone, ann, used(10_000_000, 10_000_000)))["usage"]
    assert (
        usage["estimated"] and 200_000 < usage["input_tokens"] == usage["output_tokens"] < 220_000
    )


@on_sqlite
async def test_the_embedding_of_a_document_belongs_to_no_workflow(lone):
    lone.encoder = None
    await lone.user("cy", "curator").upload(wait=0, publish="true", audience="public")
    await lone.parse(await lone.next(ParseRequest))
    step = await lone.next(EmbedRequest)
    vectors, tokens = word_vectors(step.texts), used(50, model="small")
    await answer(
        lone, "extractor", EmbedResult(step_id=step.step_id, vectors=vectors, tokens=tokens)
    )
    (only,) = (await totals(lone))["workflows"]
    assert (only["workflow"], *figures(only["usage"])) == (None, 50, 0, "0.000005")


@on_sqlite
@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('currency = "USD"\n', "", "prices need a currency"),
        ('"USD"', '"dollars"', "must be a currency code"),
        ('"3.00"', "3.0", "usage.prices.big.input: must be a string"),
        ("\n[usage]\n", '\n[usage]\ndaily_cap.cost = "0.00"\n', "must be more than 0"),
        (PRICES, '[usage]\naccount_caps.acme.cost = "5"', "needs the price of each model"),
    ],
)
def test_a_wrong_setting_is_named(stopped, old, new, fault):
    edit(stopped, old, new)
    with pytest.raises(SetupError, match=fault):
        load(stopped.folder)
