"""Marks the figures and sentences of a draft by the statements that stand behind them. No I/O."""
