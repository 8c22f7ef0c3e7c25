"""Marks the figures and sentences of a draft by the sources that stand behind them. No I/O."""

from ..mark import Mark, Source, Statement
from .checker import MAX_MARKS, Checker

__all__ = ["MAX_MARKS", "Checker", "Mark", "Source", "Statement"]
