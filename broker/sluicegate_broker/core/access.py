"""Sessions, audiences, and the labels that the broker gives a document."""

from typing import Annotated, Literal, get_args

from pydantic import Field, StringConstraints

from sluicegate_contracts._fields import Line, Origin

from .base import Refusal, Value

Role = Literal["agent", "reviewer", "curator", "system", "auditor", "admin"]
ROLES: frozenset[str] = frozenset(get_args(Role))
MailKind = Literal["message", "automatic", "bounce", "list", "own", "unreadable"]
UPLOADERS = ("agent", "curator", "system")

_READER = r"(?:user|group):[^\x00-\x1f\x7f]{1,256}"
Reader = Annotated[str, StringConstraints(pattern=rf"^{_READER}$")]
Audience = Annotated[str, StringConstraints(pattern=rf"^(?:public|record|staff|{_READER})$")]
Identifier = Annotated[Line, Field(min_length=1, max_length=256)]

# What a record's customer may read.
CUSTOMER_READS = frozenset({"public", "record"})
# The home of approved documents that belong to no record.
LIBRARY = "library"
# With a task's id, the home of its lookups' results. No search reaches it.
LOOKED_UP = "task:"


class Session(Value):
    """Who is asking, from a verified token. This is the only source of an account."""

    account: Identifier
    user: Identifier
    roles: frozenset[Line]
    groups: Annotated[frozenset[Identifier], Field(max_length=1_000)] = frozenset()
    # The mailbox that acts as this user, if a mail is asking and no token.
    mailbox: str | None = None

    @property
    def names(self) -> frozenset[str]:
        """The readers that this session counts as."""
        return frozenset({f"user:{self.user}", *(f"group:{group}" for group in self.groups)})

    @property
    def reads(self) -> frozenset[str]:
        """The audiences that include this session, in any record that it may open."""
        return self.names | CUSTOMER_READS | {"staff"}

    def require(self, *roles: str) -> None:
        if self.roles.isdisjoint(roles):
            raise Refusal(
                "forbidden", "role_required", f"This needs the role {' or '.join(roles)}."
            )


def serves(accounts: frozenset[str], account: str) -> bool:
    """Whether a workflow's or connector's list of accounts covers this one."""
    return account in accounts or "*" in accounts


def home_of(session: Session, record: str | None) -> str:
    """Where an upload lives. A task finds uploads only in its own home."""
    return f"record:{record}" if record else f"user:{session.user}"


class Labels(Value):
    """Set from the session and the request, never from the file's content."""

    home: str
    origin: Origin
    audience: Audience
    from_customer: bool = False
    # It may inform a draft, and none of its wording may stand in one.
    never_reproduce: bool = False
    # Set if it was fetched from a mailbox. Its headers can only make it count for less.
    mail_kind: MailKind | None = None
