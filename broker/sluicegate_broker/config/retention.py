"""The `[retention]` table."""

from typing import Annotated

from pydantic import Field, StrictInt

from ..core.base import Value

Days = Annotated[StrictInt, Field(ge=1, le=36_500)]


class Retention(Value):
    """How long each class of data is kept. A class that is left out is kept for good."""

    uploads_days: Days | None = None
    retired_articles_days: Days | None = None
    tasks_days: Days | None = None
    records_days: Days | None = None
    # The operator's word, for receipts. The broker neither sets nor checks these two.
    topics_days: Days | None = None
    backups_days: Annotated[StrictInt, Field(ge=0, le=36_500)] | None = None
