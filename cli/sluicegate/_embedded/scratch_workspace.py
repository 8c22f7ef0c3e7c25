"""A workspace that lasts for one command."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from sluicegate_models.model import Model

from .._api import Api, connect
from .services import embedded
from .workspace import Workspace

# Someone is waiting at the terminal, so a model that is away is reported and not waited for.
_IMPATIENT = "\n[delivery]\nmodel_outage_seconds = 0\nattempts = 2\n"


@contextmanager
def scratch_workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="sluicegate-") as folder:
        workspace = Workspace(Path(folder))
        workspace.create()
        with (workspace.folder / "sluicegate.toml").open("a", encoding="utf-8") as config:
            config.write(_IMPATIENT)
        yield workspace


@asynccontextmanager
async def signed_in(
    workspace: Workspace, traceparent: str, model: Model | None = None
) -> AsyncIterator[Api]:
    """Run embedded mode, and use it as an employee who may also push records and publish."""
    token = workspace.issuer().token("acme", "ann", ["agent", "system", "curator"])
    async with embedded(workspace, model=model) as url, connect(url, token, traceparent) as api:
        yield api
