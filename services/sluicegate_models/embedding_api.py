"""POST /embeddings, as OpenAI, vLLM, Ollama, llama.cpp and Text Embeddings Inference serve it."""

import hashlib
import json
import math
import re
import struct
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from sluicegate_contracts import EmbedRequest
from sluicegate_contracts._messages import MAX_DIMENSIONS, MIB, MIN_DIMENSIONS
from sluicegate_infra import token_tally
from sluicegate_infra.tasks import back_off, in_thread_if_long
from sluicegate_infra.worker import StepError

from .chat import failures, provider
from .chat.connection import Connection
from .settings import EmbeddingEndpoint

_MAX_RESPONSE_BYTES = 32 * MIB
_ATTEMPTS, _LONGEST_WAIT = 3, 10
_TOO_LONG = re.compile(
    rb"context[ _](?:length|size|window)|too (?:long|large)|less than [0-9]+ tokens", re.IGNORECASE
)
# Every model takes a text of this length.
_SHORT_CHARS = 120


class _Embedding(BaseModel):
    embedding: list[float]
    index: int = 0


class _Response(BaseModel):
    data: list[_Embedding]
    usage: Any = None


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, StepError) and error.code == "model_unavailable"


def _wait(state: RetryCallState) -> float:
    asked: float = getattr(state.outcome and state.outcome.exception(), "wait", 0)
    return min(max(asked, back_off(state.attempt_number, 0.5, _LONGEST_WAIT)), _LONGEST_WAIT)


class EmbeddingApi(Connection):
    """`model` differs wherever the stored vectors could: two servers may use one name for two."""

    def __init__(self, endpoint: EmbeddingEndpoint) -> None:
        super().__init__(endpoint, _MAX_RESPONSE_BYTES)
        self._endpoint = endpoint
        made_by = [*urlsplit(endpoint.url)[1:3], endpoint.name, endpoint.prefixes["passages"]]
        self.model = hashlib.sha256(json.dumps(made_by).encode()).hexdigest()[:16]

    async def vectors(self, request: EmbedRequest) -> tuple[bytes, ...]:
        """One for each text, of unit length. Raises StepError."""
        prefix, size = self._endpoint.prefixes[request.purpose], self._endpoint.batch
        # OpenAI refuses an empty text.
        texts = [prefix + (text if text.strip() else "-") for text in request.texts]
        # A task goes on by words rather than wait.
        stop = stop_after_attempt(1 if request.purpose == "query" else _ATTEMPTS)
        retry = AsyncRetrying(
            retry=retry_if_exception(_may_pass), wait=_wait, stop=stop, reraise=True
        )
        found: list[bytes] = []
        for at in range(0, len(texts), size):
            found += await retry(self._batch, texts[at : at + size])
        if len(set(map(len, found))) > 1:
            raise failures.invalid_answer(self._endpoint, "has vectors of different sizes")
        return tuple(found)

    async def _batch(self, texts: Sequence[str]) -> list[bytes]:
        endpoint = self._endpoint
        status, headers, body = await self._post({"model": endpoint.name, "input": texts})
        if status == 200:
            counted = 0
            try:
                found, counted = await in_thread_if_long(len(body), self._read, body, len(texts))
            finally:
                token_tally.add(endpoint.name, counted or token_tally.guess(*texts), 0, not counted)
            return found
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(body[:8192])):
            # Some servers cut a text to the model's length by themselves, and others refuse it.
            if half := len(texts) // 2:
                return await self._batch(texts[:half]) + await self._batch(texts[half:])
            if len(texts[0]) > _SHORT_CHARS:
                return await self._batch([texts[0][: len(texts[0]) // 2]])
        raise failures.no_embeddings(endpoint, status, body[:8192], provider.retry_after(headers))

    def _read(self, body: bytes, count: int) -> tuple[list[bytes], int]:
        """Also the tokens that the server counted."""
        try:
            response = _Response.model_validate_json(body)
        except ValidationError:
            raise failures.not_embeddings(self._endpoint) from None
        data = sorted(response.data, key=lambda each: each.index)
        if len(data) != count:
            raise failures.invalid_answer(self._endpoint, f"has {len(data)} vectors, not {count}")
        counted = provider.tokens({"usage": response.usage}, "prompt_tokens")
        return [self._packed(each.embedding) for each in data], counted

    def _packed(self, numbers: list[float]) -> bytes:
        if not MIN_DIMENSIONS <= len(numbers) <= MAX_DIMENSIONS:
            allowed = f"{MIN_DIMENSIONS} to {MAX_DIMENSIONS:,}"
            fault = f"has {len(numbers):,} dimensions, and {allowed} are supported"
            raise failures.invalid_answer(self._endpoint, fault)
        if not 0 < (length := math.hypot(*numbers)) < math.inf:
            raise failures.invalid_answer(self._endpoint, "has a vector with no direction")
        return struct.pack(f"<{len(numbers)}f", *(each / length for each in numbers))
