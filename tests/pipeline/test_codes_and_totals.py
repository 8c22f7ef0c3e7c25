"""Search finds the one row that a question names, among many that have all its other words."""

import itertools

import pytest

from sluicegate_broker.core.grant import thawed
from sluicegate_broker.store import tables
from sluicegate_broker.store.search import Search
from sluicegate_notation.codes import compact
from tests.pipeline.showing import PUBLIC, shown

OTHERS = [f"Order: SO-{n}; Status: open; Total: 40.00" for n in range(53020, 53150)]


@pytest.mark.parametrize("labels", [{}, PUBLIC], ids=["upload", "library"])
async def test_a_code_finds_its_row_in_any_spelling(lone, cara, labels):
    rows = {
        "SO53157": "Order: SO-53157; Status: open",
        "SO-53158": "Order: SO53158; Status: open",
        "so 53159": "Order: SO53159; Status: open; Note: a longer row, which ranks last",
        "SO.53160": "Order: SO/53160; Status: open",
        "INV20240017": "Order: INV/2024-0017; Status: open",
    }
    await lone.add_document(cara, "\n\n".join([*OTHERS, *rows.values(), *OTHERS]), **labels)
    for asked, row in rows.items():
        assert row in await shown(lone, cara, None, f"What is the status of order {asked}?")


async def test_the_index_misses_no_spelling(lone, ann):
    codes = [("SO", "53157"), ("INV", "2024", "0017"), ("A", "771", "B"), ("48", "213", "90")]
    codes += [("AB12", "CD345"), ("2024", "RE", "0918")]
    spellings = [
        "".join(itertools.chain(*zip(groups, (*joints, ""), strict=True)))
        for groups in codes
        for joints in itertools.product(["", " ", "-", "/", ".", "\u2011"], repeat=len(groups) - 1)
    ]
    await lone.add_document(ann, "\n\n".join(f"It is order {each} here." for each in spellings))
    await shown(lone, ann)
    (task,) = await lone.query(tables.tasks.select())
    async with lone.broker.store.transaction() as unit:
        search = Search(unit, thawed(task.frozen_grant))
        for code in map("".join, codes):
            rows = await search.passages(await search.by_code("unverified", compact(code), 100))
            wanted = [each for each in spellings if compact(each) == compact(code)]
            assert [row.text[12:-6] for row in rows] == wanted


async def test_both_ends_of_an_upload_come_in_order(lone, ann):
    document = await lone.add_document(ann, "\n\n".join(f"It is line {n}." for n in range(9)))
    await shown(lone, ann)
    (task,) = await lone.query(tables.tasks.select())
    async with lone.broker.store.transaction() as unit:
        search = Search(unit, thawed(task.frozen_grant))
        first, last = await search.ends(document["id"], 2)
        lines = {row.passage_id: row.text[-2] for row in await search.passages(first + last)}
    assert [lines[id_] for id_ in first + last] == ["0", "1", "8", "7"]


async def test_guarantee_1_a_code_finds_nothing_outside_the_grant(lone, ann, cara):
    other = lone.user("ann", "agent", "curator", account="other")
    await lone.add_document(other, "Order SO-53157 is theirs. Total: 5.00", **PUBLIC)
    await lone.add_document(cara, "Order SO-53157 is Cara's. Total: 5.00")
    await lone.add_document(cara, "Parcels go by rail.", **PUBLIC)
    assert await shown(lone, ann, None, "What is the total of SO53157?") == []


@pytest.mark.parametrize("line", ["Balance due: 2,000.00", "Item: Grand total; Sum: 2,000.00"])
async def test_the_total_of_a_long_invoice_is_shown(lone, ann, line):
    await lone.add_document(ann, "\n\n".join([*OTHERS, f"{line}."]))
    assert f"{line}." in await shown(lone, ann, None, "What is the total of this order?")
