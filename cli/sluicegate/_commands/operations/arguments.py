"""The arguments of `sluicegate doctor` and the commands for a restore."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..options import AsJson, EnvFiles

if TYPE_CHECKING:
    from .restore import Deployment

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
restore = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Reconcile a restored database. These take the broker's variables, and need no broker.",
)
app.add_typer(restore, name="restore")

Embedded = Annotated[
    Path | None, typer.Option("--dir", metavar="DIR", help="The folder of `sluicegate up`.")
]
By = Annotated[str, typer.Option("--by", metavar="USER", help="Your user id, for the ledger.")]


@app.command()
def doctor(
    services: Annotated[
        list[str] | None,
        typer.Argument(metavar="SERVICE", help="With --env-dir, the default is all."),
    ] = None,
    env_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Has SERVICE.env for each service.")
    ] = None,
    env_files: EnvFiles = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Names sources and connectors, for a worker's checks."),
    ] = None,
    admin_env_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", readable=False, help="A Kafka login that may read topics' settings."
        ),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, max=3_600, metavar="SECONDS", help="For each check.")
    ] = 15,
    as_json: AsJson = False,
) -> None:
    """Check a live deployment, and that Kafka refuses each worker what the design forbids."""
    from ..._doctor import command

    command.doctor(
        services or (), env_dir, env_files or (), config, admin_env_file, timeout, as_json
    )


def _deployment(folder: Path | None, env_files: list[Path] | None) -> "Deployment":
    from .restore import Deployment

    return Deployment(folder, env_files or ())


@restore.command()
def status(folder: Embedded = None, env_files: EnvFiles = None, as_json: AsJson = False) -> None:
    """List what is in doubt, and what is left to do."""
    from . import restore

    restore.status(_deployment(folder, env_files), as_json)


@restore.command()
def mark(folder: Embedded = None, env_files: EnvFiles = None, as_json: AsJson = False) -> None:
    """Say that the database was restored: pause it, and make unfinished actions unknown."""
    from . import restore

    restore.mark(_deployment(folder, env_files), as_json)


@restore.command()
def settle(
    outcome: Annotated[Literal["done", "not_sent"], typer.Argument(metavar="done|not_sent")],
    ids: Annotated[list[str], typer.Argument(metavar="ACTION")],
    by: By,
    folder: Embedded = None,
    env_files: EnvFiles = None,
) -> None:
    """Record what the other end says of unknown actions, in any account."""
    from . import restore

    restore.settle(_deployment(folder, env_files), by, outcome == "done", ids)


@restore.command()
def sent(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="Such as pay_claim.")],
    by: By,
    records: Annotated[list[str] | None, typer.Argument(metavar="RECORD")] = None,
    file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="One record a line, or - for stdin."),
    ] = None,
    account: Annotated[str | None, typer.Option(help="Needed if several have the tool.")] = None,
    none: Annotated[bool, typer.Option("--none", help="It has run for none.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take these off the list.")] = False,
    folder: Embedded = None,
    env_files: EnvFiles = None,
) -> None:
    """Name the records that a tool such as a payout has run for since the backup."""
    from . import restore

    restore.sent(_deployment(folder, env_files), by, tool, account, records or (), file, none, undo)


@restore.command()
def resume(
    by: By,
    leave_unknown: Annotated[
        bool, typer.Option("--leave-unknown", help="Go on although some actions are unknown.")
    ] = False,
    waiting: Annotated[
        Literal["send", "cancel"] | None,
        typer.Option(help="What becomes of the actions that were authorized during the pause."),
    ] = None,
    not_restored: Annotated[
        bool, typer.Option("--not-restored", help="Only Kafka changed, and not the database.")
    ] = False,
    folder: Embedded = None,
    env_files: EnvFiles = None,
) -> None:
    """End the pause, once all is reconciled."""
    from . import restore

    restore.resume(_deployment(folder, env_files), by, leave_unknown, waiting, not_restored)
