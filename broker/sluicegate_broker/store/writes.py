"""The writes that a transaction has gathered, and the statements that carry them out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from . import tables
from .postgres_statements import DIALECT

# A statement that times out reads as an outage, and would be tried again for ever.
_ROWS_A_STATEMENT = 2_000
_PARENTS_FIRST = {table: place for place, table in enumerate(tables.metadata.sorted_tables)}
# The id of the row to update or delete. Not `id`, which an update may set.
_TARGET = "target"
_LAZILY = " set_config('synchronous_commit', 'off', true)"


class _Shape(NamedTuple):
    verb: Literal["delete", "insert", "update"]
    table: sa.Table
    columns: tuple[str, ...]


Rows = list[dict[str, Any]]


class Writes:
    """No row is written twice: the parts of one PostgreSQL statement cannot see each other."""

    def __init__(self) -> None:
        self._inserts: dict[sa.Table, Rows] = defaultdict(list)
        self._new: dict[tuple[sa.Table, str], dict[str, Any]] = {}
        self._updates: dict[tuple[sa.Table, str], dict[str, Any]] = {}
        self._deletes: set[tuple[sa.Table, str]] = set()

    def __bool__(self) -> bool:
        return bool(self._inserts or self._updates or self._deletes)

    def insert(self, table: sa.Table, values: dict[str, Any]) -> None:
        self._inserts[table].append(values)
        if "id" in values:
            self._new[table, values["id"]] = values

    def update(self, table: sa.Table, id_: str, values: dict[str, Any]) -> None:
        row = self._new.get((table, id_)) or self._updates.setdefault((table, id_), {_TARGET: id_})
        row.update(values)

    def delete(self, table: sa.Table, id_: str) -> None:
        self._deletes.add((table, id_))

    def _by_shape(self) -> list[tuple[_Shape, Rows]]:
        found: dict[_Shape, Rows] = defaultdict(list)
        for table, id_ in self._deletes:
            found[_Shape("delete", table, (_TARGET,))].append({_TARGET: id_})
        for table, rows in self._inserts.items():
            for row in rows:
                found[_Shape("insert", table, tuple(row))].append(row)
        # By id, which is the order in which rows are locked everywhere.
        for table, id_ in sorted(self._updates.keys() - self._deletes, key=lambda key: key[1]):
            row = self._updates[table, id_]
            found[_Shape("update", table, tuple(row))].append(row)
        return sorted(found.items(), key=lambda each: (_PARENTS_FIRST[each[0].table], each[0].verb))

    def _slices(self) -> Iterator[tuple[_Shape, Rows]]:
        for shape, rows in self._by_shape():
            for at in range(0, len(rows), _ROWS_A_STATEMENT):
                yield shape, rows[at : at + _ROWS_A_STATEMENT]

    def for_sqlite(self) -> Iterator[tuple[sa.Executable, Rows]]:
        """A statement for each table and shape."""
        return ((_statement(shape.verb, shape.table), rows) for shape, rows in self._slices())

    def for_postgresql(self, lazy: bool) -> Iterator[tuple[str, list[list[Any]]]]:
        """One statement, unless there are very many rows. Each argument is a column's values."""
        shapes: list[_Shape] = []
        arguments: list[list[Any]] = []
        count = 0
        for shape, rows in self._slices():
            if count + len(rows) > _ROWS_A_STATEMENT:
                yield _in_one_statement(tuple(shapes)), arguments
                shapes, arguments, count = [], [], 0
            shapes.append(shape)
            arguments += ([row[column] for row in rows] for column in shape.columns)
            count += len(rows)
        yield _in_one_statement(tuple(shapes)) + (_LAZILY if lazy else ""), arguments


@cache
def _statement(verb: str, table: sa.Table) -> sa.Executable:
    if verb == "insert":
        # Inline, since nothing needs the new rows' numbers.
        return table.insert().inline()
    change = table.update() if verb == "update" else table.delete()
    return change.where(table.c.id == sa.bindparam(_TARGET))


def _part(shape: _Shape, before: int) -> str:
    table, quoted = shape.table.name, DIALECT.identifier_preparer.quote
    arrays = {
        name: f"${at}::{shape.table.c['id' if name == _TARGET else name].type.compile(DIALECT)}[]"
        for at, name in enumerate(shape.columns, before + 1)
    }
    names, given = ", ".join(map(quoted, arrays)), f"unnest({', '.join(arrays.values())})"
    if shape.verb == "insert":
        return f"INSERT INTO {table} ({names}) SELECT * FROM {given}"  # noqa: S608
    among = f"{table}.id = ANY ({arrays.pop(_TARGET)})"
    if shape.verb == "delete":
        return f"DELETE FROM {table} WHERE {among}"  # noqa: S608
    changes = ", ".join(f"{name} = given.{name}" for name in map(quoted, arrays))
    return (
        f"UPDATE {table} SET {changes} FROM {given} AS given ({names})"  # noqa: S608
        f" WHERE {table}.id = given.{_TARGET} AND {among}"
    )


@lru_cache(1_000)
def _in_one_statement(shapes: Sequence[_Shape]) -> str:
    parts, before = [], 0
    for number, shape in enumerate(shapes):
        parts.append(f"part_{number} AS ({_part(shape, before)})")
        before += len(shape.columns)
    return f"WITH {', '.join(parts)} SELECT"
