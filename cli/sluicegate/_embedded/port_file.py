"""How another command finds the port of the `up` that runs in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._failure import Exit, Failure
from .._terminal.output import invocation
from .workspace import Workspace


@contextmanager
def announced(workspace: Workspace, url: str) -> Iterator[None]:
    path = workspace.data / "url"
    path.write_text(url, encoding="utf-8")
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def running_at(workspace: Workspace) -> str:
    try:
        return (workspace.data / "url").read_text(encoding="utf-8")
    except OSError:
        start = invocation("up", workspace.folder)
        raise Failure(f"A link needs a running console. Start: {start}", Exit.SETUP) from None
