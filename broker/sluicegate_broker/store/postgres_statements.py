"""SQLAlchemy's statements, run straight on asyncpg in as few trips as they allow.

SQLAlchemy's own way to run one costs several times what PostgreSQL then spends on it. Here it only
compiles, once for each statement object, so build a statement that runs often at import. No column
has a type whose values SQLAlchemy would convert.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import asyncpg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.asyncpg import PGCompiler_asyncpg, PGDialect_asyncpg

Row = sa.Row[*tuple[Any, ...]]
Values = dict[str, Any]
# A list of values runs the statement for each, and gives no result.
Asked = tuple[Any, Values | Sequence[Values] | None]

_ONLY_WRITES = re.compile(r"\s*(INSERT|UPDATE|DELETE)\b(?!.*\bRETURNING\b)", re.DOTALL)
_PARAMETER = re.compile(r"\$(\d+)")
_KEPT = 1_000
_row_of = lru_cache(_KEPT)(sa.result_tuple)


@dataclass(frozen=True)
class Result:
    """As much of SQLAlchemy's result as the store uses."""

    rows: Sequence[Row]
    rowcount: int
    returns_rows: bool = True

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def all(self) -> Sequence[Row]:
        return self.rows

    def scalars(self) -> list[Any]:
        return [row[0] for row in self.rows]

    def scalar(self) -> Any:
        return self.rows[0][0] if self.rows else None

    def scalar_one(self) -> Any:
        (row,) = self.rows
        return row[0]


class _ListsAsArrays(PGCompiler_asyncpg):
    """`IN` would make another statement to prepare and plan for each length of its list."""

    def _against(self, binary: Any, operator: str, **options: Any) -> str | None:
        listed = binary.right
        if not isinstance(listed, sa.BindParameter) or isinstance(listed.type, sa.TupleType):
            return None
        name = None if listed.unique else listed.key
        array = sa.bindparam(name, listed.value, sa.types.NullType(), required=listed.required)
        left, right = (self.process(each, **options) for each in (binary.left, array))
        if name and not isinstance(binary.left.type, sa.types.NullType):
            # If the planner saw how short a list is, it would plan each run anew, and that takes
            # several times as long as the run.
            kind = f"{binary.left.type.compile(self.dialect)}[]"
            right = f"(SELECT {right}::{kind})::{kind}"
        return f"({left} {operator} ({right}))"

    def visit_in_op_binary(self, binary: Any, _: object, **options: Any) -> str:
        return self._against(binary, "= ANY", **options) or " IN ".join(
            self.process(each, **options) for each in (binary.left, binary.right)
        )

    def visit_not_in_op_binary(self, binary: Any, operator: object, **options: Any) -> str:
        usual: Any = super().visit_not_in_op_binary
        return self._against(binary, "<> ALL", **options) or usual(binary, operator, **options)


class _Dialect(PGDialect_asyncpg):
    statement_compiler = _ListsAsArrays


DIALECT = _Dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class _Compiled:
    def __init__(self, statement: Any, columns: Sequence[str]) -> None:
        # Only a list of rows is left to expand, and each of those is written into its statement.
        compiled = statement.compile(dialect=DIALECT, column_keys=columns)
        bound = compiled.bind_names
        self._given = {name: each.value for each, name in bound.items() if not each.required}
        self.sql: str = compiled.string
        self._names: Sequence[str] = compiled.positiontup
        if any(each.expanding for each in bound):
            expanded = compiled.construct_expanded_state(
                {name: None for each, name in bound.items() if each.required}, escape_names=False
            )
            self.sql, self._names = expanded.statement, expanded.positiontup
            written = expanded.parameter_expansion.values()
            self._given |= {name: expanded.parameters[name] for each in written for name in each}
        self.count = len(self._names)
        self.only_writes = bool(_ONLY_WRITES.match(self.sql))
        self.row = _row_of(tuple(statement.selected_columns.keys()) if statement.is_select else ())

    def arguments(self, values: Values) -> list[Any]:
        return [values[name] if name in values else self._given[name] for name in self._names]


_by_identity: WeakKeyDictionary[Any, dict[tuple[str, ...], _Compiled]] = WeakKeyDictionary()


def _compiled(statement: Any, values: Values) -> _Compiled:
    own = _by_identity.setdefault(statement, {})
    # The values of an INSERT or an UPDATE say which columns it sets.
    columns = tuple(values) if statement.is_dml else ()
    if columns not in own:
        own[columns] = _Compiled(statement, columns)
    return own[columns]


@lru_cache(_KEPT)
def _side_by_side(queries: tuple[tuple[str, int], ...]) -> str:
    """One query with a column for each of these, which holds its rows as an array."""
    columns, before = [], 0
    for sql, parameters in queries:
        shifted = _PARAMETER.sub(lambda found, by=before: f"${int(found[1]) + by}", sql)  # type: ignore[misc]
        columns.append(f"ARRAY(SELECT its_row FROM ({shifted}) AS its_row)")  # noqa: S608
        before += parameters
    return f"SELECT {', '.join(columns)}"


class Connection:
    """Runs statements in whatever transaction its asyncpg connection is in."""

    def __init__(self, driver: asyncpg.Connection) -> None:
        self.driver = driver

    async def execute(self, statement: Any, values: Values | Sequence[Values] | None) -> Result:
        first, *more = [values] if isinstance(values, dict) else values or [{}]
        compiled = _compiled(statement, first)
        arguments = compiled.arguments(first)
        if more:
            await self.driver.executemany(compiled.sql, [arguments, *map(compiled.arguments, more)])
            return Result([], -1, returns_rows=False)
        if compiled.only_writes:
            status = await self.driver.execute(compiled.sql, *arguments)
            return Result([], int(status.rpartition(" ")[2]), returns_rows=False)
        records = await self.driver.fetch(compiled.sql, *arguments)
        if not records:
            return Result([], 0)
        row = _row_of(tuple(records[0].keys()))
        return Result([row(tuple(record)) for record in records], len(records))

    async def execute_together(self, asked: Sequence[Asked]) -> list[Result]:
        """The queries go last, in one trip if each is asked equally often."""
        results: dict[int, Result] = {}
        runs: dict[str, list[tuple[int, _Compiled, Values]]] = defaultdict(list)
        for at, (statement, values) in enumerate(asked):
            if len(asked) > 1 and statement.is_select:
                given = values if isinstance(values, dict) else {}
                query = _compiled(statement, given)
                runs[query.sql].append((at, query, given))
            else:
                results[at] = await self.execute(statement, values)
        by_count: dict[int, list[list[tuple[int, _Compiled, Values]]]] = defaultdict(list)
        for its_runs in runs.values():
            by_count[len(its_runs)].append(its_runs)
        for columns in by_count.values():
            rounds = list(zip(*columns, strict=True))
            sql = _side_by_side(tuple((query.sql, query.count) for _, query, _ in rounds[0]))
            arguments = [
                [value for _, query, given in each for value in query.arguments(given)]
                for each in rounds
            ]
            records = await self.driver.fetchmany(sql, arguments)
            for each, record in zip(rounds, records, strict=True):
                for (at, query, _), rows in zip(each, record, strict=True):
                    results[at] = Result([*map(query.row, rows)], len(rows))
        return [results[at] for at in range(len(asked))]
