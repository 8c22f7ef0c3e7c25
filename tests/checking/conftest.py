import shutil
from importlib.resources import files

import pytest

from tests.cli.conftest import cli

__all__ = ["cli"]


@pytest.fixture
def folder(tmp_path):
    """The starter as a user's CI has it, with no keys."""
    return shutil.copytree(files("sluicegate") / "starter", tmp_path / "conf")
