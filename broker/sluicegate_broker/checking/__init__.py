"""`sluicegate check`: what a configuration allows, worked out without running it."""

from pathlib import Path

from ..config import Files, Invalid
from .report import Report
from .validation import validated_rules
from .worst_case import worst_case


def examine(folder: Path) -> Report:
    """The folder's worst case. It needs no secret and no network. Raises Invalid."""
    files = Files(folder)
    rules = validated_rules(files)
    if files.faults:
        raise Invalid(files.faults)
    return worst_case(files, rules)
