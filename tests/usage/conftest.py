import pytest

from tests.support.lone_broker import DATABASES, LoneBroker, database_for
from tests.usage.spending import PRICES


@pytest.fixture(params=DATABASES)
def stopped(request, tmp_path):
    made = LoneBroker(tmp_path / "site", database_for(request, tmp_path))
    made.configure(PRICES)
    return made


@pytest.fixture
async def lone(stopped):
    async with stopped.running():
        yield stopped
