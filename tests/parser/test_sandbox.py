"""What a reader that has been taken over can and cannot do."""

import asyncio
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import uvloop

from sluicegate_contracts._messages import FileLimits
from sluicegate_infra.worker import StepError
from sluicegate_parser import formats, process, sandbox
from sluicegate_parser.sandbox import read_file
from sluicegate_sandbox.children import _BOOTSTRAP, Child, _fork_servers

PROGRAM = ("sluicegate_parser.child", "tests.parser.misbehaving_reader")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="checks what Linux enforces")


@pytest.fixture(autouse=True)
def misbehaving_reader(monkeypatch):
    reader = formats.Format("test", (".act",), "tests.parser.misbehaving_reader")
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, reader))


@pytest.fixture
def children(monkeypatch):
    started = []

    def recording(*arguments):
        started.append(Child(*arguments))
        return started[-1]

    monkeypatch.setattr(process, "Child", recording)
    return started


async def attempt(act, argument=None):
    reading = await read_file("a.act", json.dumps([act, argument]).encode())
    return json.loads(reading.passages[0].text)


async def failure(act, argument=None) -> StepError:
    with pytest.raises(StepError) as raised:
        await attempt(act, argument)
    return raised.value


async def test_the_child_has_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert await attempt("connect", server.getsockname()[1]) == "PermissionError"
        with pytest.raises(BlockingIOError):
            server.accept()


async def test_the_child_can_neither_read_nor_create_a_file(tmp_path):
    (tmp_path / "keys.env").write_text("made up")
    assert await attempt("read_path", str(tmp_path / "keys.env")) == "PermissionError"
    assert await attempt("create_path", str(tmp_path / "new")) == "PermissionError"
    assert not (tmp_path / "new").exists()


@linux_only
async def test_the_child_cannot_reach_its_parent_or_start_a_process():
    assert await attempt("read_path", f"/proc/{os.getpid()}/status") == "PermissionError"
    assert await attempt("probe_process", os.getpid()) == "PermissionError"
    assert await attempt("fork") == "PermissionError"


async def test_a_thread_that_started_before_confinement_is_confined_too(monkeypatch):
    # Loaded in the child itself, as OCR is.
    monkeypatch.setattr(sandbox, "_WITH_OCR", {"": "tests.parser.misbehaving_reader"})
    assert await attempt("read_in_early_thread") == "PermissionError"


@linux_only
async def test_the_parent_is_not_dumpable():
    await attempt("environment")
    pr_get_dumpable = 3
    assert ctypes.CDLL(None).prctl(pr_get_dumpable, 0, 0, 0, 0) == 0


@pytest.mark.parametrize("new_loop", [asyncio.new_event_loop, uvloop.new_event_loop])
def test_the_child_inherits_no_variable_and_no_descriptor(new_loop, monkeypatch, tmp_path):
    monkeypatch.setenv("SLUICEGATE_PARSER_KEYS", "made up")
    monkeypatch.setattr("sluicegate_sandbox.children._fork_servers", {})
    (tmp_path / "open").write_text("made up")
    with asyncio.Runner(loop_factory=new_loop) as runner, open(tmp_path / "open") as file:
        os.set_inheritable(file.fileno(), True)
        # Python and macOS set these two by themselves.
        assert set(runner.run(attempt("environment"))) <= {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
        assert runner.run(attempt("read_descriptor", file.fileno())) == "OSError"


async def test_nothing_passes_from_one_file_to_the_next():
    assert [await attempt("remember", word) for word in ("first", "second")] == [
        ["first"],
        ["second"],
    ]
    assert await attempt("open_descriptors") == [0, 1, 2]


async def test_a_fork_server_that_has_died_is_replaced():
    await attempt("allocate", 1)
    fork_server = _fork_servers[PROGRAM, True].process
    fork_server.kill()
    fork_server.wait()
    assert await attempt("allocate", 1) == 1


@pytest.mark.parametrize("new_loop", [asyncio.new_event_loop, uvloop.new_event_loop])
def test_a_fork_server_that_is_stuck_holds_up_one_file_and_is_replaced(new_loop, monkeypatch):
    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(attempt("allocate", 1))
        fork_server = _fork_servers[PROGRAM, True].process
        fork_server.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as hurried:
            hurried.setattr(sandbox, "WALL_SECONDS", 0.05)
            hurried.setattr("sluicegate_sandbox.children._GRACE_SECONDS", 0.05)
            assert runner.run(asyncio.wait_for(failure("allocate", 1), 10)).code == "timeout"
        assert fork_server.wait(10) == -signal.SIGKILL
        assert runner.run(attempt("allocate", 1)) == 1


@linux_only
async def test_a_child_dies_with_its_keeper(monkeypatch):
    def started_by(pid):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    monkeypatch.setattr("sluicegate_sandbox.children._fork_servers", fork_servers := {})
    reading = asyncio.create_task(failure("spin"))
    fed, feed = asyncio.Event(), Child.feed

    async def feeding(child, content):
        await feed(child, content)
        fed.set()

    monkeypatch.setattr(Child, "feed", feeding)
    async with asyncio.timeout(10):
        await fed.wait()
        (fork_server,) = fork_servers.values()
        (keeper,) = started_by(fork_server.process.pid)
        os.kill(int(keeper), signal.SIGKILL)
        # Its output ends only when it is gone.
        assert (await reading).code == "internal_error"


@linux_only
async def test_memory_is_capped():
    error = await failure("allocate", process.MEMORY_BYTES)
    assert (error.code, "memory" in error.detail) == ("over_limit", True)


@pytest.mark.slow
async def test_processor_time_is_capped(monkeypatch):
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 1)
    error = await failure("spin")
    assert (error.code, "processor time" in error.detail) == ("over_limit", True)


async def test_elapsed_time_is_capped(monkeypatch, children):
    monkeypatch.setattr(sandbox, "WALL_SECONDS", 0.2)
    assert (await failure("spin")).code == "timeout"
    assert children[0].exit_code == -9


async def test_output_is_capped(monkeypatch, children):
    monkeypatch.setattr(process, "OUTPUT_BYTES", 1 << 20)
    assert (await failure("flood")).code == "over_limit"
    assert children[0].exit_code == -9


async def test_cancelling_kills_the_child(children):
    reading = asyncio.create_task(attempt("spin"))
    async with asyncio.timeout(10):
        while not children:
            await asyncio.sleep(0.002)
    reading.cancel()
    with pytest.raises(asyncio.CancelledError):
        await reading
    assert children[0].exit_code == -9


@pytest.mark.parametrize(
    "output",
    [
        "not JSON",
        '{"passages": [{"text": "a\\u0000", "location": ""}], "warnings": []}',
        '{"passages": [], "warnings": [], "origin": "approved"}',
        '{"passages": [], "warnings": [], "attachments": [["a.txt", 9, ""]]}\nshort',
        '{"passages": [], "warnings": []}\nunannounced',
        '{"code": "model_unavailable", "detail": "try for ever"}',
    ],
)
async def test_the_childs_output_is_validated(output):
    error = await failure("answer", output)
    assert (error.code, "invalid result" in error.detail) == ("unreadable_file", True)


async def test_guarantee_10_a_crash_shows_nothing_of_the_file(capfd, caplog):
    error = await failure("crash", "marker")
    assert error.code == "unreadable_file"
    assert "marker" not in error.detail + caplog.text + "".join(capfd.readouterr())


async def test_a_system_that_cannot_confine_is_named_once(monkeypatch, caplog):
    elsewhere = f"import sys; sys.platform=''; {_BOOTSTRAP}"
    monkeypatch.setattr("sluicegate_sandbox.children._BOOTSTRAP", elsewhere)
    monkeypatch.setattr("sluicegate_sandbox.children._fork_servers", {})
    process._warn_once.cache_clear()
    for _ in range(2):
        assert await attempt("allocate", 1) == 1
    assert caplog.text.count("network and file access") == 1


def test_the_child_starts_without_heavy_imports():
    code = "import sys, sluicegate_sandbox.fork_server, sluicegate_parser.child"
    code += ", sluicegate_parser.text; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pydantic", "asyncio"}.isdisjoint(loaded)


def holding(*files, **more):
    return json.dumps(["hold", {"files": files, **more}])


async def read_holder(content, **limits):
    return await read_file("a.act", content.encode(), FileLimits(**limits))


async def test_attachments_follow_their_file_and_are_named_in_each_location():
    inner = holding(("note.txt", "Inner."), warnings=["Odd."])
    reading = await read_holder(holding(("fwd.act", inner), ("Last.TXT", "Outer.")))
    assert [passage.location for passage in reading.passages] == [
        "here",
        'attachment "fwd.act", here',
        'attachment "fwd.act", attachment "note.txt", line 1',
        'attachment "Last.TXT", line 1',
    ]
    assert reading.warnings == ('In attachment "fwd.act": Odd.',)


async def test_an_attachment_that_cannot_be_read_harms_nothing_else():
    files = [("a.exe", "MZ"), ("b.act", '["crash", ""]'), ("c.act", holding(("d.txt", "Deep.")))]
    reading = await read_holder(holding(*files), attachment_depth=1)
    assert len(reading.passages) == 2
    unsupported, broken, deep = reading.warnings
    assert unsupported.startswith('The attachment "a.exe" was not read. Files that end in .exe')
    assert broken.startswith('The attachment "b.act" was not read. The reader crashed')
    assert deep.endswith('attachment "d.txt" was not read. Attachments are read only 1 deep.')


async def test_attachments_share_one_budget_of_unpacked_bytes():
    large = holding(("c.txt", "x" * 400))
    files = [("a.act", holding()), ("b.act", large)]
    reading = await read_holder(holding(*files), unpacked_bytes=700)
    left = 700 - len(holding()) - len(large)
    assert [passage.text for passage in reading.passages] == ["700", str(left)]
    assert f"unpack to over {left} bytes" in reading.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cap", "value", "cause"),
    [("MAX_ATTACHMENTS", 1, "Only 1 attachments"), ("MAX_PASSAGES", 2, "more text than")],
)
async def test_attachments_share_one_count(cap, value, cause, monkeypatch):
    monkeypatch.setattr(sandbox, cap, value)
    reading = await read_holder(holding(("a.act", holding()), ("b.act", holding())))
    assert len(reading.passages) == 2
    assert '"b.act" was not read' in reading.warnings[0] and cause in reading.warnings[0]


@pytest.mark.slow
async def test_attachments_share_one_deadline(monkeypatch, children):
    monkeypatch.setattr(sandbox, "WALL_SECONDS", 3)
    reading = await read_holder(holding(("a.act", '["spin", 0]'), ("b.txt", "Late.")))
    assert (len(reading.passages), len(children)) == (1, 2)
    assert ["took over" in warning for warning in reading.warnings] == [True, True]


async def test_every_location_and_warning_is_made_to_fit():
    inner = holding(location="x" * 400 + "\nrow 7", warnings=["a\n" * 400] * 1_100)
    reading = await read_holder(holding(("\r\ud800" + "n" * 900 + ".act", inner)))
    location = reading.passages[1].location
    assert location.startswith('attachment "?n') and location.endswith("x row 7")
    assert reading.warnings[-1] == "There are 101 more warnings."
