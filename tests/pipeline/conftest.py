import pytest

from tests.support.lone_broker import DATABASES, LoneBroker
from tests.support.migrated import migrated_database
from tests.support.on_uvloop import pytest_asyncio_loop_factories  # noqa: F401


# A broker for each test adds up to more than `make quick` has.
@pytest.fixture(params=[pytest.param("sqlite", marks=pytest.mark.slow), *DATABASES[1:]])
def stopped(request, tmp_path):
    """A broker that the test can configure before it runs."""
    return LoneBroker(tmp_path / "site", migrated_database(request, tmp_path))


@pytest.fixture
async def lone(stopped):
    async with stopped.running():
        yield stopped


@pytest.fixture
def ann(lone):
    return lone.user("ann", "agent", "system")


@pytest.fixture
def cara(lone):
    return lone.user("cara", "curator", "agent", groups=["managers"])
