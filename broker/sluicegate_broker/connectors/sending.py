"""What a connector is asked to turn into a request, and the two ways in which it may decline."""

from dataclasses import dataclass

from sluicegate_contracts import Attachment, Thread

from ..core.policy import Arguments
from ..core.workflow import Tool


@dataclass(frozen=True)
class Sending:
    """One authorized action."""

    account: str
    action_id: str
    # The idempotency key, which all attempts share.
    key: str
    tool: Tool
    arguments: Arguments
    # The credential must still be good at this time.
    until: float
    attachments: tuple[Attachment, ...] = ()
    thread: Thread | None = None
    # Asks for the tool's status check in place of its own request.
    status_check: bool = False


class CredentialUnavailable(Exception):
    """For now. The message is shown to users, and holds no secret."""


class Unsendable(Exception):
    """A value has no safe encoding for its place. The message is shown to users."""
