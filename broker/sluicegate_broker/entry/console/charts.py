"""Lays counts out as bars. Lengths are per cent of the drawing, so that it fits any width."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Piece:
    """`series` is an index into the chart's names."""

    series: int
    top: float
    height: float


@dataclass(frozen=True)
class Day:
    label: str
    counts: list[int]
    left: float
    pieces: list[Piece]


@dataclass(frozen=True)
class Columns:
    """One stacked column for each day. `scale` is the count at the top of the drawing."""

    names: Sequence[str]
    totals: list[int]
    scale: int
    width: float
    days: list[Day]


@dataclass(frozen=True)
class Bar:
    name: str
    count: int
    length: float


def _scale(most: int) -> int:
    """A round number whose half is whole."""
    power = 10 ** max(0, len(str(most)) - 1)
    return int(next(n * power for n in (1, 2, 4, 6, 8, 10) if n * power >= max(most, 2)))


def columns(start: float, counts: Sequence[Counter[str]], names: Sequence[str]) -> Columns:
    scale, step = _scale(max(each.total() for each in counts)), 100 / len(counts)
    days = []
    for number, each in enumerate(counts):
        top, pieces = 100.0, []
        for series, name in enumerate(names):
            if height := 100 * each[name] / scale:
                top -= height
                pieces.append(Piece(series, round(top, 2), round(height, 2)))
        date = datetime.fromtimestamp(start, UTC) + timedelta(days=number)
        left = round(step * (number + 0.15), 2)
        days.append(Day(f"{date.day} {date:%b}", [each[name] for name in names], left, pieces))
    totals = [sum(each[name] for each in counts) for name in names]
    return Columns(names, totals, scale, round(step * 0.7, 2), days)


def bars(counts: Iterable[tuple[str, int]]) -> list[Bar]:
    pairs = list(counts)
    most = max([1, *(count for _, count in pairs)])
    return [Bar(name, count, round(100 * count / most, 2)) for name, count in pairs]
