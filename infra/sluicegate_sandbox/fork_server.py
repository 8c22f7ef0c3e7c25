"""A process that loads one reader, and forks a fresh child for each file.

Loading a reader takes far longer than reading a short file. This server never sees a file, so
nothing can pass from one child to the next. Standard input is a socket, on which each request is
the limits and two descriptors: one for the child's data, and one for its end.
"""

import gc
import importlib
import os
import signal
import socket
import struct
import threading
from contextlib import suppress
from typing import NoReturn

from sluicegate_parser import child
from sluicegate_parser.reading import Limits

from .confinement import end_with

REQUEST = struct.Struct("4q")
EXIT_CODE = struct.Struct("i")


def _keep(reader: str, request: bytes, data: int, end: int) -> None:
    """Start the child and report its exit code. Kill it if the parent closes `end`, or dies."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(data, 0)
    keeper = os.getpid()
    if (pid := os.fork()) == 0:
        end_with(keeper)
        os.dup2(data, 1)
        memory_bytes, *limits = REQUEST.unpack(request)
        child.main(reader, memory_bytes, Limits(*limits))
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


def main(reader: str, preload: str) -> NoReturn:
    # Importing makes many objects and no garbage.
    gc.disable()
    if preload:
        importlib.import_module(reader)
        gc.freeze()
    signal.signal(signal.SIGCHLD, _reap)
    requests = socket.socket(fileno=0)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, REQUEST.size, 2)
        if not request:
            os._exit(0)
        if os.fork() == 0:
            try:
                _keep(reader, request, *descriptors)
            finally:
                # Also where a reader's exception ends, unprinted: its text can quote the file.
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
