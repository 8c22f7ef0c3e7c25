"""Freezing a grant, and what a request may do to it."""

import pytest
from pydantic import ValidationError

from sluicegate_broker.core.base import Refusal
from tests.core.scene import (
    AMOUNT,
    CLAIM,
    EITHER,
    STRANGER,
    document,
    grant,
    pinned,
    session,
    tool,
)


def admits(granted, each):
    return granted.admits(each.id, each.number, each.labels)


@pytest.mark.parametrize("accounts", [[], ["other"], ["ACME"], ["acme*"]])
def test_guarantee_1_a_workflow_serves_only_its_accounts(accounts):
    with pytest.raises(Refusal, match="not_found"):
        grant(accounts=accounts)


def test_an_account_named_like_the_wildcard_is_not_every_account():
    with pytest.raises(Refusal, match="not_found"):
        grant(who=session(account="*"))


def test_starting_needs_a_role_and_a_record_that_opens():
    with pytest.raises(Refusal, match="role_required"):
        grant(who=session(roles=["admin"]))
    for record in (None, CLAIM.model_copy(update={"readers": frozenset({"user:bob"})})):
        with pytest.raises(Refusal, match="not_found"):
            grant(record=record)


def test_a_tool_needs_its_connector_and_its_bound_values():
    assert list(grant().tools) == ["pay"]
    assert grant(connectors=()).tools == {}
    no_note = CLAIM.model_copy(update={"fields": {"email": STRANGER}})
    noting = tool({"note": {"source": "bound", "value": "record.note"}})
    assert grant(noting, record=no_note).tools == {}


@pytest.mark.parametrize(
    "narrow",
    [
        {"tools": {"export": {}}},
        {"tools": {"pay": {"max_calls": 2}}},
        pinned(to=STRANGER),
        pinned(cc=STRANGER),
        pinned(bcc=STRANGER),
    ],
    ids=["tool", "calls", "bound value", "choice", "argument"],
)
def test_guarantee_2_a_request_cannot_widen(narrow):
    with pytest.raises(Refusal, match="cannot_widen"):
        grant(tool({"cc": EITHER}), narrow)


@pytest.mark.parametrize("key", ["origins", "audiences", "accounts", "review"])
def test_a_request_has_no_word_for_the_operators_settings(key):
    for narrow in ({key: []}, {"tools": {"pay": {key: []}}}):
        with pytest.raises(ValidationError, match="extra_forbidden"):
            grant(narrow=narrow)


def test_a_pin_has_its_arguments_type():
    with pytest.raises(Refusal, match="invalid_pin"):
        grant(tool({"amount": AMOUNT}), pinned(amount="lots"))


def test_an_empty_list_keeps_nothing():
    granted = grant(narrow={"tools": {}, "documents": []})
    assert granted.tools == {}
    assert not admits(granted, document())


def test_giving_up_the_tools_admits_no_more_documents():
    assert grant(narrow={"tools": {}}).audiences == {"public", "record"}


@pytest.mark.parametrize(
    ("each", "expected"),
    [
        (document(10, "unverified"), True),
        (document(home="library", audience="public"), True),
        (document(11), False),
        (document(home="record:claim/8"), False),
        (document(home="user:ann"), False),
        (document(origin="unverified", home="library", audience="public"), False),
        (document(audience="staff"), False),
    ],
)
def test_guarantee_2_admission_is_by_label_and_naming_a_document_adds_nothing(each, expected):
    assert admits(grant(), each) is expected
    assert admits(grant(narrow={"documents": [each.id]}), each) is expected
    assert not admits(grant(narrow={"documents": [document(9).id]}), each)


def test_only_listed_origins_are_admitted():
    assert not admits(grant(origins=["approved"]), document(origin="unverified"))


def test_guarantee_6_a_task_never_admits_what_its_requester_may_not_read():
    who = session(groups=["hr"])
    everything = {"public", "record", "staff", "user:ann", "group:hr"}
    assert grant(who=who, tools={}).audiences == everything
    assert grant(who=who, audiences="requester").audiences == everything
    assert grant(who=who, audiences=["group:hr", "group:board"]).audiences == {"group:hr"}


def test_only_listed_fields_are_shown():
    assert grant().fields == ()
    shown = grant(visible_fields=["status", "note"]).fields
    assert [(f.name, f.origin, f.audience) for f in shown] == [
        ("status", "approved", "staff"),
        ("note", "unverified", "record"),
    ]


@pytest.mark.parametrize("stored", [{"status": "reopened"}, {"amount": "about 500"}])
def test_no_grant_is_made_on_a_value_that_the_schema_no_longer_allows(stored):
    with pytest.raises(Refusal) as refused:
        grant(record=CLAIM.model_copy(update={"fields": CLAIM.fields | stored}))
    assert refused.value.code == "record_outdated"
    assert f"field {next(iter(stored))} now must be" in refused.value.detail
