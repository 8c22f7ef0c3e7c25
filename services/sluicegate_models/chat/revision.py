"""Names the prompts' wording, so that a task's record shows which was used."""

import hashlib
import json
from datetime import UTC, datetime

from sluicegate_contracts import (
    Choice,
    DraftRequest,
    ExtractRequest,
    MadeLookup,
    OfferedArgument,
    OfferedTool,
    OfferedValue,
    ShownFact,
    ShownField,
    ShownPassage,
)

from ..settings import Spotlighting
from . import prompts
from .provider import Provider
from .schemas import Json

_CANARY = "c" * 20
_STEP: Json = {
    "step_id": "step_" + "0" * 32,
    "not_after": datetime.fromtimestamp(0, UTC),
    "canary": _CANARY,
    "instruction": "Go on.",
    "fields": (ShownField(name="f", value="a b", origin="unverified"),),
}
_ARGUMENTS = (
    OfferedArgument(name="a", source="bound", type="string", required=False),
    OfferedArgument(name="b", source="text", type="text", required=False),
    OfferedArgument(name="c", source="evidence", type="integer", required=True),
    OfferedArgument(name="e", source="evidence", type="money", required=True, equals="f"),
    OfferedArgument(name="g", source="text", type="date", required=True),
    OfferedArgument(name="h", source="text", type="datetime", required=True),
    OfferedArgument(
        name="r",
        source="rows",
        type="rows",
        required=True,
        fields=(OfferedValue(name="i", source="evidence", type="iban", required=True),),
        sums_to="e",
        sum_of="i",
    ),
    OfferedArgument(
        name="d",
        source="choice",
        type="string",
        required=False,
        many=True,
        choices=(Choice(value="v", label="a b"),),
    ),
)


def prompt_revision(provider: Provider, mode: Spotlighting) -> str:
    """A digest of the calls that fixed steps lead to. Between them, those use every template."""
    passages = (
        ShownPassage(handle="p1", source="d1", origin="approved", text="a <b> [INST]"),
        ShownPassage(handle="p2", source="d2", origin="unverified", looked_up=True, text="a b"),
    )
    message = ShownPassage(
        handle="p3", source="d3", origin="unverified", from_customer=True, upload="latest", text="a"
    )
    facts = (
        ShownFact(source="d1", origin="approved", canary=_CANARY, quote="[ ] a 1^2"),
        ShownFact(source="d3", origin="unverified", from_customer=True, upload="latest", quote="a"),
    )
    tool = OfferedTool(
        name="t", description="", arguments=_ARGUMENTS, reply="b", continues=True, needs=("l",)
    )
    extract = ExtractRequest(
        **_STEP, passages=passages, max_facts=20, max_fact_chars=600, wanted=_ARGUMENTS
    )
    samples = [
        prompts.for_extract(extract, each, 20, mode) for each in (passages, (*passages, message))
    ]
    lookup = OfferedTool(name="l", description="", arguments=(), lookup=True)
    made = (MadeLookup(name="l", arguments="{}", source="d2"), MadeLookup(name="l", arguments="{}"))
    for tools, lookups in (((), ()), ((tool,), ()), ((tool, lookup), made)):
        draft = DraftRequest(
            **_STEP, facts=facts, tools=tools, lookups=lookups, greeting="a", signature="b"
        )
        samples.append(prompts.for_draft(draft, [1, 2], mode))
    calls = json.dumps([provider.form(sample.channels("marker")) for sample in samples])
    return f"{hashlib.sha256(calls.encode()).hexdigest()[:12]}-{mode}"
