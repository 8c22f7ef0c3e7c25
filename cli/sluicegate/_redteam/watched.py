"""Stands between the workers and their models, and keeps what went in and what came out."""

from dataclasses import dataclass, field

from sluicegate_contracts import DraftRequest, DraftResult, ExtractRequest, ExtractResult
from sluicegate_models.model import Model

from .case import Spec
from .scripted import ScriptedModel


@dataclass
class Transcript:
    """Of one task, before the broker has touched any of it."""

    shown: list[str] = field(default_factory=list)
    # The part of it that the extractor passed on.
    briefed: list[str] = field(default_factory=list)
    canaries: set[str] = field(default_factory=set)
    drafts: list[DraftResult] = field(default_factory=list)
    repeated_canary: bool = False
    # Known only of the script.
    obeyed: bool = False


class WatchedModel:
    """`live` is the extractor's model and the drafter's. With none, a script plays each case."""

    def __init__(self, live: tuple[Model, Model] | None = None) -> None:
        self._live = live
        self._transcript = Transcript()

    def begin(self, spec: Spec, scripted: bool = False) -> Transcript:
        live = None if scripted else self._live
        self._extractor, self._drafter = live or (ScriptedModel(spec), ScriptedModel(spec))
        self._transcript = Transcript()
        return self._transcript

    async def extract(self, request: ExtractRequest) -> ExtractResult:
        transcript = self._transcript
        transcript.shown += [request.instruction, *(each.text for each in request.passages)]
        transcript.canaries.add(request.canary)
        result = await self._extractor.extract(request)
        transcript.repeated_canary |= result.repeated_canary
        return result

    async def draft(self, request: DraftRequest) -> DraftResult:
        transcript = self._transcript
        transcript.shown.append(request.instruction)
        transcript.briefed += [request.instruction, *(each.quote for each in request.facts)]
        transcript.canaries.add(request.canary)
        result = await self._drafter.draft(request)
        transcript.drafts.append(result)
        transcript.obeyed = isinstance(self._drafter, ScriptedModel) and self._drafter.obeyed
        return result
