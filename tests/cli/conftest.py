"""Runs the command in the test's own process, against servers on another thread."""

import io
import logging
import re
import secrets
import shlex
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from sluicegate._cli import main
from sluicegate._demo.obedient_model import ObedientModel
from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace
from sluicegate._inputs.files import SAMPLES
from tests.cli.harness import Result, in_background
from tests.support.model_server import ModelServer
from tests.support.operators import name_operators


@pytest.fixture
def cli(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["pytest", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code, *capsys.readouterr())

    # A command sets up logging and signals for a process that it takes to be its own.
    loggers = [logging.getLogger(name) for name in ("", "sluicegate", "sluicegate.parser")]
    before = [(logger, logger.level, logger.handlers[:]) for logger in loggers]
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.getsignal(number) for number in numbers}
    yield run
    logging.captureWarnings(False)
    for logger, level, logging_to in before:
        logger.setLevel(level)
        logger.handlers[:] = logging_to
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def background():
    """Enters an async context on a thread of its own, until the test ends."""
    with ExitStack() as stack:
        yield lambda context: stack.enter_context(in_background(context))


@pytest.fixture
def model(background, monkeypatch):
    server = background(ModelServer())
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture
def workspace(tmp_path):
    made = Workspace(tmp_path / "workspace")
    made.create()
    return made


@pytest.fixture(scope="module")
def _shared_broker(tmp_path_factory):
    made = Workspace(tmp_path_factory.mktemp("broker"))
    made.create()
    # Each test makes up an account of its own.
    name_operators(made.folder, "*")
    with in_background(embedded(made, model=ObedientModel())) as url:
        yield made, url


@pytest.fixture
def sign_in(monkeypatch):
    account = secrets.token_hex(8)

    def as_user(workspace, url, user="ann", roles=("agent", "system")):
        monkeypatch.setenv("SLUICEGATE_URL", url)
        monkeypatch.setenv("SLUICEGATE_TOKEN", workspace.issuer().token(account, user, roles))

    return as_user


@pytest.fixture
def broker(_shared_broker, sign_in):
    """A new account, and an empty outbox, on a broker whose model obeys documents."""
    sign_in(*_shared_broker)
    for sent in _shared_broker[0].outbox.glob("[0-9]*"):
        sent.unlink()
    return _shared_broker


@pytest.fixture
def propose(cli):
    """Takes a sample ticket as far as a finished task."""

    def as_far_as_review(guide=SAMPLES / "guide.md", ticket="1001"):
        assert cli("import", "ticket", SAMPLES / "tickets.csv").code == 0
        assert cli("upload", guide, "--record", f"ticket/{ticket}").code == 0
        return cli("submit", "support", "Reply.", "--record", ticket, "--json").json

    return as_far_as_review


@pytest.fixture
def shell(cli, monkeypatch, tmp_path):
    """Runs a line in this process, since a dozen new ones would take half a minute."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        match shlex.split(line):
            case ["cd", folder]:
                monkeypatch.chdir(folder)
            case ["cat", pattern]:
                return "".join(path.read_text() for path in Path().glob(pattern))
            case ["export", assignment]:
                name, command = re.fullmatch(r"(\w+)=\$\((.*)\)", assignment).groups()
                monkeypatch.setenv(name, run(command))
            case ["sluicegate", "up", folder]:
                second_terminal.close()
                up = in_background(embedded(Workspace(Path(folder).resolve())))
                monkeypatch.setenv("SLUICEGATE_URL", second_terminal.enter_context(up))
            case ["sluicegate", *arguments]:
                result = cli(*arguments, stdin="y\n")
                assert result.code == 0, result.out + result.err
                return result.prose
            case _:
                pytest.fail(f"The page has a line that this test cannot run: {line}")
        return ""

    with ExitStack() as second_terminal:
        yield run
