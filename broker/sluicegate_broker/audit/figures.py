"""An account's counts over its last days, in UTC."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..store.audit import DAY, count_alerts, count_decisions
from ..store.unit import Row, Unit

# Each class of review time, and the seconds at which it starts.
REVIEW_TIMES = {
    "Under a minute": 0,
    "1 to 10 minutes": 60,
    "10 to 60 minutes": 600,
    "1 to 8 hours": 3_600,
    "8 to 24 hours": 8 * 3_600,
    "Over a day": DAY,
}


@dataclass(frozen=True)
class Figures:
    """`decisions` and `alerts` have a count by verdict or kind for each day, from `start` on."""

    start: float
    decisions: list[Counter[str]]
    denials: Counter[str]
    alerts: list[Counter[str]]
    reviews: dict[str, int]


def _by_day(rows: Sequence[Row], days: int) -> list[Counter[str]]:
    counts = [Counter[str]() for _ in range(days)]
    for row in rows:
        # An id and its row's time are taken a moment apart, and replicas' clocks differ.
        counts[min(max(int(row.day), 0), days - 1)][row.kind] += row.n
    return counts


async def of_last(unit: Unit, account: str, days: int) -> Figures:
    """Today counts as one of the days."""
    start = (unit.now // DAY - days + 1) * DAY
    decided = await count_decisions(unit, account, start, REVIEW_TIMES)
    raised = await count_alerts(unit, account, start)
    denials, reviews = Counter[str](), dict.fromkeys(REVIEW_TIMES, 0)
    for row in decided:
        if row.kind == "deny":
            denials[row.reason] += row.n
        if row.review is not None:
            reviews[row.review] += row.n
    return Figures(start, _by_day(decided, days), denials, _by_day(raised, days), reviews)
