"""A step's answer carries the tokens of all its calls, however the step ends."""

import asyncio
import json

import pytest
from aiohttp import web

from sluicegate_contracts import StepFailed, TokenCount
from tests.models.steps import draft_request, extract_request
from tests.models.test_embedding_endpoint import embedded, embeddings, endpoint  # noqa: F401
from tests.models.test_services import exchange
from tests.support.model_server import ModelServer, completion

FACT = "Parking is free."


def counted(content, read=1_000, written=10, finish_reason="stop"):
    body = json.loads(completion(content, finish_reason).body)
    return web.json_response(
        body | {"usage": {"prompt_tokens": read, "completion_tokens": written}}
    )


def tokens(read, written):
    return TokenCount(model=ModelServer.NAME, input=read, output=written)


async def test_a_malformed_answer_counts_and_an_outage_does_not(server):
    good = counted(json.dumps({"text": FACT}), 1_100, 20)
    answers = iter([counted("Not JSON."), web.Response(status=503), good])
    server.on_draft = lambda _: next(answers)
    [drafted] = await exchange("drafter", [draft_request(FACT)])
    assert (drafted.text, drafted.tokens) == (FACT, tokens(2_100, 30))


@pytest.mark.parametrize("finish_reason", ["stop", "length", "content_filter"])
async def test_steps_that_fail_side_by_side_each_have_their_own(server, finish_reason):
    server.on_draft = lambda _: counted("Not JSON.", finish_reason=finish_reason)
    failed = await exchange("drafter", [draft_request(FACT), draft_request(FACT)])
    calls = len(server.requests) // 2
    assert [(type(e), e.tokens) for e in failed] == [
        (StepFailed, tokens(1_000 * calls, 10 * calls))
    ] * 2


async def test_every_extraction_call_counts(server, without_minilm):
    server.on_extract = lambda _: counted('{"facts": []}')
    step = extract_request("Is parking free?", FACT, "Can I park?")
    guide, mail = step.passages
    guide = guide.model_copy(update={"origin": "approved"})
    mail = mail.model_copy(update={"origin": "unverified", "from_customer": True, "source": "s9"})
    [extracted] = await exchange("extractor", [step.model_copy(update={"passages": (guide, mail)})])
    calls = len(server.requests)
    assert calls > 1 and extracted.tokens == tokens(1_000 * calls, 10 * calls)


async def test_what_a_server_does_not_count_is_guessed(server):
    server.on_draft = lambda _: counted(json.dumps({"text": FACT}), 0, 0)
    [drafted] = await exchange("drafter", [draft_request(FACT)])
    assert (drafted.tokens.estimated, drafted.tokens.output) == (True, 7)
    assert drafted.tokens.input == pytest.approx(len(server.requests[0].shown) / 4, rel=0.1)


async def test_a_call_that_times_out_has_been_read(server, monkeypatch):
    monkeypatch.setenv("SLUICEGATE_MODEL_TIMEOUT", "1")
    server.on_draft = lambda _: asyncio.Event().wait()
    [failed] = await exchange("drafter", [draft_request(FACT)])
    assert (failed.code, failed.tokens.estimated, failed.tokens.output) == ("timeout", True, 0)
    assert failed.tokens.input > 100


async def test_the_default_engine_uses_none(without_minilm):
    assert (await exchange("drafter", [draft_request(FACT)]))[0].tokens is None


async def test_each_batch_of_an_embedding_endpoint_counts(endpoint):  # noqa: F811
    endpoint.set(BATCH="1")
    usage = {"usage": {"prompt_tokens": 7}}
    endpoint.answer = lambda texts: web.json_response(json.loads(embeddings(texts).body) | usage)
    result = await embedded("passages", "One.", "Two.")
    assert result.tokens == TokenCount(model="e5", input=14, output=0)
