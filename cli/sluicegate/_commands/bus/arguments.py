"""The arguments of `sluicegate topics` and `ready`."""

from pathlib import Path
from typing import Annotated

import typer

from ..._failure import Exit, Failure
from ..options import AsJson, EnvFiles

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


def _load(env_files: list[Path] | None) -> None:
    if env_files:
        from ..._inputs.env_files import load as load_env_files

        load_env_files(env_files)


@app.command()
def topics(
    config: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Cover this configuration's sources too.")
    ] = None,
    principal: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SERVICE=NAME", help="Default: the service's name. Repeat it for more."
        ),
    ] = None,
    partitions: Annotated[
        int,
        typer.Option(
            min=1, max=1_000, metavar="N", help="Of each topic. Default: 6.", show_default=False
        ),
    ] = 6,
    replicas: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="Default: the cluster's.")
    ] = None,
    commands: Annotated[
        bool, typer.Option("--commands", help="Print a script for Kafka's own tools.")
    ] = False,
    apply: Annotated[
        bool, typer.Option("--apply", help="Create what is missing. Needs an admin's login.")
    ] = False,
    env_files: EnvFiles = None,
    as_json: AsJson = False,
) -> None:
    """Print the Kafka topics and least ACLs that a deployment needs, or create them."""
    if commands and (apply or as_json):
        raise Failure("--commands goes with neither --apply nor --json.", Exit.SETUP)
    _load(env_files)
    from . import kafka_topics

    plan = kafka_topics.plan(config, principal or [], partitions, replicas)
    if apply:
        kafka_topics.apply(plan, as_json)
    elif commands:
        kafka_topics.print_commands(plan)
    else:
        kafka_topics.show(plan, as_json)


@app.command()
def ready(env_files: EnvFiles = None) -> None:
    """Ask the process on SLUICEGATE_HEALTH_PORT whether it is ready. Exits 0 or 1."""
    _load(env_files)
    from . import readiness

    raise typer.Exit(readiness.ready())
