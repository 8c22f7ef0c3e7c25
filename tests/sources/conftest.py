import pytest

from tests.sources.company import Company, example
from tests.support.lone_broker import DATABASES, LoneBroker
from tests.support.migrated import migrated_database
from tests.support.on_uvloop import pytest_asyncio_loop_factories  # noqa: F401


@pytest.fixture(autouse=True)
def _quick_sealing(monkeypatch):
    monkeypatch.setattr("sluicegate_broker.ledger.sealing._TICK_SECONDS_WITH_EVENTS", 0.05)


@pytest.fixture(params=[pytest.param("sqlite", marks=pytest.mark.slow), *DATABASES[1:]])
def stopped(request, tmp_path):
    """A broker with the manual's source, which the test can configure further before it runs."""
    lone = LoneBroker(tmp_path / "site", migrated_database(request, tmp_path))
    lone.configure(example("Sources", "toml"))
    return lone


@pytest.fixture
def company(stopped):
    return Company(stopped)


@pytest.fixture
async def lone(stopped):
    async with stopped.running():
        yield stopped
