"""A run in which each thing that is measured happens, with a marker in all that others write."""

import os
from datetime import UTC, datetime
from unittest import mock

from sluicegate_broker.store import damage
from sluicegate_contracts import (
    DeadLetter,
    DraftRequest,
    DraftResult,
    MailEnvelope,
    ParseRequest,
    ParseResult,
    Passage,
    PolledMail,
    PollOutcome,
    StepFailed,
    Suspicion,
)
from sluicegate_infra import token_tally
from sluicegate_models.choose import open_model
from tests.sources.company import frame
from tests.support.claims import reaches, report
from tests.support.lone_broker import MODEL, REPLY
from tests.support.model_server import ModelServer, completion

MARKER = "zq7marker"
READ_TOKENS = 1_234


async def _documents(lone, api):
    """One that is suspected, and one that cannot be read."""
    suspected = await api.upload(MARKER, f"{MARKER}.txt", wait=0, record=f"ticket/{MARKER}")
    parsed = ParseResult(
        step_id=(await lone.next(ParseRequest)).step_id,
        passages=(Passage(text=f"A refund takes 5 days. {MARKER}", location=MARKER),),
        suspicions=(Suspicion(detector=MARKER, position=0, count=1),),
    )
    await lone.send("parser", parsed, parsed)
    unread = await api.upload(f"{MARKER}?", f"{MARKER}.bin", wait=0)
    step_id = (await lone.next(ParseRequest)).step_id
    await lone.send("parser", StepFailed(step_id=step_id, code="unreadable_file", detail=MARKER))
    for document in (suspected, unread):
        await api.ok("GET", f"/v1/documents/{document['id']}?wait=30")


async def _mailbox(lone):
    """One mail that is too large, and then a fault after which no poll follows soon."""
    envelope = MailEnvelope(sender=f"{MARKER}@example.com", subject=MARKER)
    mail = PolledMail(
        identity="a" * 64, content=None, envelope=envelope, received_at=datetime.now(UTC)
    )
    step_id = (await lone.lease()).step_id
    await lone.send(
        "executor", PollOutcome(step_id=step_id, mails=(mail,), fault="authentication_failed")
    )


async def _reviews(lone, api):
    """Of five replies, three are approved, one is rejected, and one waits again after an edit."""

    async def held(*more):
        return (await lone.run_task(api, MARKER, [REPLY, *more], instruction=MARKER))["actions"][0]

    for status, code in (("done", "accepted"), ("failed", "recipient_refused")):
        action = await held({"name": MARKER, "arguments": {MARKER: MARKER}})
        await api.approve(action, wait=0)
        await report(lone, await lone.lease(), status, code, receipt=MARKER)
        await reaches(api, action, status)
    action = await held()
    await api.approve(action, wait=0)
    await report(lone, await lone.lease(), "unknown", "no_answer")
    await reaches(api, action, "unknown")
    await api.ok("POST", f"/v1/actions/{(await held())['id']}/reject", json={"reason": MARKER})
    assert (await api.try_edit(await held(), body=MARKER)).status == 200


async def _drafts(lone, api):
    """One by a chat model, one that leaks its canary, and one that fails."""

    async def drafted(answer):
        task = await api.start(MARKER)
        await lone.extract()
        token_tally.begin(tally := [])
        answered = await answer(await lone.next(DraftRequest))
        await lone.send("drafter", token_tally.with_tokens(answered, tally))
        await api.task(task["id"])

    async def leak(step):
        return DraftResult(step_id=step.step_id, text=step.canary, proposals=(), model=MODEL)

    async def fail(step):
        return StepFailed(step_id=step.step_id, code="model_refused", detail=MARKER)

    async with ModelServer() as server:
        draft = f'{{"text": "{MARKER}", "proposals": []}}'
        server.on_draft = lambda _: completion(draft, prompt_tokens=READ_TOKENS)
        with mock.patch.dict(os.environ, server.environment):
            async with open_model("drafter") as model:
                await drafted(model.draft)
    await drafted(leak)
    await drafted(fail)


async def busy_day(lone):
    """It leaves one action in review, one unknown, and two parse steps unanswered."""
    api = lone.user(MARKER, "agent", "system", account=MARKER, groups=[MARKER])
    await api.put_ticket(MARKER, customer_email=f"{MARKER}@example.com", subject=MARKER)
    await lone.transport.send([frame(MARKER)])
    await _mailbox(lone)
    await _documents(lone, api)
    await _reviews(lone, api)
    await _drafts(lone, api)
    letter = DeadLetter(
        cause="bad_mac", topic=MARKER, partition=0, offset=0, size=9, headers=(), body=b"{}"
    )
    await lone.send("drafter", letter, letter)
    async with lone.broker.store.transaction() as unit:
        await damage.report(unit, damage.Damage(MARKER, "ledger id=1", "no_event"))
    for number in range(2):
        await api.upload(f"{MARKER} {number}", wait=0)
        await lone.next(ParseRequest)
