"""Variables from files, so that a secret need not be in a container's settings."""

import os
from collections.abc import Iterable
from pathlib import Path

from dotenv import dotenv_values

from .._failure import Exit, Failure


def read(path: Path) -> dict[str, str]:
    """A `$` in a value is only a `$`, since passwords have them."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            values = dotenv_values(stream=file, interpolate=False)
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}", Exit.SETUP) from None
    except UnicodeError:
        raise Failure(f"{path}: save it as UTF-8", Exit.SETUP) from None
    if any("\0" in f"{name}{value}" for name, value in values.items()):
        raise Failure(f"{path}: save it as UTF-8", Exit.SETUP)
    return {name: value for name, value in values.items() if value}


def load(paths: Iterable[Path]) -> None:
    """The environment wins over the files, and a later file over an earlier one."""
    values = {name: value for path in paths for name, value in read(path).items()}
    os.environ.update({name: value for name, value in values.items() if not os.environ.get(name)})
