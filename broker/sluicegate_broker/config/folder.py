"""Reads the operator's folder: sluicegate.toml, policy.cedar and workflows/*.toml."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, field_validator

from sluicegate_contracts import FileLimits
from sluicegate_contracts import _messages as ceiling
from sluicegate_contracts._fields import Name
from sluicegate_infra.settings import SetupError

from ..connectors import AnyConnectorSpec, Connector, Sinks
from ..core.access import ROLES, Session, serves
from ..core.base import Refusal, Value, quoted
from ..core.policy import Policy
from ..core.records import RecordKind
from ..core.workflow import HISTORY_KEYS, Tool, Workflow
from ..text.links import LinkRules
from ..text.recognize import KNOWN_REGIONS, Private, find_private
from .console import Console
from .events import Events
from .file import ConfigFile, Fault
from .notices import Target
from .retention import Retention
from .sources import Source

Seconds = Annotated[float, Field(gt=0, le=86_400)]


class Limits(Value):
    """The `[limits]` table."""

    model_config = ConfigDict(strict=True)

    file_bytes: Annotated[int, Field(ge=1, le=48 * ceiling.MIB)] = 25 * ceiling.MIB
    pages: Annotated[int, Field(ge=1, le=100_000)] = 1_000
    unpacked_bytes: Annotated[int, Field(ge=1, le=1_024 * ceiling.MIB)] = 250 * ceiling.MIB
    attachment_depth: Annotated[int, Field(ge=0, le=20)] = 5
    instruction_chars: Annotated[int, Field(ge=1, le=ceiling.MAX_INSTRUCTION_CHARS)] = 8_000
    passages: Annotated[int, Field(ge=1, le=100)] = 24
    facts: Annotated[int, Field(ge=1, le=ceiling.MAX_FACTS)] = 20
    fact_chars: Annotated[int, Field(ge=1, le=ceiling.MAX_PASSAGE_CHARS)] = 600
    proposals: Annotated[int, Field(ge=1, le=ceiling.MAX_PROPOSALS)] = 8
    requests_per_second: Annotated[float, Field(gt=0, le=1e6)] = 200
    open_tasks: Annotated[int, Field(ge=1, le=1_000_000)] = 2_000
    open_documents: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    approval_hours: Annotated[float, Field(gt=0, le=8_760)] = 72

    @property
    def of_files(self) -> FileLimits:
        return FileLimits(**self.model_dump(include=set(FileLimits.model_fields)))


class Delivery(Value):
    """The `[delivery]` table."""

    model_config = ConfigDict(strict=True)

    window: Annotated[int, Field(ge=1, le=10_000)] = 256
    step_seconds: Seconds = 120
    attempts: Annotated[int, Field(ge=1)] = 5
    model_outage_seconds: Annotated[float, Field(ge=0)] = 3_600
    lease_seconds: Seconds = 30
    # Quick at first, for a dropped connection, then long enough for greylisting or a restart.
    retry_seconds: Annotated[list[Seconds], Field(min_length=1)] = [1, 10, 300, 1_800]
    lookup_seconds: Seconds = 120

    def wait_after(self, tries: int) -> float:
        return self.retry_seconds[min(max(tries, 1), len(self.retry_seconds)) - 1]


class Privacy(Value):
    """The `[privacy]` table."""

    phone_regions: Annotated[tuple[str, ...], Field(max_length=8)] = ("US",)

    @field_validator("phone_regions")
    @classmethod
    def _are_countries(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        for region in regions:
            if region not in KNOWN_REGIONS:
                raise ValueError(f'{quoted(region)} is not a country code, such as "GB" or "DE"')
        return regions

    def find(self, text: str) -> list[Private]:
        return find_private(text, self.phone_regions)


class _MainFile(Value):
    operator_accounts: frozenset[str] = frozenset()
    records: dict[Name, RecordKind] = {}
    connectors: dict[Name, AnyConnectorSpec] = {}
    limits: Limits = Limits()
    delivery: Delivery = Delivery()
    links: LinkRules = LinkRules()
    privacy: Privacy = Privacy()
    retention: Retention = Retention()
    console: Console = Console()
    notices: dict[Name, Target] = {}
    sources: dict[Name, Source] = {}
    events: Events = Events()

    @property
    def event_accounts(self) -> frozenset[str]:
        """Only an event tells a source's senders that a message was refused."""
        return self.events.accounts | {each.account for each in self.sources.values()}


@dataclass(frozen=True)
class Config:
    """All that the operator decided, checked as a whole."""

    records: dict[str, RecordKind]
    connectors: dict[str, Connector]
    workflows: dict[str, Workflow]
    policy: Policy
    limits: Limits
    delivery: Delivery
    links: LinkRules
    privacy: Privacy
    operator_accounts: frozenset[str]
    retention: Retention
    console: Console
    notices: dict[str, Target]
    sources: dict[str, Source] = field(default_factory=dict)
    event_accounts: frozenset[str] = frozenset()

    @property
    def roles(self) -> frozenset[str]:
        """The roles that mean something here. A token with none of them is not staff."""
        tools = (tool for flow in self.workflows.values() for tool in flow.tools.values())
        pinning = (argument.roles for tool in tools for argument in tool.arguments.values())
        return ROLES.union(*(flow.roles for flow in self.workflows.values()), *pinning)

    @property
    def minor_units(self) -> dict[str, Mapping[str, int]]:
        """By connector."""
        return {name: each.spec.currency_decimals for name, each in self.connectors.items()}

    def open_to_every_account(self) -> list[str]:
        return [
            *(f"workflow {name}" for name, w in self.workflows.items() if "*" in w.accounts),
            *(f"connector {name}" for name, c in self.connectors.items() if "*" in c.spec.accounts),
            *(f"notices {name}" for name, t in self.notices.items() if "*" in t.accounts),
            *(["operator_accounts"] if "*" in self.operator_accounts else []),
            *(["events"] if "*" in self.event_accounts else []),
        ]

    def is_source(self, session: Session) -> bool:
        """A source's user neither reviews nor publishes, even with a token that has the role."""
        return any(
            (each.account, each.user) == (session.account, session.user)
            for each in self.sources.values()
        )

    def require_operator(self, session: Session) -> None:
        """For what reaches beyond the session's own account."""
        session.require("admin")
        if not serves(self.operator_accounts, session.account):
            detail = (
                "This reaches every account, so it needs an admin of an operator account. If your "
                f"account runs this deployment, add {json.dumps(session.account)} to "
                "`operator_accounts` at the top of sluicegate.toml, and restart the broker."
            )
            raise Refusal("forbidden", "operator_required", detail)

    def connectors_for(self, account: str) -> frozenset[str]:
        return frozenset(n for n, c in self.connectors.items() if c.spec.serves(account))

    def notices_for(self, account: str) -> dict[str, Target]:
        return {
            name: target
            for name, target in self.notices.items()
            if serves(target.accounts, account)
            and self.connectors[target.connector].spec.serves(account)
        }

    def tool(self, account: str, workflow: str, name: str) -> Tool | None:
        """As now configured, which may differ from what a grant has frozen."""
        flow = self.workflows.get(workflow)
        return flow.tools.get(name) if flow and serves(flow.accounts, account) else None

    def revision(self, account: str, spec: Tool | None) -> str | None:
        """Identifies a tool with its connector as now configured. None if the account lacks it."""
        if spec is None or spec.connector not in self.connectors_for(account):
            return None
        # The description is left out: rewording it should not void what awaits review.
        # Nor should a key that a later release added, unless it is used.
        left_out = {"description", *(key for key in HISTORY_KEYS if not getattr(spec, key))}
        rules = json.dumps(spec.model_dump(exclude=left_out), sort_keys=True, default=sorted)
        identity = self.connectors[spec.connector].revision(account) + rules
        return hashlib.sha256(identity.encode()).hexdigest()[:16]


class Invalid(SetupError):
    """All that is wrong with a configuration, file by file."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = sorted(faults, key=lambda fault: (fault.path, fault.line or 0))
        super().__init__("; ".join(map(str, self.faults)))


class Files:
    """What the folder says, read with no secret and no certificate. A faulty part is left out."""

    def __init__(self, folder: Path) -> None:
        self.faults: list[Fault] = []
        self.main_file = ConfigFile(folder / "sluicegate.toml", self.faults)
        self.main = _MainFile()
        with self.main_file.at():
            self.main = _MainFile.model_validate(self.main_file.read_toml())
        self._has_main = not self.faults
        for name, target in self.main.notices.items():
            with self.main_file.at("notices", name):
                spec = self.main.connectors.get(target.connector)
                target.check_against(spec, self.main.limits.approval_hours)
        self.policy_file = ConfigFile(folder / "policy.cedar", self.faults)
        self.rules = list(self._read_rules())
        for stray in sorted(folder.glob("[!.]*.cedar")):
            if stray.name != "policy.cedar":
                ConfigFile(stray, self.faults).fault(
                    None, "only policy.cedar is read; move these rules there"
                )
        before = len(self.faults)
        self.workflows = dict(self._read_workflows(folder / "workflows"))
        # While a workflow does not load, its name would pass for a typo.
        if len(self.faults) == before:
            self._check_sources()
            self._check_not_after(folder / "workflows")

    def _check_not_after(self, folder: Path) -> None:
        """A mistyped name would hold nothing. Workflows on one kind of record share its history."""
        for name, flow in self.workflows.items():
            alike = [f for f in self.workflows.values() if flow.record and f.record == flow.record]
            known = {key for f in alike or [flow] for key, t in f.tools.items() if not t.lookup}
            for (key, tool), listing in product(flow.tools.items(), HISTORY_KEYS):
                if unknown := sorted(set(getattr(tool, listing)) - known):
                    file = ConfigFile(folder / f"{name}.toml", self.faults)
                    with file.at("tools", key):
                        file.read_toml()
                        raise ValueError(
                            f"{listing}: {unknown[0]} is not among {', '.join(sorted(known))}"
                        )

    def _check_sources(self) -> None:
        readers: dict[tuple[str, str], str] = {}
        for name, source in self.main.sources.items():
            with self.main_file.at("sources", name):
                # A message is known by account and topic, so the second would find each one taken.
                if (first := readers.setdefault((source.account, source.topic), name)) != name:
                    raise ValueError(f"topic: the source {first} reads it for this account")
                source.check_against(self.main.records, self.workflows)
                for type_, rule in source.on.items():
                    with self.main_file.at("sources", name, "on", type_):
                        source.check_rule(rule, self.main.records, self.workflows)

    def _read_rules(self) -> Iterator[tuple[int, str]]:
        file, before = self.policy_file, len(self.faults)
        with file.at():
            file.read()
        for line, rule in file.rules():
            try:
                Policy(rule)
            except ValueError as error:
                file.fault(line, str(error))
            else:
                yield line, rule
        # Cedar has the last word on what stands between the rules.
        if len(self.faults) == before:
            with file.at():
                Policy(file.text)

    def _read_workflows(self, folder: Path) -> Iterator[tuple[str, Workflow]]:
        paths = []
        with ConfigFile(folder, self.faults).at():
            paths = sorted(folder.iterdir())
        # Editors and macOS leave hidden files beside the real ones.
        for path in (p for p in paths if p.suffix.lower() == ".toml" and p.name[0] != "."):
            file, before = ConfigFile(path, self.faults), len(self.faults)
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", path.stem):
                file.fault(None, "a workflow's name is lower-case letters, digits and underscores")
            with file.at():
                workflow = Workflow.model_validate(file.read_toml())
                if self._has_main:
                    self._check_workflow(file, workflow)
            if self._has_main and len(self.faults) == before:
                yield path.stem, workflow

    def _check_workflow(self, file: ConfigFile, workflow: Workflow) -> None:
        kind = self.main.records.get(workflow.record or "")
        if workflow.record and kind is None:
            raise ValueError(f"record: sluicegate.toml has no [records.{workflow.record}]")
        # One tool at a time, since each check stops at its first fault.
        with file.at():
            workflow.model_copy(update={"tools": {}}).check_against(kind)
        known = tuple(name for name in workflow.visible_fields if kind and name in kind.fields)
        for name, tool in workflow.tools.items():
            with file.at():
                alone = {"tools": {name: tool}, "visible_fields": known}
                workflow.model_copy(update=alone).check_against(kind)
            with file.at("tools", name):
                if (spec := self.main.connectors.get(tool.connector)) is None:
                    missing = f"[connectors.{tool.connector}]"
                    raise ValueError(f"connector: sluicegate.toml has no {missing}")
                spec.check_tool(tool, kind)


def load(folder: Path, sinks: Sinks | None = None) -> Config:
    """Read and check the whole configuration, or raise a SetupError with file, line and key."""
    files = Files(folder)
    main, connectors, notices = files.main, {}, {}
    for name, spec in main.connectors.items():
        with files.main_file.at("connectors", name):
            connectors[name] = spec.connector(folder, sinks)
    for name, target in main.notices.items():
        with files.main_file.at("notices", name):
            notices[name] = target.with_path()
    if files.faults:
        raise Invalid(files.faults)
    return Config(
        main.records,
        connectors,
        files.workflows,
        Policy(files.policy_file.text),
        main.limits,
        main.delivery,
        main.links,
        main.privacy,
        main.operator_accounts,
        main.retention,
        main.console,
        notices,
        main.sources,
        main.event_accounts,
    )
