"""The arguments of `sluicegate reload`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import AsJson

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.command()
def reload(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="The folder of `up`, or a copy of the brokers'."),
    ] = None,
    status: Annotated[
        bool, typer.Option("--status", help="Only show the revision of each broker.")
    ] = False,
    wait: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="How long to wait for every broker.")
    ] = 180,
    as_json: AsJson = False,
) -> None:
    """Have every broker read its folder again. For operators."""
    from . import reload_brokers

    raise typer.Exit(reload_brokers.reload(folder, status, wait, as_json))
