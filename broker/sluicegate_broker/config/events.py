"""The `[events]` table."""

from ..core.base import Value


class Events(Value):
    """Whoever reads the topic reads it all, so an account is there only if it is asked for."""

    accounts: frozenset[str] = frozenset()
