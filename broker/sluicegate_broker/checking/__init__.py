"""`sluicegate check`: what a configuration allows, worked out without running it."""

from pathlib import Path

from ..config import Files, Invalid
from .report import Report
from .validation import validated_rules
from .worst_case import worst_case


def validate(folder: Path) -> None:
    """For a broker's start: a `forbid` with a typo in it would forbid nothing. Raises Invalid."""
    files = Files(folder)
    validated_rules(files)
    if files.faults:
        raise Invalid(files.faults)


def examine(folder: Path) -> Report:
    """The folder's worst case. It needs no secret and no network. Raises Invalid."""
    files = Files(folder)
    rules = validated_rules(files)
    if files.faults:
        raise Invalid(files.faults)
    return worst_case(files, rules)
