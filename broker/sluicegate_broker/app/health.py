"""Whether this replica can serve."""

from typing import Literal

from sluicegate_infra.health import Fault

from ..broker import Broker
from ..core.base import Refusal, Value
from ..store import damage


class Health(Value):
    status: Literal["ok", "degraded"]
    retrieval: Literal["hybrid", "full_text"]


async def ask_database(broker: Broker) -> None:
    async with broker.store.transaction() as unit:
        await unit.ping()


def unwritable(broker: Broker) -> Fault | None:
    """It is not fatal: a restart makes no room, and the fault clears by itself."""
    why = broker.store.writability.fault
    return Fault(f"the database cannot be written: {why}") if why else None


async def check(broker: Broker) -> Health:
    """One account's damage is no reason to take the broker from the others, so it is no refusal."""
    async with broker.store.transaction() as unit:
        damaged = await damage.unmended(unit)
    if fault := unwritable(broker):
        raise Refusal("unavailable", "store_unwritable", f"{fault.cause.capitalize()}.")
    return Health(
        status="degraded" if damaged else "ok",
        retrieval="hybrid" if broker.store.has_vectors else "full_text",
    )
