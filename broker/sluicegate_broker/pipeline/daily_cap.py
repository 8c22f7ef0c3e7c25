"""An account's daily cap on the models. Past it, no task starts and no model step is sent."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from ..config.usage import DailyCap, UsageSettings
from ..core.base import Refusal, quoted
from ..store import model_steps, step_queue, token_counts
from ..store.unit import Row, Stage, Unit
from . import usage
from .usage import Usage

# A guess at a step that is not yet answered: its message, the prompt round that, and the answer.
_CHARACTERS_A_TOKEN, _PROMPT_TOKENS, _ANSWER_TOKENS = 2, 2_000, 1_000


def _why_full(cap: DailyCap, used: Usage, now: float) -> Refusal | None:
    midnight = (token_counts.day_of(now) + 1) * token_counts.DAY
    again = f"There is room again at 00:00 UTC on {datetime.fromtimestamp(midnight, UTC):%Y-%m-%d}"
    code, unpriced = "daily_cap_reached", [e.model for e in used.models if e.cost is None]
    if cap.tokens and used.input_tokens + used.output_tokens >= cap.tokens:
        detail = f"The account has used its daily cap of {cap.tokens:,} tokens. {again}."
    elif cap.cost and unpriced:
        code = "model_not_priced"
        detail = (
            f"The account has a daily cap on cost, and has used the model {quoted(unpriced[0])}, "
            f"which has no price. {again}, or once an operator has added it to [usage.prices]."
        )
    elif cap.cost and Decimal(used.cost or 0) >= Decimal(cap.cost):
        detail = f"The account has used its daily cap of {cap.cost} {used.currency}. {again}."
    else:
        return None
    return Refusal("too_many", code, detail, {"retry_after": math.ceil(midnight - now)})


async def _used_today(
    settings: UsageSettings, unit: Unit, accounts: Sequence[str]
) -> dict[str, Usage]:
    today, rows = token_counts.day_of(unit.now), defaultdict(list)
    for row in await token_counts.totals(unit, accounts, today, today):
        rows[row.account].append(row)
    return {account: usage.of(settings, rows[account]) for account in accounts}


async def why_full(settings: UsageSettings, unit: Unit, account: str) -> Refusal | None:
    """It reads nothing for an account that has no cap."""
    if not (cap := settings.cap_of(account)):
        return None
    return _why_full(cap, (await _used_today(settings, unit, [account]))[account], unit.now)


async def check(settings: UsageSettings, unit: Unit, account: str) -> None:
    if refusal := await why_full(settings, unit, account):
        raise refusal


def applies(settings: UsageSettings, stage: str, account: str) -> bool:
    return stage in model_steps.STAGES and settings.cap_of(account) is not None


@dataclass
class _Room:
    tokens: float
    cost: Decimal

    @property
    def is_left(self) -> bool:
        return self.tokens > 0 and self.cost > 0


class Rooms:
    """What is left of each cap, less a guess at the steps that are under way."""

    def __init__(self, settings: UsageSettings) -> None:
        self._settings = settings
        self._rooms: dict[str, _Room] = {}

    @classmethod
    async def before_sending(cls, settings: UsageSettings, unit: Unit, stage: Stage) -> "Rooms":
        """It holds a lock for each cap, so that two replicas cannot both fill the same room."""
        rooms = cls(settings)
        if stage not in model_steps.STAGES or not settings.has_caps:
            return rooms
        waiting = await step_queue.waiting_accounts(unit, stage)
        caps = {account: cap for account in waiting if (cap := settings.cap_of(account))}
        await unit.lock(*(f"daily_cap:{account}" for account in caps))
        used, ahead = await unit.together(
            _used_today(settings, unit, list(caps)), model_steps.ahead_of(unit, stage, caps)
        )
        for account, cap in caps.items():
            its = used[account]
            tokens = (cap.tokens or math.inf) - its.input_tokens - its.output_tokens
            cost = Decimal(cap.cost or "Infinity") - Decimal(its.cost or 0)
            rooms._rooms[account] = _Room(0 if _why_full(cap, its, unit.now) else tokens, cost)
        for row in ahead:
            rooms._take(rooms._rooms[row.account], row.steps, row.size)
        return rooms

    def _take(self, room: _Room, steps: int, size: int) -> None:
        read = size // _CHARACTERS_A_TOKEN + steps * _PROMPT_TOKENS
        written = steps * _ANSWER_TOKENS
        room.tokens -= read + written
        # Which model will answer is not known yet.
        room.cost -= max((p.of(read, written) for p in self._settings.prices.values()), default=0)

    @property
    def full(self) -> list[str]:
        return [account for account, room in self._rooms.items() if not room.is_left]

    def admit(self, step: Row) -> bool:
        """Says whether the step may be sent, and if so takes its share."""
        if not applies(self._settings, step.stage, step.account):
            return True
        # An account is missing if its first step has come since the rooms were read.
        room = self._rooms.get(step.account)
        if not (room and room.is_left):
            return False
        self._take(room, 1, step.size)
        return True
