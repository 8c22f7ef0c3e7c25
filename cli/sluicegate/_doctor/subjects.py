"""The services to examine, each with its own variables."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from sluicegate_contracts._topics import Service

from .._failure import Exit, Failure
from .._inputs import env_files

SERVICES: tuple[Service, ...] = get_args(Service)


@dataclass(frozen=True)
class Subject:
    """`own` are the variables that the deployed process is given, without this shell's."""

    name: str
    service: Service
    variables: Mapping[str, str] = field(repr=False)
    own: Mapping[str, str] = field(repr=False)

    @property
    def pool(self) -> str | None:
        return None if self.service == "broker" else self.variables.get("SLUICEGATE_POOL")

    @contextmanager
    def environment(self) -> Iterator[None]:
        """For the services' own readers of settings. Await nothing in here."""
        before = dict(os.environ)
        os.environ.update(self.variables)
        try:
            yield
        finally:
            for name in self.variables.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)


def _in_folder(folder: Path, services: Sequence[Service]) -> Iterator[tuple[Service, Path]]:
    for service in services or SERVICES:
        # A pool's worker is POOL-WORKER.env.
        found = [*folder.glob(f"{service}.env"), *sorted(folder.glob(f"[!.]*-{service}.env"))]
        if services and not found:
            raise Failure(f"{folder / service}.env: There is no such file.", Exit.SETUP)
        yield from ((service, path) for path in found)


def gather(names: Sequence[str], folder: Path | None, files: Sequence[Path]) -> list[Subject]:
    if strangers := [name for name in names if name not in SERVICES]:
        text = f"{strangers[0]!r} is not a service. They are: {', '.join(SERVICES)}."
        raise Failure(text, Exit.SETUP)
    services = [service for service in SERVICES if service in names]
    shared = {name: value for path in files for name, value in env_files.read(path).items()}
    here = shared | {name: value for name, value in os.environ.items() if value}
    if folder is None:
        if len(services) != 1:
            text = "Name the one service whose variables are set here, or give --env-dir DIR."
            raise Failure(text, Exit.SETUP)
        return [Subject(services[0], services[0], here, here)]
    subjects = []
    for service, path in _in_folder(folder, services):
        own = env_files.read(path)
        subjects.append(Subject(path.stem, service, here | own, shared | own))
    if not subjects:
        raise Failure(f"{folder}: There is no broker.env, parser.env or the like.", Exit.SETUP)
    return subjects


@dataclass(frozen=True)
class Outline:
    """What sluicegate.toml names, read with none of the broker's code, which a worker lacks."""

    folder: Path
    connectors: Mapping[str, Mapping[str, Any]]
    # The topic of each source.
    sources: Mapping[str, str]
    # The variables that hold connectors' secrets.
    secrets: frozenset[str]


def _secret_variables(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _secret_variables(value)
        elif key.endswith("_env"):
            yield str(value)


def outline(folder: Path) -> Outline | None:
    """None if it cannot be read. The broker's own check says why."""
    try:
        main = tomllib.loads((folder / "sluicegate.toml").read_text("utf-8-sig"))
        connectors = {name: dict(each) for name, each in main.get("connectors", {}).items()}
        sources = {name: str(each["topic"]) for name, each in main.get("sources", {}).items()}
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None
    return Outline(folder, connectors, sources, frozenset(_secret_variables(main)))
