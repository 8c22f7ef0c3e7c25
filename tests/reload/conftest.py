from tests.pipeline.conftest import ann, lone, stopped  # noqa: F401
from tests.support.on_uvloop import pytest_asyncio_loop_factories  # noqa: F401
