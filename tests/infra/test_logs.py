"""The log format shows where things happened, and nothing that a library or an error quotes."""

import subprocess
import sys

import pytest

# In a process of its own, because configuring replaces the handlers of the whole interpreter.
PROGRAM = """
import logging, sys, warnings
from sluicegate_infra.logs import configure

configure()
marker = sys.argv[1]
ours, library = logging.getLogger("sluicegate.pipeline"), logging.getLogger("library")

def read():
    try:
        raise KeyError(marker)
    except KeyError as cause:
        error = ValueError(marker)
        error.add_note(marker)
        raise error from cause

ours.info("task done id=%s", "task_1")
ours.debug("too fine")
library.info("too chatty")
library.error("cannot send %s to %s", marker, marker)
library.error(f"cannot send {marker}")
library.error(RuntimeError(marker))
warnings.warn(marker)
try:
    read()
except ValueError:
    ours.exception("a step raised")
    library.exception("a callback raised: %r", marker, stack_info=True)
"""


@pytest.fixture(scope="module")
def log():
    command = [sys.executable, "-c", PROGRAM, "MARKER"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_no_exception_text_library_argument_or_warning_is_shown(log):
    assert len(log.splitlines()) == 7
    assert "MARKER" not in log


def test_our_own_messages_are_shown_whole_from_info_up(log):
    assert "INFO sluicegate.pipeline task done id=task_1" in log
    assert "too fine" not in log


def test_a_library_is_shown_by_its_template_or_its_place(log):
    assert "ERROR library cannot send %s to %s" in log
    assert "ERROR library message withheld, from <string>.<module>:21" in log


def test_an_exception_is_shown_as_its_type_and_frames(log):
    assert "a step raised [ValueError at <string>:25 > <string>:15]" in log
