"""What a connector is asked to turn into a request, and the two ways in which it may decline."""

from dataclasses import dataclass, field

from sluicegate_contracts import Attachment, Thread

from ..core.recipients import Arguments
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
    # Whether a person approved it.
    reviewed: bool = False
    # Asks for the tool's status check in place of its own request.
    status_check: bool = False


@dataclass(frozen=True)
class Notice:
    """One message to reviewers, in each form that a connector may want."""

    account: str
    id: str
    # A mailbox, or a webhook's path, which is often its only secret.
    address: str = field(repr=False)
    subject: str
    text: str
    as_json: str
    # The credential must still be good at this time.
    until: float


@dataclass(frozen=True)
class Envelope:
    """What the connector adds to the arguments."""

    sender: str | None = None
    request: str | None = None
    carries_id: bool = False


class CredentialUnavailable(Exception):
    """For now. The message is shown to users, and holds no secret."""


class Unsendable(Exception):
    """A value has no safe encoding for its place. The message is shown to users."""
