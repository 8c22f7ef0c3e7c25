"""What a broker's caches keep of content, which another replica may have erased."""

from sluicegate_broker.core.grant import thawed
from sluicegate_broker.pipeline import loops
from sluicegate_broker.store import tables
from tests.support.lone_broker import LoneBroker
from tests.support.waiting import eventually


async def test_cached_grants_are_dropped_as_time_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(loops, "_FORGET_SECONDS", 0.05)
    async with LoneBroker(tmp_path / "site", tmp_path / "test.db").running() as lone:
        await lone.run_task(lone.user("ann", "agent"))
        (task,) = await lone.query(tables.tasks.select())
        thawed(task.frozen_grant)
        assert thawed.cache_info().currsize
        await eventually(lambda: not thawed.cache_info().currsize)
