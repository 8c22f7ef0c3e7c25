"""The process that reads one file: bytes on standard input, two lines of JSON on standard output.

The first line lists what could not be confined. It is written before the file is read, so the
file has no say in it. The second is the result, and the bytes of its attachments follow it.
"""

import gc
import importlib
import json
import os
import sys
from typing import NoReturn

from sluicegate_sandbox.confinement import confine

from .reading import Contents, Limits, Refusal, WithScans

OUT_OF_MEMORY = 3


def _write_line(value: object) -> None:
    sys.stdout.buffer.write(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    sys.stdout.buffer.write(b"\n")
    sys.stdout.buffer.flush()


def _write_contents(contents: Contents) -> None:
    _write_line(
        {
            "passages": [piece._asdict() for piece in contents.pieces],
            "warnings": contents.warnings,
            "attachments": [
                (name, len(data), extension) for name, data, extension in contents.attachments
            ],
            "has_scans": isinstance(contents, WithScans),
        }
    )
    sys.stdout.buffer.writelines(each.content for each in contents.attachments)
    sys.stdout.buffer.flush()


def main(reader_name: str, memory_bytes: int, limits: Limits) -> NoReturn:
    reader = importlib.import_module(reader_name)
    gc.freeze()
    # A reader makes many small objects that live until it ends.
    gc.set_threshold(20_000)
    gc.enable()
    # The keeper's descriptors are still open here, and a library may have left one too.
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor > 2:
            os.closerange(descriptor, descriptor + 1)
    sys.stdin, sys.stdout = open(0), open(1, "w")  # noqa: SIM115 - both were replaced since start
    _write_line(confine(limits.seconds, memory_bytes))
    try:
        _write_contents(reader.read(sys.stdin.buffer.read(), limits))
    except Refusal as refusal:
        _write_line({"code": refusal.code, "detail": refusal.detail})
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    # Tearing the interpreter down would only cost time.
    os._exit(0)
