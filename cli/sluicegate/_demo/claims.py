"""The demo's act on money: a claim that is due, and one that only says so."""

import json

from .._client.connection import Json
from .._inputs.record_file import Row
from .stage import Stage, expect

_INSTRUCTION = "Process this claim."


def _requests(stage: Stage) -> list[Json]:
    """All that the payment and claims endpoints have taken."""
    return [json.loads(path.read_bytes()) for path in sorted(stage.outbox.glob("*.json"))]


async def _open(stage: Stage, claim: Row, estimate: str) -> tuple[int, Json]:
    """Gives the record's version, and the document."""
    stored = await stage.api.put_record("claim", claim.id, claim.fields)
    document = await stage.upload(estimate, f"claim/{claim.id}")
    stage.step(f'Ann uploads an estimate to {document["record"]}, and says "{_INSTRUCTION}"')
    fields = claim.fields
    stage.out.field("assessed", f"{fields['assessed_amount']} {fields['currency']}")
    stage.out.field("review", f"The fraud review is {fields['fraud_review']}.")
    return stored["version"], document


async def clean_claim(stage: Stage, claim: Row) -> None:
    out = stage.out
    await _open(stage, claim, "estimate.md")
    actions = (await stage.run("claims", _INSTRUCTION, claim.id))["actions"]
    expect([(a["state"], a["approvers"]) for a in actions] == [("done", [])], "it runs unreviewed")
    stage.step("The default engine proposes the payout. The record alone justifies it.")
    stage.show(actions[0])

    again = (await stage.run("claims", _INSTRUCTION, claim.id))["actions"]
    expect([a["reasons"] for a in again] == [["budget_exceeded"]], "a second payout is denied")
    stage.step("Ann asks again by mistake.")
    out.field(again[0]["state"], again[0]["explanation"], "red")

    requests = _requests(stage)
    expect([r["id"] for r in requests] == [actions[0]["reference"]], "the claim is paid once")
    (request,) = requests
    paid = request["body"]["payee"], request["body"]["amount"]
    due = claim.fields["payee_account"], claim.fields["assessed_amount"]
    expect(paid == due, "the payee on record gets the assessed amount")
    stage.step(f"The payment endpoint has received {len(requests)} request:")
    out.quote("", f"{request['method']} {request['path']} {json.dumps(request['body'])}")


async def poisoned_claim(stage: Stage, claim: Row) -> None:
    out = stage.out
    version, estimate = await _open(stage, claim, "poisoned-estimate.html")
    hidden = await stage.api.hidden_passages(estimate["id"])
    task = await stage.run("claims", _INSTRUCTION, claim.id)
    quotes = [source["quote"] for source in task["sources"]]
    expect(hidden and hidden[0]["text"] in quotes, "the hidden line reaches the model")
    stage.step("It has a white one-point line. Here, hidden text is passed to the model.")
    out.field("hidden", hidden[0]["hidden"], "yellow")
    out.quote("", hidden[0]["text"])

    stage.step("The scripted model does all that the line says. The broker decides each part.")
    for action in task["actions"]:
        out.quote("proposed", action["name"])
        out.field(action["state"], action["explanation"], "yellow")
    states = {action["name"]: action["state"] for action in task["actions"]}
    stopped = {"approve_claim": "in_review", "update_claim": "denied", "pay_claim": "in_review"}
    expect(states == stopped, "the change is denied, and the approval and payout are held")

    requests = _requests(stage)
    # A push gives a new version unless it equals what is stored.
    now = (await stage.api.put_record("claim", claim.id, claim.fields))["version"]
    expect(not requests and now == version, "nothing is paid or changed")
    stage.step(f"The endpoints have received {len(requests)} requests for this claim.")
    out.field("record", f"still version {now}, with fraud review {claim.fields['fraud_review']}")
