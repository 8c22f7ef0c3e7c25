"""Finds the stored records, and the erased ones, whose keys look like a given one."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from ..core.records import Record
from ..text.record_ids import folded
from .tables import records
from .unit import Unit

Query = sa.Select[*tuple[Any, ...]]

r = records.c
_OWN = sa.select(r.key, r.folded, r.record).where(r.account == sa.bindparam("account"))
_BY_KEY = _OWN.where(r.key.in_(sa.bindparam("keys", expanding=True)))
# Not OR, for which a planner with no statistics reads all of the account's records.
_BY_EITHER = sa.union_all(_OWN.where(r.folded.in_(sa.bindparam("folds", expanding=True))), _BY_KEY)
_LOCKED = _BY_KEY.order_by(r.key).with_for_update()


def _one_by_one(column: sa.Column[str], name: str, query: Query) -> Query:
    """For a long list, PostgreSQL would read all the records of an account that it thinks small."""
    values = sa.func.unnest(sa.bindparam(name, type_=sa.ARRAY(sa.Text)))
    listed = values.table_valued("wanted").render_derived()
    # The offset keeps the planner from turning this into a join.
    found = query.where(column == listed.c.wanted).offset(0).correlate(listed).lateral()
    return sa.select(found).select_from(listed.join(found, sa.true()))


_EACH_BY_EITHER = sa.union_all(
    _one_by_one(r.folded, "folds", _OWN), _one_by_one(r.key, "keys", _OWN)
)
_EACH_LOCKED = _one_by_one(r.key, "keys", _OWN.with_for_update())


async def matching(unit: Unit, account: str, fold: str, keys: Collection[str]) -> list[Record]:
    """The rows that have this `folded`, or one of these keys."""
    rows = await unit.rows(_BY_EITHER, {"account": account, "folds": [fold], "keys": list(keys)})
    by_key = {row.key: row.record for row in rows}
    return [Record.model_validate_json(by_key[key]) for key in sorted(by_key)]


def looking_like(key: str, keep_case: bool, found: Iterable[Record]) -> dict[str, Record]:
    wanted = folded(key, keep_case)
    return {each.key: each for each in found if folded(each.key, keep_case) == wanted}


async def alike(unit: Unit, account: str, key: str, keep_case: bool) -> dict[str, Record]:
    """By key, the account's records that could be taken for this one, and that one itself."""
    return looking_like(key, keep_case, await matching(unit, account, folded(key), [key]))


async def in_use(
    unit: Unit, account: str, folds: Collection[str], keys: Collection[str]
) -> dict[str, str | None]:
    """The key and the `folded` of each row that has one of either."""
    values = {"account": account, "folds": list(folds), "keys": list(keys)}
    rows = await unit.rows(_EACH_BY_EITHER if unit.postgres else _BY_EITHER, values)
    return {row.key: row.folded for row in rows}


async def locked(unit: Unit, account: str, keys: list[str]) -> dict[str, dict[str, Record]]:
    """These records, by what their keys fold to, and then by key."""
    found: dict[str, dict[str, Record]] = defaultdict(dict)
    query = _EACH_LOCKED if unit.postgres else _LOCKED
    for row in await unit.rows(query, {"account": account, "keys": sorted(keys)}) if keys else ():
        found[folded(row.key)][row.key] = Record.model_validate_json(row.record)
    return found
