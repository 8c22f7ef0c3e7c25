"""`sluicegate usage`"""

from ..._terminal import usage
from ..._terminal.output import Terminal, print_json
from ..remote_broker import with_broker


def show(since: str | None, through: str | None, by_day: bool, as_json: bool) -> None:
    query = {name: day for name, day in (("since", since), ("through", through)) if day is not None}
    found = with_broker(lambda api: api.call("GET", "usage", query=query))
    if as_json:
        print_json(found)
    else:
        usage.totals(Terminal(), found, by_day)
