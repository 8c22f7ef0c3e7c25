"""The parent's hold on fork servers, and on the children that they start."""

import asyncio
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from sluicegate_parser.reading import Limits

from .confinement import hide_from_children
from .fork_server import EXIT_CODE, REQUEST

# Long enough for a fork server on a busy machine to finish loading.
_GRACE_SECONDS = 10.0
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "from sluicegate_sandbox.fork_server import main; main(*sys.argv[1:3])"
)


class _ForkServer:
    """It ends when its socket closes, as it does when this process ends."""

    def __init__(self, reader: str, preload: bool) -> None:
        hide_from_children()
        # It skips `site` and has no PYTHONPATH, so it is told where this process imports from.
        paths = map(os.path.abspath, [*filter(None, sys.path), str(Path(__file__).parent.parent)])
        self.requests, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(  # noqa: S603 - our own code, and none of the file's
                [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, reader, "1" * preload, *paths],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                cwd="/",
                start_new_session=True,
            )


_fork_servers: dict[tuple[str, bool], _ForkServer] = {}
_lock = threading.Lock()


def _request(reader: str, preload: bool, request: bytes, descriptors: list[int]) -> _ForkServer:
    with _lock:
        fork_server = _fork_servers.get((reader, preload))
        if fork_server is None or fork_server.process.poll() is not None:
            fork_server = _fork_servers[reader, preload] = _ForkServer(reader, preload)
        # If it has only just died, the child never answers, and the next file gets a new server.
        with suppress(OSError):
            socket.send_fds(fork_server.requests, [request], descriptors)
        return fork_server


class Child:
    """One file's process. With `preload`, its reader was loaded once for all files."""

    def __init__(self, reader: str, preload: bool, memory_bytes: int, limits: Limits) -> None:
        self.exit_code: int | None = None
        self._loop = asyncio.get_running_loop()
        (self._data, their_data), (self._end, their_end) = socket.socketpair(), socket.socketpair()
        with their_data, their_end:
            descriptors = [their_data.fileno(), their_end.fileno()]
            request = REQUEST.pack(memory_bytes, *limits)
            self._fork_server = _request(reader, preload, request, descriptors)
        self._data.setblocking(False)
        self._end.setblocking(False)

    async def feed(self, content: bytes) -> None:
        """A child reads all its input before its reader runs, so this cannot wait on the output."""
        with suppress(OSError):
            await self._loop.sock_sendall(self._data, content)
            self._data.shutdown(socket.SHUT_WR)

    async def read(self, most: int) -> bytes:
        """Empty at the end of the output."""
        try:
            return await self._loop.sock_recv(self._data, most)
        except OSError:
            return b""

    async def wait(self) -> None:
        """Sets `exit_code`, unless the child or its keeper was lost."""
        with suppress(OSError, struct.error):
            (self.exit_code,) = EXIT_CODE.unpack(await self._loop.sock_recv(self._end, 16))

    async def close(self) -> None:
        """Kill it if it still runs, and wait until it is gone."""
        with self._data, self._end:
            if self.exit_code is None:
                with suppress(OSError):
                    self._end.shutdown(socket.SHUT_WR)
                try:
                    async with asyncio.timeout(_GRACE_SECONDS):
                        await self.wait()
                except TimeoutError:
                    # It never started this child, and would hold up every later file as well.
                    self._fork_server.process.kill()
