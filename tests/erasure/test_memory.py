"""What a broker's caches keep of content, which another replica may have erased."""

from sluicegate_broker.core.grant import thawed
from sluicegate_broker.pipeline import loops
from sluicegate_broker.store import tables
from sluicegate_broker.text.marks import words
from tests.support.lone_broker import LoneBroker
from tests.support.waiting import eventually


async def test_cached_grants_and_words_are_dropped_as_time_passes(tmp_path, monkeypatch):
    def cached():
        return [each.cache_info().currsize for each in (thawed, words.term)]

    monkeypatch.setattr(loops, "_FORGET_SECONDS", 0.05)
    async with LoneBroker(tmp_path / "site", tmp_path / "test.db").running() as lone:
        await lone.run_task(lone.user("ann", "agent"))
        (task,) = await lone.query(tables.tasks.select())
        thawed(task.frozen_grant)
        words.term("qwyzxvrkplm")
        assert all(cached())
        await eventually(lambda: not any(cached()))
