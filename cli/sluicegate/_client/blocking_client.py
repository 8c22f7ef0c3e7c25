"""The client for plain code. It runs `AsyncClient`'s calls on a thread that keeps connections."""

import asyncio
import functools
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from .async_client import AsyncClient

P = ParamSpec("P")
T = TypeVar("T")


class _Running:
    """An async client, with an event loop and a thread of its own."""

    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._process = os.getpid()
        started = Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]]()

        async def serve() -> None:
            async with client:
                stopping = asyncio.Event()
                started.set_result((asyncio.get_running_loop(), stopping))
                await stopping.wait()
                # Before the connections close, or a call under way would take that for a fault.
                for call in asyncio.all_tasks() - {asyncio.current_task()}:
                    call.cancel()

        self._thread = threading.Thread(
            target=asyncio.run, args=(serve(),), name="sluicegate-client", daemon=True
        )
        self._thread.start()
        self._loop, self._stopping = started.result()

    def run(self, call: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        try:
            return future.result()
        finally:
            # After Ctrl-C, nothing goes on being tried in the background.
            future.cancel()

    def stop(self, wait: bool = True) -> None:
        if self._process == os.getpid() and self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            if wait:
                self._thread.join()


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        running = self._start()
        return running.run(method(running.client, *args, **kwargs))

    return call


class Client:
    """Calls one broker as one user. Threads may share it, and it survives a fork.

    `token` may be a function, which is asked before each request. `ca_file` is trusted in place
    of the system's CAs. `allow_http` lets the token leave this machine unencrypted.
    """

    def __init__(
        self,
        url: str,
        token: str | Callable[[], str],
        *,
        ca_file: str | os.PathLike[str] | None = None,
        allow_http: bool = False,
    ) -> None:
        self._new = functools.partial(
            AsyncClient, url, token, ca_file=ca_file, allow_http=allow_http
        )
        # Now, so that a wrong argument is named where it was given.
        self._new()
        # By process: a fork leaves the thread behind, and must not share its connections.
        self._running: dict[int, _Running] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its connections, and end its thread."""
        if running := self._running.pop(os.getpid(), None):
            running.stop()

    def _start(self) -> _Running:
        if running := self._running.get(os.getpid()):
            return running
        # No lock, which a fork could leave held. Of two threads that race here, one gives way.
        new = _Running(self._new())
        running = self._running.setdefault(os.getpid(), new)
        if running is new:
            # The collector may call this on any thread, the client's own too.
            weakref.finalize(self, new.stop, wait=False)
        else:
            new.stop()
        return running

    put_record = _blocking(AsyncClient.put_record)
    put_records = _blocking(AsyncClient.put_records)
    list_records = _blocking(AsyncClient.list_records)
    get_record = _blocking(AsyncClient.get_record)
    list_record_messages = _blocking(AsyncClient.list_record_messages)
    list_record_files = _blocking(AsyncClient.list_record_files)
    list_record_tasks = _blocking(AsyncClient.list_record_tasks)
    list_record_fields = _blocking(AsyncClient.list_record_fields)
    upload = _blocking(AsyncClient.upload)
    get_document = _blocking(AsyncClient.get_document)
    wait_for_document = _blocking(AsyncClient.wait_for_document)
    withdraw = _blocking(AsyncClient.withdraw)
    list_library = _blocking(AsyncClient.list_library)
    retire = _blocking(AsyncClient.retire)
    start_task = _blocking(AsyncClient.start_task)
    get_task = _blocking(AsyncClient.get_task)
    wait_for_task = _blocking(AsyncClient.wait_for_task)
    cancel_task = _blocking(AsyncClient.cancel_task)
    redraft = _blocking(AsyncClient.redraft)
    write_reply = _blocking(AsyncClient.write_reply)
    list_attention = _blocking(AsyncClient.list_attention)
    dismiss = _blocking(AsyncClient.dismiss)
    list_actions = _blocking(AsyncClient.list_actions)
    get_action = _blocking(AsyncClient.get_action)
    wait_for_action = _blocking(AsyncClient.wait_for_action)
    approve = _blocking(AsyncClient.approve)
    reject = _blocking(AsyncClient.reject)
    edit = _blocking(AsyncClient.edit)
