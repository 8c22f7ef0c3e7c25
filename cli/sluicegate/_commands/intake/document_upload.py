"""`sluicegate upload`"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..._api import Api, Problem
from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._inputs import files
from ..._terminal import display
from ..._terminal.output import Terminal, error, note, print_json
from ..remote_broker import with_broker

_FOR_STAFF = (
    "With no --audience it is published for staff. "
    "Replies to customers draw only on articles with --audience public."
)


def upload(paths: Sequence[Path], fields: Mapping[str, str], as_json: bool) -> Exit:
    out = Terminal()
    documents: list[Json] = []

    async def send(api: Api) -> None:
        for path in paths:
            try:
                file = files.read(path, files.MOST_MIB)
            except Failure as failure:
                error(str(failure))
                continue
            try:
                accepted = await api.upload(file, fields)
            except Problem as problem:
                if not problem.code.startswith("file_"):
                    raise
                error(f"{path}: {problem}")
                continue
            documents.append(await api.settled("documents", accepted))
            if "audience" not in fields and accepted["audience"] == "staff":
                note(f"{path}: {_FOR_STAFF}")
            if not as_json:
                display.document(out, documents[-1])

    try:
        with_broker(send)
    finally:
        # After a failure too, since a script needs to know what has been stored.
        if as_json:
            print_json(documents)
    states = {document["state"] for document in documents}
    if len(documents) < len(paths) or "failed" in states:
        return Exit.FAILED
    return Exit.PENDING if "parsing" in states else Exit.OK
