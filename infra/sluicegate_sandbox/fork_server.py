"""A process that loads one program, and forks a fresh child for each request.

Loading takes far longer than most work. This server never sees a child's input, so nothing can
pass from one child to the next. Standard input is a socket, on which each request is the caps and
two descriptors: one for the child's data, and one for its end.
"""

import gc
import importlib
import os
import signal
import socket
import struct
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from . import child
from .confinement import end_with

REQUEST = struct.Struct("2q")
EXIT_CODE = struct.Struct("i")


def _keep(program: Sequence[str], request: bytes, data: int, end: int) -> None:
    """Start the child and report its exit code. Kill it if the parent closes `end`, or dies."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(data, 0)
    keeper = os.getpid()
    if (pid := os.fork()) == 0:
        end_with(keeper)
        os.dup2(data, 1)
        child.run(program, *REQUEST.unpack(request))
    os.close(0)
    os.close(data)

    def kill_when_asked() -> None:
        with suppress(OSError):
            os.read(end, 1)
        os.kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_when_asked, daemon=True).start()
    os.write(end, EXIT_CODE.pack(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main(modules: str, preload: str) -> NoReturn:
    program = modules.split()
    # Importing makes many objects and no garbage.
    gc.disable()
    if preload:
        for module in program:
            importlib.import_module(module)
        gc.freeze()
    signal.signal(signal.SIGCHLD, _reap)
    requests = socket.socket(fileno=0)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, REQUEST.size, 2)
        if not request:
            os._exit(0)
        if os.fork() == 0:
            try:
                _keep(program, request, *descriptors)
            finally:
                # Also where a child's exception ends, unprinted: its text can quote the input.
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
