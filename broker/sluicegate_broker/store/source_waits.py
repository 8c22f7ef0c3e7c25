"""Until when a source counts as behind its topic. Each is known by its account and that topic."""

import json
from collections.abc import Collection

from .configurations import put
from .tables import deployment
from .unit import Unit

Reader = tuple[str, str]


def _name(reader: Reader) -> str:
    return f"waits:{json.dumps(reader)}"


async def note(unit: Unit, reader: Reader, seconds: float) -> None:
    await put(unit, _name(reader), repr(unit.now + seconds))


async def until(unit: Unit, readers: Collection[Reader]) -> dict[Reader, float]:
    """Of those that have ever waited."""
    named = {_name(each): each for each in readers}
    rows = await unit.rows(deployment.select().where(deployment.c.name.in_(named))) if named else ()
    return {named[row.name]: float(row.value) for row in rows}
