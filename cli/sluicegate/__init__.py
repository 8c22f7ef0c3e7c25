"""The Python client, and the `sluicegate` command. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Action",
    "Article",
    "AsyncClient",
    "AttentionItem",
    "Cause",
    "Client",
    "Document",
    "Limit",
    "Message",
    "ModelUsage",
    "Provenance",
    "PushedRecord",
    "Record",
    "RecordField",
    "ReviewWarning",
    "SluicegateError",
    "Source",
    "StoredRecord",
    "Stretch",
    "SuggestedArticle",
    "Task",
    "Usage",
]

if TYPE_CHECKING:
    from ._client.async_client import AsyncClient
    from ._client.blocking_client import Client
    from ._client.connection import SluicegateError
    from ._client.results import (
        Action,
        Article,
        AttentionItem,
        Cause,
        Document,
        Limit,
        Message,
        ModelUsage,
        Provenance,
        PushedRecord,
        Record,
        RecordField,
        ReviewWarning,
        Source,
        StoredRecord,
        Stretch,
        SuggestedArticle,
        Task,
        Usage,
    )
else:
    _HOMES = {
        "AsyncClient": "._client.async_client",
        "Client": "._client.blocking_client",
        "SluicegateError": "._client.connection",
    }

    def __getattr__(name):
        # On first use, since every command loads this module, in images without aiohttp too.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "._client.results"), __name__), name)

    def __dir__():
        return sorted({*globals(), *__all__})
