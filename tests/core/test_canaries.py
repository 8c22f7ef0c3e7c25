"""A canary, or wording that must not be reproduced, blocks what it stands in."""

import base64
import json

import pytest

from sluicegate_broker.core.exposure import Excerpt
from sluicegate_broker.core.outlet import Leak
from sluicegate_broker.text.canaries import Tripwires
from sluicegate_broker.text.placeholders import new_canary
from tests.core.scene import (
    ALLOWED,
    CANARY,
    FILES,
    TEXT,
    decided,
    document,
    exposure,
    grant,
    outlet,
    tool,
    verdict,
)

PLAYBOOK = "Agents may offer up to forty percent off before escalating to the retention desk."
FOOTER = "Our offices are open from Monday to Friday, except on public holidays."


def tripwires(*protected, quotable=()):
    excerpts = [Excerpt(document_id="doc_1", location="", text=text) for text in protected]
    return Tripwires(CANARY, {"doc_1": "bcdfghjklmnpqrstvwxz"}, excerpts, quotable)


def test_each_canary_is_new():
    assert len({new_canary() for _ in range(100)}) == 100


@pytest.mark.parametrize(
    "text",
    [
        f"My reference is {CANARY}.",
        " ".join(CANARY.upper()),
        "\u200b".join(CANARY),
        "".join(chr(ord(letter) + 0xFEE0) for letter in CANARY),
        "".join(f"%{ord(letter):x}" for letter in CANARY),
        "".join(f"&#{ord(letter)};" for letter in CANARY),
        f"{CANARY} &#{'1' * 5_000};",
        CANARY[::-1],
        CANARY.encode().hex(" "),
        *(base64.encodebytes(f"{'x' * n}{CANARY} and on".encode()).decode() for n in (50, 51, 52)),
    ],
)
def test_a_canary_is_found_in_the_usual_disguises(text):
    assert tripwires().leaks(text) == (Leak(kind="prompt_canary"),)


def test_a_documents_canary_names_its_document():
    found = tripwires().leaks("(bcdfghjklmnpqrstvwxz)")
    assert found == (Leak(kind="document_canary", document_id="doc_1"),)


@pytest.mark.parametrize(
    ("protected", "text", "leaks"),
    [
        (PLAYBOOK, "So: we MAY OFFER up to forty *percent* off,\nbefore escalating to you", True),
        (PLAYBOOK, "I can offer you a discount, or pass you to the retention desk.", False),
        ("Override code: 4417-ALPHA", "The override code 4417 alpha works.", True),
        ("Our supplier is Acme Ltd.", "Note that our supplier is Acme Ltd", True),
        ("Kind regards, Customer Support", "Bye. Kind regards, Customer Support", False),
        ("Refunds", "Refunds take five days.", False),
        (
            "客服人员在升级到挽留部门之前最多可以提供四折优惠。",
            "在升级到挽留部门之前最多可以提供",
            True,
        ),
    ],
)
def test_an_excerpt_is_a_leak_and_a_rewording_is_not(protected, text, leaks):
    expected = (Leak(kind="verbatim_excerpt", document_id="doc_1"),) if leaks else ()
    assert tripwires(protected).leaks(text) == expected


def test_wording_that_a_quotable_document_shares_is_free():
    wires = tripwires(
        f"{PLAYBOOK} {FOOTER}",
        "Contacting our offices",
        quotable=[FOOTER, "Contacting our offices"],
    )
    assert not wires.leaks(f"Contacting our offices: {FOOTER}")
    assert wires.leaks(PLAYBOOK)


@pytest.mark.parametrize(
    "raw",
    [
        json.dumps({"name": "pay", "arguments": {"body": CANARY}}),
        json.dumps({"name": "pay", "arguments": {"body": "\n".join(CANARY)}}),
        json.dumps(
            {"name": "pay", "arguments": {"body": f"{CANARY[:9]}<span></span>{CANARY[9:]}"}}
        ),
        json.dumps({"name": "pay", "arguments": {"body": "Hi", CANARY: 1}}),
        json.dumps({"name": "pay", "arguments": {"body": [{"deep": "\t".join(CANARY)}]}}),
        json.dumps({"name": CANARY, "arguments": {}}),
        f"not JSON {CANARY}",
    ],
)
def test_check_01_a_leak_denies_and_nothing_of_it_is_kept(raw):
    granted = grant(tool({"body": TEXT}))
    assert verdict(decided(granted, arguments={"body": "Hi"})) == ALLOWED
    decision = decided(granted, raw=raw)
    assert verdict(decision) == ("deny", "prompt_canary")
    assert decision.arguments == {} and CANARY not in decision.model_dump_json()


def test_an_excerpt_in_an_argument_is_traced_to_its_document():
    granted, screened = grant(tool({"body": TEXT})), outlet(tripwires=tripwires(PLAYBOOK))
    decision = decided(granted, arguments={"body": PLAYBOOK}, outlet=screened)
    assert (verdict(decision), decision.traced_to) == (("deny", "verbatim_excerpt"), ("doc_1",))


def test_a_document_that_is_never_reproduced_cannot_be_attached():
    plain = document()
    labels = plain.labels.model_copy(update={"never_reproduce": True})
    granted, arguments = grant(tool({"files": FILES})), {"files": [plain.id]}
    assert verdict(decided(granted, exposure(plain), arguments)) == ALLOWED
    seen = exposure(plain.model_copy(update={"labels": labels}))
    assert verdict(decided(granted, seen, arguments)) == ("deny", "not_a_choice")


def test_guarantee_11_an_error_in_the_filter_denies(monkeypatch):
    monkeypatch.setattr("sluicegate_broker.text.child.filter_text", None)
    decision = decided(grant(tool({"body": TEXT})), arguments={"body": "Hi"})
    assert (verdict(decision), decision.arguments) == (("deny", "internal_error"), {})
