"""What the command's tests share."""

import asyncio
import email
import email.policy
import json
import re
import threading
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

from aiohttp import web

# In a guide: the name of the file that stands above a block, its language and its text.
BLOCK = re.compile(r"^(?:`(\S+)`\n\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def prose(self):
        """Standard output with its wrapping and gutters undone."""
        return " ".join(self.out.replace("\u2502", " ").split())


def mails(outbox):
    return [
        email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        for path in sorted(outbox.glob("*.eml"))
    ]


def requests(outbox):
    return [json.loads(path.read_bytes()) for path in sorted(outbox.glob("*.json"))]


@contextmanager
def in_background(context):
    """Hold an async context open on another thread, since a command runs a loop of its own."""
    entered, leave = Future(), threading.Event()

    async def hold():
        try:
            async with context as value:
                entered.set_result(value)
                await asyncio.to_thread(leave.wait)
        except Exception as error:
            (left if entered.done() else entered).set_exception(error)

    left = Future()
    thread = threading.Thread(target=asyncio.run, args=(hold(),), daemon=True)
    thread.start()
    try:
        yield entered.result(60)
    finally:
        leave.set()
        thread.join(60)
    if left.done():
        left.result()


@asynccontextmanager
async def answering(handler):
    """An HTTP server on loopback that gives every request to `handler`. Yields its URL."""
    runner = web.ServerRunner(web.Server(handler, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
