"""How every child starts: it loads its program, confines itself, and only then reads its input.

Its first line of output lists what could not be confined, so its input has no say in that.
"""

import gc
import importlib
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .confinement import confine

OUT_OF_MEMORY = 3


def run(program: Sequence[str], cpu_seconds: int, memory_bytes: int) -> NoReturn:
    """`program` names modules. The `main` of the first is called with the others."""
    first, *others = map(importlib.import_module, program)
    gc.freeze()
    # A child makes many small objects that live until its work is done.
    gc.set_threshold(20_000)
    gc.enable()
    # The keeper's descriptors are still open here, and a library may have left one too.
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor > 2:
            os.closerange(descriptor, descriptor + 1)
    sys.stdin, sys.stdout = open(0), open(1, "w")  # noqa: SIM115 - both were replaced since start
    print(json.dumps(confine(cpu_seconds, memory_bytes)), flush=True)
    try:
        first.main(*others)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    # Tearing the interpreter down would only cost time.
    os._exit(0)
