"""The labels of an upload."""

import pytest

from sluicegate_broker.core.base import Refusal
from sluicegate_broker.core.uploads import label
from tests.core.scene import session


def labelled(role, record=None, audience=None, publish=False, message=False):
    labels = label(session(roles=[role]), record, audience, publish, message)
    return labels.home, labels.origin, labels.audience


@pytest.mark.parametrize("role", ["agent", "curator", "system"])
def test_an_upload_is_unverified_and_stays_with_its_record_or_uploader(role):
    assert labelled(role) == ("user:ann", "unverified", "user:ann")
    assert labelled(role, "ticket/1") == ("record:ticket/1", "unverified", "record")


@pytest.mark.parametrize("audience", ["staff", "group:hr", "user:ann"])
def test_anyone_may_keep_an_upload_from_the_customer(audience):
    assert labelled("agent", "ticket/1", audience) == ("record:ticket/1", "unverified", audience)


@pytest.mark.parametrize("role", ["agent", "system"])
@pytest.mark.parametrize(
    "asked",
    [
        {"publish": True},
        {"publish": True, "audience": "user:ann"},
        {"publish": True, "record": "ticket/1"},
        {"audience": "public", "record": "ticket/1"},
        *({"audience": each} for each in ("public", "staff", "group:hr", "user:bob")),
    ],
)
def test_guarantee_6_only_a_curator_publishes_or_goes_wider(role, asked):
    with pytest.raises(Refusal, match="role_required"):
        labelled(role, **asked)
    assert labelled("curator", **asked)[1] == ("approved" if "publish" in asked else "unverified")


def test_only_publishing_puts_a_document_in_the_library():
    assert labelled("curator", publish=True) == ("library", "approved", "staff")
    assert labelled("curator", audience="public")[0] == "user:ann"
    assert labelled("curator", "ticket/1", publish=True)[0] == "record:ticket/1"


@pytest.mark.parametrize(
    ("role", "asked", "code"),
    [
        ("admin", {}, "role_required"),
        ("curator", {"audience": "record", "publish": True}, "record_required"),
        ("agent", {"message": True}, "record_required"),
        ("curator", {"record": "ticket/1", "message": True, "publish": True}, "invalid_request"),
    ],
)
def test_refused_uploads(role, asked, code):
    with pytest.raises(Refusal, match=code):
        labelled(role, **asked)
