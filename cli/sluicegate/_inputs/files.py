"""Reads the files that a command is given."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from .._failure import Failure

SAMPLES = Path(__file__).parents[1] / "samples"
# The broker's default limit. An operator can raise it, so `upload` does not apply this one.
DOCUMENT_MIB = 25
# No broker can be set to take more. Below this, the broker's own limit decides.
MOST_MIB = 48
_NOT_IN_A_NAME = re.compile("[\x00-\x1f\x7f-\x9f\\\\\u2028\u2029\ud800-\udfff]")


class File(NamedTuple):
    name: str
    content: bytes


def read(path: Path, most_mib: int) -> File:
    """The file, under a name that the broker takes. One that is too large is not read."""
    most = most_mib * 1024 * 1024
    too_large = Failure(f"{path}: The file is larger than {most_mib} MiB.")
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > most:
                raise too_large
            # A pipe has no size to ask for.
            content = file.read(most + 1)
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}.") from None
    if len(content) > most:
        raise too_large
    if not content:
        raise Failure(f"{path}: The file is empty.")
    return File(_NOT_IN_A_NAME.sub("\ufffd", path.name), content)
