"""Writes pushed records."""

from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from ..core.records import Record
from ..text.record_ids import folded
from ..text.searching import search_text
from . import history
from .tables import actions, record_readers, records, tasks
from .unit import Unit

_OWNER: sa.BindParameter[str] = sa.bindparam("owner")
_UPDATE = records.update().where(records.c.account == _OWNER, records.c.key == sa.bindparam("of"))
_DROP_READERS = record_readers.delete().where(
    record_readers.c.account == _OWNER, record_readers.c.key == sa.bindparam("of")
)


def words_of(record: Record) -> str:
    return search_text(" ".join([record.id, *record.fields.values()]))


async def save(
    unit: Unit, account: str, changed: Mapping[str, Record], revised: Collection[str]
) -> None:
    """`revised` are those of the keys that are stored already."""
    inserts, updates = [], []
    for key, record in changed.items():
        row = {"version": record.version, "record": record.model_dump_json(), "stored_at": unit.now}
        row |= {"active_at": unit.now, "search_text": words_of(record)}
        if key in revised:
            updates.append(row | {"owner": account, "of": key})
        else:
            inserts.append(row | {"account": account, "key": key, "folded": folded(key)})
        for reader in record.readers:
            unit.insert(record_readers, account=account, key=key, reader=reader)
    if inserts:
        await unit.execute(records.insert(), inserts)
    if updates:
        await unit.execute(_UPDATE, updates)
        await unit.execute(_DROP_READERS, [{"owner": account, "of": key} for key in revised])


async def inherit_actions(unit: Unit, account: str, erased: Sequence[Record], key: str) -> None:
    """Put what was sent or decided on these erased records under this key."""
    on_them = tasks.c.home.in_([f"record:{each.key}" for each in erased])
    earlier = sa.select(tasks.c.id).filter_by(account=account).where(on_them)
    asked = actions.update().filter_by(account=account).where(actions.c.task_id.in_(earlier))
    counted = sa.or_(actions.c.attempts > 0, history.DECIDED)
    await unit.execute(asked.where(counted).values(record=key))
