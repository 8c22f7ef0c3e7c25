"""Knows an erased id again, by a keyed digest. Without the ledger key, that confirms no guess."""

import unicodedata

from ..broker import Broker
from ..core.records import Record, case_matters
from ..store.record_ids import matching
from ..store.unit import Unit
from ..text.invisible import only_visible
from ..text.record_ids import composed, folded
from .tombstones import record_tombstone


def record_digest(broker: Broker, account: str, key: str) -> str:
    """The same for all keys that look like this one."""
    likeness = folded(key, case_matters(broker.config.records, key))
    return broker.pseudonym(account, f"erased record {likeness}")


def article_digest(broker: Broker, account: str, external_id: str | None) -> str | None:
    if external_id is None:
        return None
    return broker.pseudonym(account, f"erased article {composed(only_visible(external_id))}")


def tombstone_keys(broker: Broker, account: str, key: str) -> list[str]:
    """A tombstone from schema 2 has no digest, and is found only by the spelling that it had."""
    kind, _, id_ = key.partition("/")
    ids = [id_] if case_matters(broker.config.records, key) else [id_, id_.lower(), id_.upper()]
    spellings = {id_, *(unicodedata.normalize(f, each) for each in ids for f in ("NFC", "NFD"))}
    return [record_tombstone(broker, account, f"{kind}/{each}") for each in spellings]


async def erased_records(broker: Broker, unit: Unit, account: str, key: str) -> list[Record]:
    """What is left of the erased records that had this key, or one like it."""
    keys = tombstone_keys(broker, account, key)
    return await matching(unit, account, record_digest(broker, account, key), keys)
