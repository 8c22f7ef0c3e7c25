"""With a clock that only the work and the pauses move."""

import asyncio
from types import SimpleNamespace

import pytest

from sluicegate_broker.text import pacing


@pytest.mark.parametrize("jobs", [1, 16])
async def test_an_accounts_jobs_together_take_half_of_the_time(monkeypatch, jobs):
    clock = SimpleNamespace(now=100.0, worked=0.0)

    async def sleep(seconds):
        until = clock.now + seconds
        await asyncio.sleep(0)
        clock.now = max(clock.now, until)

    async def job():
        async for _ in pace.each(range(64 // jobs)):
            clock.now += 0.03125
            clock.worked += 0.03125

    times = SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.worked)
    monkeypatch.setattr(pacing, "time", times)
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep))
    pace = pacing.Pace()
    await asyncio.gather(*(job() for _ in range(jobs)))
    assert clock.worked == 2
    assert clock.now - 100 == pytest.approx(4, abs=0.1)
