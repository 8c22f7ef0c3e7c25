"""Who may give an upload which labels."""

from .access import LIBRARY, UPLOADERS, Labels, Session, home_of
from .base import Refusal


def label(
    session: Session,
    record: str | None,
    audience: str | None,
    publish: bool,
    message: bool,
    never_reproduce: bool = False,
) -> Labels:
    """Label an upload, or refuse it. The caller has checked that the session may use `record`."""
    session.require(*UPLOADERS)
    own = f"user:{session.user}"
    audience = audience or ("record" if record else "staff" if publish else own)
    if record is None and (audience == "record" or message):
        raise Refusal("invalid", "record_required", "This upload needs a `record` to belong to.")
    if publish and message:
        raise Refusal("invalid", "invalid_request", "A customer's message cannot be published.")
    # Inside a record every audience but `public` is narrower than the default.
    wider = audience == "public" if record else audience != own
    if (publish or wider) and "curator" not in session.roles:
        act = "publish a document" if publish else "give a document a wider audience"
        raise Refusal("forbidden", "role_required", f"Only the role curator may {act}.")
    return Labels(
        home=LIBRARY if publish and record is None else home_of(session, record),
        origin="approved" if publish else "unverified",
        audience=audience,
        from_customer=message,
        never_reproduce=never_reproduce,
    )
