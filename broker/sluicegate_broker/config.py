"""Reads the operator's folder: sluicegate.toml, policy.cedar and workflows/*.toml."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, ValidationError, field_validator

from sluicegate_contracts import FileLimits
from sluicegate_contracts import _messages as ceiling
from sluicegate_contracts._fields import Name
from sluicegate_infra.settings import SetupError

from .connectors import Connector, ConnectorSpec, Sinks, build
from .core.access import ROLES, Session, serves
from .core.base import Refusal, Value, quoted
from .core.faults import in_plain_words
from .core.links import LinkRules
from .core.policy import Policy
from .core.records import RecordKind
from .core.workflow import Bound, Tool, Workflow
from .recognize import KNOWN_REGIONS, Private, find_private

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
    connectors: dict[Name, ConnectorSpec] = {}
    limits: Limits = Limits()
    delivery: Delivery = Delivery()
    links: LinkRules = LinkRules()
    privacy: Privacy = Privacy()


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

    @property
    def roles(self) -> frozenset[str]:
        """The roles that mean something here. A token with none of them is not staff."""
        tools = (tool for flow in self.workflows.values() for tool in flow.tools.values())
        pinning = (
            a.roles for tool in tools for a in tool.arguments.values() if isinstance(a, Bound)
        )
        return ROLES.union(*(flow.roles for flow in self.workflows.values()), *pinning)

    def open_to_every_account(self) -> list[str]:
        return [
            *(f"workflow {name}" for name, w in self.workflows.items() if "*" in w.accounts),
            *(f"connector {name}" for name, c in self.connectors.items() if "*" in c.spec.accounts),
            *(["operator_accounts"] if "*" in self.operator_accounts else []),
        ]

    def require_operator(self, session: Session) -> None:
        """For what reaches beyond the session's own account."""
        session.require("admin")
        if not serves(self.operator_accounts, session.account):
            detail = "This needs an admin of one of the `operator_accounts` in sluicegate.toml."
            raise Refusal("forbidden", "operator_required", detail)

    def connectors_for(self, account: str) -> frozenset[str]:
        return frozenset(n for n, c in self.connectors.items() if c.serves(account))

    def tool(self, account: str, workflow: str, name: str) -> Tool | None:
        """As now configured, which may differ from what a grant has frozen."""
        flow = self.workflows.get(workflow)
        return flow.tools.get(name) if flow and serves(flow.accounts, account) else None

    def revision(self, account: str, spec: Tool | None) -> str | None:
        """Identifies a tool with its connector as now configured. None if the account lacks it."""
        if spec is None or spec.connector not in self.connectors_for(account):
            return None
        # The description is left out: rewording it should not void what awaits review.
        rules = json.dumps(spec.model_dump(exclude={"description"}), sort_keys=True, default=sorted)
        identity = self.connectors[spec.connector].revision(account) + rules
        return hashlib.sha256(identity.encode()).hexdigest()[:16]


@contextmanager
def _naming(where: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"{where}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"{where}: save the file as UTF-8") from None
    except ValidationError as error:
        raise SetupError(f"{where}: {in_plain_words(error)}") from None
    except ValueError as error:
        raise SetupError(f"{where}: {error}") from None


def _read_workflow(path: Path, main: _MainFile, connectors: dict[str, Connector]) -> Workflow:
    with _naming(path):
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", path.stem):
            raise ValueError("a workflow's name is lower-case letters, digits and underscores")
        workflow = Workflow.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        if workflow.record and workflow.record not in main.records:
            raise ValueError(f"record: sluicegate.toml has no [records.{workflow.record}]")
        workflow.check_against(main.records.get(workflow.record or ""))
    for name, tool in workflow.tools.items():
        with _naming(f"{path}: tools.{name}"):
            if tool.connector not in main.connectors:
                raise ValueError(f"sluicegate.toml has no [connectors.{tool.connector}]")
            connectors[tool.connector].check_tool(tool)
    return workflow


def load(folder: Path, sinks: Sinks | None = None) -> Config:
    """Read and check the whole configuration, or raise a SetupError that names file and key."""
    main_path, policy_path = folder / "sluicegate.toml", folder / "policy.cedar"
    with _naming(main_path):
        main = _MainFile.model_validate(tomllib.loads(main_path.read_text("utf-8-sig")))
    with _naming(policy_path):
        policy = Policy(policy_path.read_text("utf-8-sig"))
    connectors = {}
    for name, spec in main.connectors.items():
        with _naming(f"{main_path}: connectors.{name}"):
            connectors[name] = build(spec, folder, sinks)
    with _naming(folder / "workflows"):
        files = sorted((folder / "workflows").iterdir())
    # Editors and macOS leave hidden files beside the real ones.
    paths = (p for p in files if p.suffix.lower() == ".toml" and not p.name.startswith("."))
    workflows = {path.stem: _read_workflow(path, main, connectors) for path in paths}
    return Config(
        main.records,
        connectors,
        workflows,
        policy,
        main.limits,
        main.delivery,
        main.links,
        main.privacy,
        main.operator_accounts,
    )
