"""The arguments of `sluicegate recall`. Its code is imported only when it runs."""

from typing import Annotated

import typer

from ..options import AsJson

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.command()
def recall(
    document: Annotated[str, typer.Argument(metavar="DOCUMENT", help="The document's id.")],
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what it has touched, and change nothing.")
    ] = False,
    lift: Annotated[bool, typer.Option("--lift", help="End a recall. For admins.")] = False,
    as_json: AsJson = False,
) -> None:
    """Quarantine a poisoned document and what was made from it, and list what has already run."""
    from . import recall_document

    recall_document.recall(document, preview, lift, as_json)
