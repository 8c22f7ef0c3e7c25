"""Tables whose `type` says which keys they have."""

from typing import get_args

from pydantic import BeforeValidator

from ..core.base import Value


def by_type(*kinds: type[Value]) -> BeforeValidator:
    """Pydantic's own tagged union would put the tag in a fault's path, as if it were a key."""
    known = {get_args(kind.model_fields["type"].annotation)[0]: kind for kind in kinds}

    def pick(table: object) -> Value:
        if isinstance(table, kinds):
            return table
        if not isinstance(table, dict):
            raise ValueError("must hold keys and values")
        if (kind := known.get(str(table.get("type")))) is None:
            raise ValueError(f"`type` must be one of {', '.join(known)}")
        return kind.model_validate(table)

    return BeforeValidator(pick)
