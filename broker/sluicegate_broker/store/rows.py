"""Makes a row of values that have been written, which spares reading them back."""

from collections.abc import Callable, Mapping

import sqlalchemy as sa

from .unit import Row


def row_maker(table: sa.Table) -> Callable[[Mapping[str, object]], Row]:
    """A column that is given no value is null."""
    names = table.c.keys()
    row = sa.result_tuple(names)
    return lambda values: row([values.get(name) for name in names])
