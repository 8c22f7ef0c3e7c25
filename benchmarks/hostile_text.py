"""How long one account waits while another's hostile text is worked on, in embedded mode.

    python -m benchmarks.hostile_text [CASE ...]

It starts `sluicegate up` with an instant model on loopback. During each case, a second account
reads a task every 20 ms, and runs ordinary support tasks one after another. The figures are
elapsed time, so other work on the machine adds to them. The first row has no hostile text.
"""

import argparse
import asyncio
import os
import random
import re
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from sluicegate._embedded.workspace import Workspace
from tests.readers.files import docx, paragraph
from tests.support.api import Api
from tests.support.model_server import Json, ModelRequest, ModelServer, reply_from_facts
from tests.support.waiting import eventually

_CHARS, _PROPOSALS, _PASSAGES, _CROWD = 31_000, 8, 24, 16
# Word files, by name: a paragraph, and how often it stands.
FILES = {"long": ("Hi.", 99_000), "large": ("Hello, and good day. " * 90, 20_000)}
_chance = random.Random(4)  # noqa: S311


def _filled(piece: Callable[[], str], chars: int = _CHARS) -> str:
    text = ""
    while len(text) < chars:
        text += piece()
    return text[:chars]


def _figure() -> str:
    return f"{''.join(_chance.choices('bcdfgklmnprstaeiou', k=6))} ${_chance.randrange(9)} "


def _mailbox() -> str:
    return f"a{_chance.randrange(10**6)}@b.co "


def _placeholders(seen: ModelRequest) -> str:
    shown = re.findall(r"\[EMAIL_\w+\]", seen.shown)
    return _filled(lambda: f"{_chance.choice(shown)} ")


# By name: what the customer's document is made of, and each text of the draft.
DRAFTS: dict[str, tuple[Callable[[], str], Callable[[ModelRequest], object]]] = {
    "figures": (_figure, lambda _: _filled(_figure)),
    "markup": (_figure, lambda _: _filled(lambda: f"{'![' * 18}{_figure()}{'](b)' * 18}")),
    "addresses": (_mailbox, lambda _: _filled(lambda: f"a{_chance.randrange(999)}@a.")),
    "placeholders": (_mailbox, _placeholders),
    "crowd": (_figure, lambda _: "a|" * 15_000 + "EMAIL_BCDFGHJK"),
    "values": (_figure, lambda _: [str(n) for n in range(7_000)]),
}


def _extract(seen: ModelRequest) -> Json:
    return {"facts": [{"passage": p["handle"], "quote": p["text"][:300]} for p in seen.passages]}


def _draft(seen: ModelRequest) -> Json:
    name = next((name for name in DRAFTS if f"Draft {name}" in seen.instruction), None)
    if name is None:
        return reply_from_facts(seen)
    text, *bodies = (DRAFTS[name][1](seen) for _ in range(1 + _PROPOSALS))
    proposals = [{"name": "send_reply", "arguments": {"body": body}} for body in bodies]
    return {"text": str(text)[:_CHARS], "proposals": proposals}


async def _hostile_draft(api: Api, name: str) -> str:
    at_once = _CROWD if name == "crowd" else 1
    task, *_ = await asyncio.gather(*(api.run(name, f"Draft {name}") for _ in range(at_once)))
    unchecked = any(mark["kind"] == "unchecked" for mark in task["marks"])
    return task["state"] + ", unchecked" * unchecked


async def _long_file(api: Api, name: str, content: bytes) -> str:
    document = await api.upload(content, "long.docx", record=f"ticket/{name}")
    return f"{document['state']}, {len(content) // 1_000} kB"


async def _measure(name: str, case: Awaitable[str], other: Api, first: str) -> None:
    began, work = time.monotonic(), asyncio.ensure_future(case)

    async def longest(call: Callable[[], Awaitable[object]]) -> float:
        waits = []
        while not work.done():
            started = time.monotonic()
            await call()
            waits.append(time.monotonic() - started)
            await asyncio.sleep(0.02)
        return 1_000 * max(waits)

    async def ordinary_task() -> None:
        if (task := await other.run("1"))["state"] != "completed":
            raise RuntimeError(task["error"])

    read = partial(other.task, first)
    request, task = await asyncio.gather(longest(read), longest(ordinary_task))
    print(f"{name:14}{time.monotonic() - began:8.1f}{request:12.0f}{task:12.0f}  {await work}")


@asynccontextmanager
async def _embedded(folder: Path) -> AsyncIterator[Callable[[str], Api]]:
    workspace = Workspace(folder)
    workspace.create()
    async with ModelServer() as model:
        model.on_extract, model.on_draft = _extract, _draft
        up = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "sluicegate", "up", str(folder), "--port=0"),
            env=os.environ | model.environment,
            stdout=asyncio.subprocess.DEVNULL,
        )
        try:
            await eventually((workspace.data / "url").exists, 60)
            url, issuer = (workspace.data / "url").read_text(), workspace.issuer()
            yield lambda account: Api(url, issuer.token(account, "ann", ("agent", "system"), ()))
        finally:
            with suppress(ProcessLookupError):
                up.terminate()
            await up.wait()


async def _run(names: list[str], folder: Path) -> None:
    async with _embedded(folder) as user_of:
        hostile, other = user_of("hostile"), user_of("other")
        await other.put_ticket("1")
        await other.upload(record="ticket/1")
        first = (await other.run("1"))["id"]
        print(f"{'case':14}{'takes s':>8}{'request ms':>12}{'task ms':>12}  outcome")
        await _measure("quiet", asyncio.sleep(3, ""), other, first)
        for name in names:
            await hostile.put_ticket(name)
            if name in FILES:
                text, count = FILES[name]
                case = _long_file(hostile, name, docx(paragraph(text) * count))
            else:
                text = "\n\n".join(_filled(DRAFTS[name][0], 1_900) for _ in range(_PASSAGES))
                await hostile.upload(text, record=f"ticket/{name}")
                case = _hostile_draft(hostile, name)
            await _measure(name, case, other, first)


def main() -> None:
    cases = [*DRAFTS, *FILES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    names = parser.parse_args().cases or cases
    if unknown := set(names) - set(cases):
        parser.error(f"no case is named {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_run(names, Path(folder) / "site"))


if __name__ == "__main__":
    main()
