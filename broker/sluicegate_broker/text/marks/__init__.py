"""Marks the figures and sentences of a draft by the sources that stand behind them. No I/O."""

from .checker import MAX_MARKS, Checker
from .model import Mark, Source, Statement

__all__ = ["MAX_MARKS", "Checker", "Mark", "Source", "Statement"]
