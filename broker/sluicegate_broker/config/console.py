"""The `[console]` table."""

import re

from pydantic import field_validator

from ..core.base import Value

_PLACE = "{trace_id}"
_URL = re.compile(r"https?://[^/?#@{}\s\\]+[/?#][!-~]*")


class Console(Value):
    """`trace_url` is a trace's page in the operator's dashboard."""

    trace_url: str | None = None

    @field_validator("trace_url")
    @classmethod
    def _is_a_template(cls, url: str) -> str:
        if not _URL.fullmatch(url):
            raise ValueError("must be an http(s) URL with a path, and no user name or spaces")
        if _PLACE not in url:
            raise ValueError(f"must hold {_PLACE}")
        return url

    def trace_link(self, trace_id: str) -> str | None:
        # Not str.format: Grafana's URLs hold JSON.
        return self.trace_url and self.trace_url.replace(_PLACE, trace_id)
