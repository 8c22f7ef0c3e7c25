import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.erasure.conftest import command  # noqa: F401
from tests.pipeline.conftest import ann, cara, lone, stopped  # noqa: F401
from tests.support.on_uvloop import pytest_asyncio_loop_factories  # noqa: F401


@pytest.fixture
def root(lone):  # noqa: F811
    return lone.user("root", "admin")
