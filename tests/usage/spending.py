"""Plays workers that report tokens. Each call returns once the broker has handled the answer."""

import json

import pytest

from sluicegate_broker.pipeline import answers
from sluicegate_broker.store import tables, token_counts
from sluicegate_contracts import (
    DraftRequest,
    DraftResult,
    ExtractRequest,
    ExtractResult,
    TokenCount,
)
from tests.support.lone_broker import MODEL

PRICES = """
[usage]
currency = "USD"
prices.big = { input = "3.00", output = "15.00" }
prices.small = { input = "0.10", output = "0.40" }
"""
on_sqlite = pytest.mark.parametrize("stopped", ["sqlite"], indirect=True)


def used(read, written=0, model="big"):
    return TokenCount(model=model, input=read, output=written)


def edit(lone, old, new):
    settings = lone.folder / "sluicegate.toml"
    assert old in settings.read_text()
    settings.write_text(settings.read_text().replace(old, new))


async def answer(lone, worker, message, pool=None):
    await answers.take(lone.broker, worker, pool, [message], reject=None)
    return message


async def extract(lone, tokens=None, step=None):
    step = step or await lone.next(ExtractRequest)
    result = ExtractResult(step_id=step.step_id, facts=(), model=MODEL, tokens=tokens)
    return await answer(lone, "extractor", result)


async def draft(lone, tokens=None, *proposals):
    step, raw = await lone.next(DraftRequest), tuple(map(json.dumps, proposals))
    result = DraftResult(
        step_id=step.step_id, text="Hi.", proposals=raw, model=MODEL, tokens=tokens
    )
    return await answer(lone, "drafter", result)


async def spend(lone, api, tokens, record=None, **more):
    task = await api.start(record, **more)
    await extract(lone)
    await draft(lone, tokens)
    return await api.task(task["id"])


def next_day(lone):
    return lone.query(tables.token_totals.update().values(day=tables.token_totals.c.day - 1))


async def use_up(lone):
    async with lone.broker.store.transaction() as unit:
        token_counts.add(unit, "acme", None, "", used(1_000_000), "")


def figures(usage):
    return usage["input_tokens"], usage["output_tokens"], usage["cost"]
