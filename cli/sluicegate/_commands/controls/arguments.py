"""The arguments of the commands that pause a tool or shut a user out."""

import typer

from ..options import AsJson, Everything, Tool, User, WholeAccount

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.command()
def pause(
    tool: Tool = None,
    account: WholeAccount = False,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """Hold back a tool's actions, or all. For admins."""
    from . import pause_and_revoke

    pause_and_revoke.set_pause(True, tool, account, everything, as_json)


@app.command()
def resume(
    tool: Tool = None,
    account: WholeAccount = False,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """End a pause, so that what waited is sent. For admins."""
    from . import pause_and_revoke

    pause_and_revoke.set_pause(False, tool, account, everything, as_json)


@app.command()
def revoke(user: User, as_json: AsJson = False) -> None:
    """Shut a user out, and void their waiting actions. For admins."""
    from . import pause_and_revoke

    pause_and_revoke.set_revocation(True, user, as_json)


@app.command()
def reinstate(user: User, as_json: AsJson = False) -> None:
    """Let a revoked user in again. For admins."""
    from . import pause_and_revoke

    pause_and_revoke.set_revocation(False, user, as_json)
