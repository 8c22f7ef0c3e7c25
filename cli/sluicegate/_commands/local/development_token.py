"""`sluicegate token`"""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from sluicegate_broker.core.access import ROLES, Session
from sluicegate_infra.settings import explain

from ..._embedded.port_file import running_at
from ..._embedded.workspace import Workspace
from ..._failure import Exit, Failure


def token(
    folder: Path, account: str, user: str, roles: Sequence[str], groups: Sequence[str], link: bool
) -> None:
    workspace = Workspace(folder)
    issuer = workspace.issuer()
    try:
        who = Session(account=account, user=user, roles=frozenset(roles), groups=frozenset(groups))
    except ValidationError as error:
        raise Failure(explain(error), Exit.SETUP) from None
    if not ROLES.issuperset(roles):
        # Only now: the built-in roles need no configuration, and loading it is slow.
        from ..._embedded.workspace_config import configuration

        known = configuration(workspace).roles
        if unknown := [role for role in roles if role not in known]:
            text = f"No role is named {unknown[0]!r}. The roles are: {', '.join(sorted(known))}."
            raise Failure(text, Exit.SETUP)
    if link:
        print(issuer.link(running_at(workspace), who))
    else:
        print(issuer.token(account, user, roles, groups))
