"""What a text child that has been taken over can and cannot do, and how accounts share them."""

import asyncio
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from sluicegate_broker.text import pool as pools
from sluicegate_broker.text.jobs import FindPrivate, ParseUrls
from sluicegate_broker.text.pool import Pool, TextFailure
from sluicegate_sandbox import children
from tests.support.waiting import eventually

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="checks what Linux enforces")


@pytest.fixture
async def pool(taken_over):
    async with (pool := Pool()).running():
        yield pool


@pytest.fixture
def started(monkeypatch):
    """Each child, in the order in which they were started."""
    all_, start = [], pools._TextChild

    def recording(account):
        all_.append(start(account))
        return all_[-1]

    monkeypatch.setattr(pools, "_TextChild", recording)
    return all_


async def attempt(pool, act, argument=None, account="acme"):
    job = FindPrivate([(json.dumps([act, argument]), "alone")], ("US",))
    (((span,),),) = await pool.ask(account, [job], needed=1)
    return json.loads(span.key)


async def test_a_child_has_no_network(pool):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert await attempt(pool, "connect", server.getsockname()[1]) == "PermissionError"
        with pytest.raises(BlockingIOError):
            server.accept()


async def test_a_child_can_neither_read_nor_create_a_file(pool, tmp_path):
    (tmp_path / "keys.env").write_text("made up")
    assert await attempt(pool, "read_path", str(tmp_path / "keys.env")) == "PermissionError"
    assert await attempt(pool, "create_path", str(tmp_path / "new")) == "PermissionError"
    assert not (tmp_path / "new").exists()


async def test_a_child_inherits_no_variable_descriptor_or_memory(taken_over, monkeypatch, tmp_path):
    monkeypatch.setenv("SLUICEGATE_LEDGER_KEY", "made up")
    monkeypatch.setattr(children, "_fork_servers", {})
    with open(tmp_path / "open", "w") as file:
        os.set_inheritable(file.fileno(), True)
        async with (pool := Pool()).running():
            # Python and macOS set these two by themselves.
            own = {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
            assert set(await attempt(pool, "environment")) <= own
            assert await attempt(pool, "open_descriptors") == [0, 1, 2]
            # A copy of this process would have them loaded.
            assert await attempt(pool, "modules") == []


@linux_only
async def test_a_child_cannot_reach_the_brokers_memory_or_start_a_process(pool):
    secret, pid = ctypes.create_string_buffer(b"made up"), os.getpid()
    place = [pid, ctypes.addressof(secret), len(secret)]
    assert await attempt(pool, "copy_memory", place) == "PermissionError"
    for name in ("environ", "mem"):
        assert await attempt(pool, "read_path", f"/proc/{pid}/{name}") == "PermissionError"
    assert await attempt(pool, "probe_process", pid) == "PermissionError"
    assert await attempt(pool, "fork") == "PermissionError"


@pytest.mark.slow
def test_the_broker_loads_none_of_the_libraries_that_read_text_for_a_child():
    code = "import sys, sluicegate_broker.wiring; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    own = (f"sluicegate_broker.text.{name}" for name in ("child", "filter", "recognize.find"))
    assert {"markdown_it", "stdnum", "detect_secrets", *own}.isdisjoint(loaded)


async def test_a_child_serves_one_account_in_its_life(pool):
    assert await attempt(pool, "remember", "acme's") == ["acme's"]
    assert await attempt(pool, "remember", "bolt's", "bolt") == ["bolt's"]
    assert await attempt(pool, "remember", "again") == ["acme's", "again"]


async def test_the_child_that_was_idle_longest_makes_room(pool, monkeypatch):
    monkeypatch.setattr(pools, "MAX_IDLE", 1)
    for account in ("acme", "bolt", "acme"):
        assert await attempt(pool, "remember", account, account) == [account]


@pytest.mark.parametrize("life", [0, 0.3], ids=["ended at work", "ended while idle"])
async def test_a_child_is_ended_with_all_that_it_has_read(pool, monkeypatch, life):
    await attempt(pool, "allocate", 1, "first")
    monkeypatch.setattr(pools, "LIFE_SECONDS", life)
    await attempt(pool, "remember", "erased")
    await asyncio.sleep(life)
    assert await attempt(pool, "remember", "later") == ["later"]


@pytest.mark.parametrize(
    ("act", "argument"),
    [
        ("crash", "marker"),
        ("flood", None),
        ("answer", "marker is not JSON\n"),
        ("answer", "[[]]"),
        pytest.param("allocate", pools.MEMORY_BYTES, marks=linux_only),
    ],
)
async def test_a_child_that_fails_is_ended_and_replaced(pool, started, caplog, act, argument):
    with pytest.raises(TextFailure):
        await attempt(pool, act, argument)
    assert started[0].exit_code is not None
    assert "FindPrivate failed" in caplog.text and "marker" not in caplog.text
    assert await attempt(pool, "allocate", 1) == 1


async def test_a_child_that_stalls_is_killed(pool, started, monkeypatch):
    monkeypatch.setattr(pools, "JOB_SECONDS", 0.1)
    with pytest.raises(TextFailure):
        await attempt(pool, "spin")
    assert started[0].exit_code == -signal.SIGKILL


async def test_one_account_cannot_hold_all_the_children(pool, started):
    await attempt(pool, "allocate", 1, "bolt")
    stuck = [asyncio.create_task(attempt(pool, "read_descriptor", 0)) for _ in range(20)]
    await asyncio.sleep(0)
    assert await attempt(pool, "allocate", 1, "cask") == 1
    assert [each.account for each in started] == ["bolt", "acme", "acme", "cask"]
    assert not any(each.done() for each in stuck)
    for each in stuck:
        each.cancel()
    await asyncio.wait(stuck)


async def test_accounts_take_turns(taken_over, monkeypatch):
    monkeypatch.setattr(pools, "MAX_BUSY", 1)
    served = []

    async def ask(account):
        await pool.ask(account, [ParseUrls(["example.com"])], needed=1)
        served.append(account)

    async with (pool := Pool()).running():
        await asyncio.gather(*map(ask, "aaaaaabbbbc"))
    assert "".join(served) == "aabbcaabbaa"


_BROKER = """
import asyncio, os
from sluicegate_broker.text import jobs, pool

async def main():
    pool.PROGRAM = ("tests.text.misbehaving_child",)
    text = pool.Pool()
    await text.ask("idle", [jobs.ParseUrls(["example.com"])], 1)
    busy = [jobs.ParseUrls([url]) for url in ("example.com", "stallInParseUrls")]
    await text.ask("busy", busy[:1], 1)
    asking = asyncio.create_task(text.ask("busy", busy[1:], 1))
    await asyncio.sleep(0)
    print(pool.fork_server_for(pool.PROGRAM, True).process.pid, flush=True)
    await asking

asyncio.run(main())
"""


@linux_only
@pytest.mark.slow
async def test_the_children_end_when_the_broker_is_killed():
    def family(pid):
        with open(f"/proc/{pid}/task/{pid}/children") as listed:
            return [pid, *(each for child in listed.read().split() for each in family(child))]

    def runs(pid):
        with suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
        return False

    # The children need a full path to `tests`, since they do not start in this folder.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with subprocess.Popen(
        [sys.executable, "-c", _BROKER], stdout=subprocess.PIPE, env=env
    ) as broker:
        try:
            pids = family(int(broker.stdout.readline()))
            # The fork server, and a keeper and a child for each account.
            assert list(map(runs, pids)) == [True] * 5
        finally:
            broker.kill()
    await eventually(lambda: not any(map(runs, pids)))
