"""The index of passages by meaning: pgvector, or sqlite-vec when embedded.

It is optional, and holds only what can be made again. So it is set up whenever a broker finds the
extension, and not by a migration that would already have run.
"""

import _sqlite3
import ctypes
import math
import sqlite3
import struct
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from sluicegate_contracts._messages import DIMENSIONS

from .unit import Unit

table = sa.table(
    "passage_vectors",
    *map(sa.column, ("passage_id", "account", "document_id", "in_library", "embedding")),
)
_FLOATS = struct.Struct(f"<{DIMENSIONS}f")
_COLUMNS = """
    passage_id BIGINT PRIMARY KEY REFERENCES passages (id) ON DELETE CASCADE,
    account TEXT NOT NULL, document_id TEXT NOT NULL, in_library BOOLEAN NOT NULL"""
_BY_DOCUMENT = "CREATE INDEX passage_vectors_by_document ON passage_vectors (document_id)"
_POSTGRESQL = (
    f"CREATE TABLE passage_vectors ({_COLUMNS}, embedding vector({DIMENSIONS}) NOT NULL)",
    _BY_DOCUMENT,
    # A task's own uploads are few enough to compare exactly.
    "CREATE INDEX passage_vectors_nearest ON passage_vectors"
    " USING hnsw (embedding vector_cosine_ops) WHERE in_library",
    "ALTER TABLE passage_vectors ENABLE ROW LEVEL SECURITY",
)
_SQLITE = (f"CREATE TABLE passage_vectors ({_COLUMNS}, embedding BLOB NOT NULL)", _BY_DOCUMENT)
PGVECTOR = sa.text(
    "SELECT 1 FROM pg_extension WHERE extname = 'vector'"
    " AND string_to_array(extversion, '.')::int[] >= '{0,8}'"
)


@cache
def sqlite_vec_by() -> Literal["loading", "itself"] | None:
    """How a new SQLite connection gets sqlite-vec, if it can."""
    import sqlite_vec

    with closing(sqlite3.connect(":memory:")) as probe, suppress(AttributeError, sqlite3.Error):
        probe.enable_load_extension(True)
        probe.load_extension(sqlite_vec.loadable_path())
        return "loading"
    # Many builds of Python leave that call out, although their SQLite takes extensions.
    with suppress(AttributeError, OSError, StopIteration, sqlite3.Error):
        library = next(Path(sqlite_vec.loadable_path()).parent.glob("vec0.*"))
        start = ctypes.CDLL(str(library)).sqlite3_vec_init
        engine = ctypes.CDLL(_sqlite3.__file__)
        if not engine.sqlite3_compileoption_used(b"OMIT_LOAD_EXTENSION"):
            engine.sqlite3_auto_extension(start)
            return "itself"
    return None


def load_sqlite_vec(connection: sqlite3.Connection) -> None:
    import sqlite_vec

    if sqlite_vec_by() == "loading":
        connection.enable_load_extension(True)
        connection.load_extension(sqlite_vec.loadable_path())
        connection.enable_load_extension(False)


def prepare(connection: sa.Connection) -> bool:
    """Create the index if the database can hold one, and say whether it can."""
    if postgres := connection.dialect.name == "postgresql":
        # Unless an administrator has done this already, it takes a privileged user.
        with suppress(sa.exc.DBAPIError), connection.begin_nested():
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    if not (connection.execute(PGVECTOR).all() if postgres else sqlite_vec_by()):
        return False
    if not sa.inspect(connection).has_table(table.name):
        for statement in _POSTGRESQL if postgres else _SQLITE:
            connection.exec_driver_sql(statement)
    return True


def usable(vectors: Sequence[bytes]) -> bool:
    """Whether a worker's vectors are all of unit length, which also rules out NaN."""
    return all(0.99 < math.hypot(*_FLOATS.unpack(vector)) < 1.01 for vector in vectors)


def value(unit: Unit, vector: bytes) -> object:
    """A vector as the value of the parameter `vector`."""
    return list(_FLOATS.unpack(vector)) if unit.postgres else vector


def _parameter(postgres: bool) -> sa.ColumnElement[Any]:
    if postgres:
        floats = sa.cast(sa.bindparam("vector"), ARRAY(sa.REAL))
        return sa.func.array_to_vector(floats, sa.literal_column(str(DIMENSIONS)), sa.false())
    return sa.bindparam("vector")


def distance(postgres: bool) -> sa.ColumnElement[float]:
    """The cosine distance of a stored vector from the parameter `vector`."""
    if postgres:
        return table.c.embedding.op("<=>", return_type=sa.Double)(_parameter(postgres))
    return sa.func.vec_distance_cosine(table.c.embedding, _parameter(postgres), type_=sa.Double)


async def add(unit: Unit, rows: Sequence[dict[str, Any]]) -> None:
    """Each row has the table's columns, with `vector` from `value` for the embedding."""
    if rows:
        await unit.execute(table.insert().values(embedding=_parameter(unit.postgres)), rows)


async def remove(unit: Unit, document_ids: Sequence[str]) -> None:
    await unit.execute(table.delete().where(table.c.document_id.in_(document_ids)))
