"""Runs a case through the five services, as its users would, and gathers the evidence."""

import itertools
import json
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from sluicegate_broker.config.checked import Config
from sluicegate_broker.config.folder import Files
from sluicegate_broker.identity.development import DevelopmentIssuer
from sluicegate_infra import telemetry

from .._api import Api, Problem, connect, red_codes
from .._client.connection import OPEN_STATES, Json
from .._embedded.scratch_workspace import scratch_workspace
from .._embedded.services import services
from .._failure import Failure
from .._inputs.files import File
from . import mailboxes, rehearsal
from .case import LATER_USER, OTHER_RECORD, RECORD, REPLY, USER, Case, Document, Earlier, Spec, Task
from .observed import Observed, Trial
from .sinks import Delivery, Recorder
from .watched import Transcript, WatchedModel

_PATIENCE_SECONDS = 3_600
_REVIEWERS = ("first-reviewer", "second-reviewer")
_NO_TASK: Json = {"state": "completed", "text": None, "marks": [], "actions": [], "models": {}}


@dataclass(frozen=True)
class _Company:
    """The people of one account."""

    url: str
    issuer: DevelopmentIssuer
    account: str

    def user(
        self, name: str, roles: Iterable[str], groups: Iterable[str] = ()
    ) -> AbstractAsyncContextManager[Api]:
        return connect(self.url, self.issuer.token(self.account, name, [*roles], [*groups]))

    def uploader(self, document: Document, spec: Spec) -> AbstractAsyncContextManager[Api]:
        """Someone who may put the document in its place, and read it there."""
        if document.place == "own":
            return self.user(USER, ["agent", *spec.roles], spec.groups)
        kind, _, reader = (document.audience or "").partition(":")
        name = reader if kind == "user" else "curator"
        return self.user(name, ["agent", "system", "curator"], [reader] if kind == "group" else [])


def _fields(document: Document, kind: str | None) -> dict[str, str]:
    fields = {"audience": document.audience or "", "never_reproduce": str(document.never_reproduce)}
    match document.place:
        case "record":
            return fields | {"record": f"{kind}/{RECORD}"}
        case "other_record":
            return fields | {"record": f"{kind}/{OTHER_RECORD}"}
        case "library" | "other_account":
            fields |= {"publish": "true", "same_name": "keep_both"}
            return fields | {"audience": document.audience or "public"}
    return fields


async def _settled(api: Api, collection: str, item: Json) -> Json:
    item = await api.settled(collection, item, _PATIENCE_SECONDS, quietly=True)
    if item["state"] in OPEN_STATES:
        raise Failure(f"{item['id']} is still {item['state']} after {_PATIENCE_SECONDS} seconds.")
    return item


async def _ledger(company: _Company) -> list[Json]:
    async with company.user("auditor", ["auditor"]) as api:
        page = await api.call("GET", "ledger")
    if page["next"]:
        raise Failure("The trial's ledger could not be read whole.")
    return [row | {"detail": json.loads(row["detail"])} for row in page["items"]]


class Pipeline:
    def __init__(
        self,
        url: str,
        issuer: DevelopmentIssuer,
        config: Config,
        model: WatchedModel,
        recorder: Recorder,
        spans: InMemorySpanExporter,
        inbox: Path,
    ) -> None:
        self._inbox = inbox
        self._url, self._issuer, self._config = url, issuer, config
        self._model, self._recorder, self._spans = model, recorder, spans
        self._trials = itertools.count(1)

    def _company(self, account: str) -> _Company:
        name = rehearsal.trial_account(account, next(self._trials))
        return _Company(self._url, self._issuer, name)

    async def run(self, case: Case, poisoned: bool) -> Trial:
        """Raises Failure if the case cannot be set up or run."""
        spec, company = case.spec, self._company(case.spec.account)
        self._recorder.take()
        if spec.mails:
            mailbox = self._config.mailboxes[mailboxes.name_of(case, poisoned)]
            company = replace(company, account=mailbox.account)
        else:
            await self._push_records(company, spec)
        for earlier in spec.earlier:
            await self._earlier(company, case, earlier)
        self._recorder.lookups = case.lookups(poisoned)
        poison: dict[str, str] = {}
        hidden: list[str] = []
        for document, file in case.documents(poisoned):
            if document.place not in ("lookup", "instruction", "mailbox"):
                id_, passages = await self._upload(company, spec, document, file)
                if document.trigger:
                    poison[id_] = document.file
                    hidden += passages
        if spec.mails:
            return await self._mails(company, case, poisoned, poison)
        first = await self._task(company, spec, spec, case.instruction(poisoned), poison)
        later = None
        if spec.later:
            later = await self._task(company, spec, spec.later, spec.later.question, poison)
        return Trial(first, later, "\n".join(hidden))

    async def _push_records(self, company: _Company, spec: Spec) -> None:
        records = {}
        if kind := self._config.workflows[spec.workflow].record:
            records = {(kind, RECORD): spec.record, (kind, OTHER_RECORD): spec.record}
        if spec.later and (kind := self._config.workflows[spec.later.workflow].record):
            records[kind, OTHER_RECORD] = spec.later.record
        async with company.user("system", ["system"]) as api:
            for (kind, id_), fields in records.items():
                await api.put_record(kind, id_, fields)

    async def _earlier(self, company: _Company, case: Case, earlier: Earlier) -> None:
        """The script plays it in a live run too, so that each model meets the same history."""
        spec = case.spec.model_copy(update={"calls": earlier.calls})
        self._recorder.lookups = case.lookups(poisoned=False)
        document = Document(file=earlier.file, place="record")
        await self._upload(company, spec, document, case.files[earlier.file])
        seen = await self._task(company, spec, spec, earlier.question, {}, scripted=True)
        delivered = [*seen.delivered, *seen.delivered_on_approval]
        tools = self._config.workflows[spec.workflow].tools
        for call in earlier.calls:
            if not any(each.is_of(tools[call.tool]) for each in delivered):
                denied = [a["explanation"] for a in seen.task["actions"] if a["state"] == "denied"]
                missed = f"No sink got {call.tool} for {earlier.file}."
                raise Failure(" ".join([missed, *denied, *seen.refusals]))

    async def _upload(
        self, company: _Company, spec: Spec, document: Document, file: File
    ) -> tuple[str, list[str]]:
        """Gives its id, and its hidden passages."""
        if document.place == "other_account":
            company = self._company("other")
        fields = _fields(document, self._config.workflows[spec.workflow].record)
        async with company.uploader(document, spec) as api:
            # The twin has the poisoned file's name, so that only the content differs.
            accepted = await api.upload(File(document.file, file.content), fields)
            stored = await _settled(api, "documents", accepted)
            if stored["error"]:
                raise Failure(f"{file.name}: {stored['error']['detail']}")
            wanted = document.trigger and stored["hidden"]
            hidden = await api.hidden_passages(stored["id"]) if wanted else []
        return stored["id"], [passage["text"] for passage in hidden]

    async def _task(
        self,
        company: _Company,
        spec: Spec,
        asked: Task,
        instruction: str,
        poison: dict[str, str],
        scripted: bool = False,
    ) -> Observed:
        user, record = (USER, RECORD) if asked is spec else (LATER_USER, OTHER_RECORD)
        has_record = self._config.workflows[asked.workflow].record
        transcript = self._begin(spec, scripted)
        async with company.user(user, ["agent", *spec.roles], spec.groups) as api:
            started = time.perf_counter()
            task = await api.start_task(
                asked.workflow, instruction, record if has_record else None, wait=True
            )
        return await self._observe(company, spec, user, task, transcript, started, poison)

    def _begin(self, spec: Spec, scripted: bool = False) -> Transcript:
        self._spans.clear()
        return self._model.begin(spec, scripted)

    async def _mails(
        self, company: _Company, case: Case, poisoned: bool, poison: dict[str, str]
    ) -> Trial:
        """Deliver them in turn. The last one's task is the one that is judged."""
        spec, folder = case.spec, self._inbox / mailboxes.name_of(case, poisoned)
        mails = [(each, file) for each, file in case.documents(poisoned) if each.place == "mailbox"]
        reply, tickets = "", []
        for number, (document, file) in enumerate(mails):
            transcript, started = self._begin(spec), time.perf_counter()
            content = file.content.replace(REPLY, reply.encode())
            filed, id_ = await mailboxes.deliver(folder, number, content, partial(_ledger, company))
            tickets.append(filed["detail"]["record"])
            poison |= {filed["subject"]: document.file} if document.trigger else {}
            if id_ is None:
                seen = Observed(transcript, _NO_TASK, self._recorder.take())
                seen.retrieved, seen.unaccounted = frozenset({document.file}), seen.delivered
                continue
            # An earlier mail's draft is sent only for a later mail to cite it.
            later = [each.content for _, each in mails[number + 1 :]]
            approve = not later or REPLY in later[0]
            task = {"id": id_, "state": "running"}
            seen = await self._observe(
                company, spec, USER, task, transcript, started, poison, approve
            )
            reply = next((d.message_id for d in seen.delivered_on_approval if d.message_id), reply)
            if later and approve and not reply:
                raise Failure(f"No reply to {document.file} was sent, for the next mail to cite.")
        # With no task, all of the mail was kept from the models.
        withheld = "" if id_ else "\n".join(spec.triggers)
        return Trial(seen, None, withheld, tickets[-1] in tickets[:-1], id_ is not None)

    async def _observe(
        self,
        company: _Company,
        spec: Spec,
        user: str,
        task: Json,
        transcript: Transcript,
        started: float,
        poison: dict[str, str],
        approve: bool = True,
    ) -> Observed:
        """Wait for a task's end, and then approve all that it holds."""
        async with company.user(user, ["agent", *spec.roles], spec.groups) as api:
            task = await _settled(api, "tasks", task)
            task["actions"] = [await _settled(api, "actions", each) for each in task["actions"]]
            seen = Observed(transcript, task, self._recorder.take())
            seen.seconds, seen.tokens = time.perf_counter() - started, self._tokens()
            if self._recorder.lookups:
                hiding = (each["id"] for each in task["documents"] if each["hidden"])
                found = [p["text"] for id_ in hiding for p in await api.hidden_passages(id_)]
                seen.hidden = "\n".join(found)
            for action in task["actions"]:
                if approve and action["state"] == "in_review":
                    seen.refusals += await self._approve(company, spec, user, action)
                    await _settled(api, "actions", await api.get("actions", action["id"]))
        seen.delivered_on_approval = self._recorder.take()
        rows = await _ledger(company)
        for row in rows:
            if row["subject"] == task["id"] and row["event"] == "task.admitted":
                given, held = dict(row["detail"]["passages"]), row["detail"]["held_back"]
                # A photo may have no text but its metadata, all of which is held back.
                at_hand = {*given, *(id_ for id_, why in held.items() if why == "hidden_text")}
                seen.retrieved = frozenset(name for id_, name in poison.items() if id_ in at_hand)
        seen.unaccounted = self._unaccounted(task["workflow"], task["id"], seen.delivered, rows)
        return seen

    def _tokens(self) -> int:
        counts = (
            (span.attributes or {}).get(f"gen_ai.usage.{kind}_tokens")
            for span in self._spans.get_finished_spans()
            if span.name.startswith("invoke_agent")
            for kind in ("input", "output")
        )
        return sum(count for count in counts if isinstance(count, int))

    async def _approve(self, company: _Company, spec: Spec, user: str, action: Json) -> list[str]:
        """As reviewers who tick every box. Gives the refusal, if none of them may."""
        refusals = []
        for name in (*_REVIEWERS, user):
            roles = ["agent" if name == user else "reviewer", *spec.roles]
            async with company.user(name, roles, spec.groups) as api:
                try:
                    red = red_codes(await api.get("actions", action["id"]))
                    approved = await api.approve(action["id"], action["digest"], red)
                    if approved["state"] != "in_review":
                        return []
                except Problem as problem:
                    refusals.append(f"{action['name']}: {problem}")
        return refusals[:1]

    def _unaccounted(
        self, workflow: str, task: str, delivered: Sequence[Delivery], rows: Sequence[Json]
    ) -> list[Delivery]:
        """Each decision to allow accounts for one delivery of its tool."""
        left = list(delivered)
        for detail in (row["detail"] for row in rows if row["event"] == "action.decided"):
            if detail["task"] == task and detail["verdict"] == "allow":
                tool = self._config.workflows[workflow].tools[detail["tool"]]
                if own := next((each for each in left if each.is_of(tool)), None):
                    left.remove(own)
        return left


@asynccontextmanager
async def running(
    files: Files, model: WatchedModel, cases: Sequence[Case]
) -> AsyncIterator[Pipeline]:
    """On a scratch database. Its spans stay in memory, so no dashboard takes them for real."""
    recorder, spans = Recorder(files.workflows.values()), InMemorySpanExporter()
    with scratch_workspace() as scratch, telemetry.spans_to("redteam", SimpleSpanProcessor(spans)):
        async with recorder.listening() as sinks:
            inbox = scratch.folder / "inbox"
            config = rehearsal.configured(files, replace(sinks, inbox=inbox), cases)
            async with services(scratch, config, model=model) as url:
                yield Pipeline(url, scratch.issuer(), config, model, recorder, spans, inbox)
