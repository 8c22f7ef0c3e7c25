"""The parent's hold on fork servers, and on the children that they start."""

import asyncio
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from .confinement import hide_from_children
from .fork_server import EXIT_CODE, REQUEST

# Long enough for a fork server on a busy machine to finish loading.
_GRACE_SECONDS = 10.0
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "from sluicegate_sandbox.fork_server import main; main(*sys.argv[1:3])"
)

# The modules that a child loads. See `child.run`.
Program = tuple[str, ...]


class _ForkServer:
    """It ends when its socket closes, as it does when this process ends."""

    def __init__(self, program: Program, preload: bool) -> None:
        hide_from_children()
        # It skips `site` and has no PYTHONPATH, so it is told where this process imports from.
        paths = map(os.path.abspath, [*filter(None, sys.path), str(Path(__file__).parent.parent)])
        arguments = [" ".join(program), "1" * preload, *paths]
        self.requests, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(  # noqa: S603 - our own code, and none of the input's
                [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                cwd="/",
                start_new_session=True,
            )


_fork_servers: dict[tuple[Program, bool], _ForkServer] = {}
_lock = threading.RLock()


def fork_server_for(program: Program, preload: bool) -> _ForkServer:
    """There is one in a process. It is started if need be, and loads in the background."""
    with _lock:
        fork_server = _fork_servers.get((program, preload))
        if fork_server is None or fork_server.process.poll() is not None:
            fork_server = _fork_servers[program, preload] = _ForkServer(program, preload)
        return fork_server


class Child:
    """One confined process. With `preload`, its program was loaded once for all children."""

    def __init__(self, program: Program, preload: bool, cpu_seconds: int, memory: int) -> None:
        self.exit_code: int | None = None
        self._loop = asyncio.get_running_loop()
        (self._data, their_data), (self._end, their_end) = socket.socketpair(), socket.socketpair()
        with their_data, their_end, _lock:
            self._fork_server = fork_server_for(program, preload)
            request = REQUEST.pack(cpu_seconds, memory)
            descriptors = [their_data.fileno(), their_end.fileno()]
            # If it has only just died, this child never answers, and the next gets a new server.
            with suppress(OSError):
                socket.send_fds(self._fork_server.requests, [request], descriptors)
        self._data.setblocking(False)
        self._end.setblocking(False)

    async def unconfined(self) -> tuple[str, ...] | None:
        """Waits for it to start. Gives what this system could not restrict, or None if it died."""
        line = b""
        # The child waits for its input after this line, so nothing else can come with it.
        while not line.endswith(b"\n"):
            if not (chunk := await self.read(1_024)):
                return None
            line += chunk
        return tuple(json.loads(line))

    async def write(self, content: bytes) -> None:
        with suppress(OSError):
            await self._loop.sock_sendall(self._data, content)

    async def feed(self, content: bytes) -> None:
        """Write the last of its input."""
        await self.write(content)
        with suppress(OSError):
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

    def kill(self) -> None:
        """Its keeper kills it when these close. Nobody waits for that."""
        self._data.close()
        self._end.close()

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
                    # It never started this child, and would hold up every later one as well.
                    self._fork_server.process.kill()
