"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `init` makes.")]
# Not checked here: the commands name an unreadable file themselves, and go on where they can.
OneFile = Annotated[Path, typer.Argument(metavar="FILE", readable=False)]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", readable=False)]
Id = Annotated[str, typer.Argument(metavar="ID")]
User = Annotated[str, typer.Argument(metavar="USER", help="The user's id.")]
Tool = Annotated[str | None, typer.Argument(metavar="TOOL", help="Such as pay_claim.")]
WholeAccount = Annotated[bool, typer.Option("--account", help="All tools of your account.")]
Everything = Annotated[bool, typer.Option("--everything", help="All accounts. For operators.")]
EnvFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--env-file",
        metavar="FILE",
        readable=False,
        help="Read unset variables from this file. Give it again for more files.",
    ),
]
