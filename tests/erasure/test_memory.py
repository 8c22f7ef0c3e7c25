"""What a broker's caches keep of content, which another replica may have erased."""

from sluicegate_broker.core.grant import thawed
from sluicegate_broker.core.mentions import mentions, read_quote
from sluicegate_broker.pipeline import loops
from sluicegate_broker.store import tables
from tests.support.lone_broker import LoneBroker
from tests.support.waiting import eventually


async def test_cached_grants_and_quotes_are_dropped_as_time_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(loops, "_FORGET_SECONDS", 0.05)
    async with LoneBroker(tmp_path / "site", tmp_path / "test.db").running() as lone:
        await lone.run_task(lone.user("ann", "agent"))
        (task,) = await lone.query(tables.tasks.select())
        thawed(task.frozen_grant)
        mentions("id", "INV-1", "Invoice INV-1", None)
        caches = thawed, read_quote
        assert all(each.cache_info().currsize for each in caches)
        await eventually(lambda: not any(each.cache_info().currsize for each in caches))
