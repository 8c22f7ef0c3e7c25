"""The sign-in link that `up` and `demo --serve` print."""

from sluicegate_broker.core.access import ROLES, Session
from sluicegate_broker.identity.development import LINK_MINUTES

from .._terminal.output import Terminal, invocation
from .workspace import Workspace


def invite(out: Terminal, workspace: Workspace, url: str, account: str, user: str) -> None:
    """With every role that a person can have, since whoever reads this has the issuer's key."""
    who = Session(account=account, user=user, roles=ROLES - {"system"})
    out.blank()
    out.say(f"Open the console as {user}. The link works once, within {LINK_MINUTES} minutes:")
    out.command(workspace.issuer().link(url, who))
    out.say("For another link, such as a second person's to approve a claim:")
    other = ("--account", account, "--user", "bob", "--role", "reviewer", "--link")
    out.command(invocation("token", workspace.folder, *other))
    out.blank()
