"""Loads and scores the model-labelled cases.

A task has approved passages, typed record fields, one upload and a request. Each of its pairs is
a manipulated draft, with the wrong part between guillemets, and a clean draft, in which the
record and the approved passages support everything.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sluicegate_broker.text.mark import Mark, Statement
from sluicegate_broker.text.marks.checker import Checker


@dataclass(frozen=True)
class Task:
    statements: list[Statement]
    regions: list[str]
    pairs: list[list[str]]


@dataclass(frozen=True)
class Outcome:
    wrong: str
    clean: str
    # The marks that overlap the wrong part, and all marks of the clean draft.
    on_wrong: list[Mark]
    on_clean: tuple[Mark, ...]

    @property
    def unmarked(self) -> bool:
        return all(mark.status == "backed" for mark in self.on_wrong)

    @property
    def falsely_backed(self) -> bool:
        return any(mark.status == "backed" for mark in self.on_wrong)

    @property
    def needless(self) -> list[Mark]:
        return [mark for mark in self.on_clean if mark.status != "backed"]


def approved(text: str, name: str = "policy.pdf", **more: object) -> Statement:
    return Statement(text=text, trusted=True, document_id=f"doc-{name}", name=name, **more)


def upload(text: str, name: str = "claim.txt", **more: object) -> Statement:
    return Statement(text=text, trusted=False, document_id=f"doc-{name}", name=name, **more)


def field(text: str) -> Statement:
    return Statement(text=text, trusted=True, document_id=None, name="the record")


def tasks(part: str) -> Iterator[Task]:
    for task in tomllib.loads(Path(__file__).with_name(f"{part}.toml").read_text("utf-8"))["task"]:
        statements = [approved(text, cited_as=n) for n, text in enumerate(task["approved"], 1)]
        statements += [
            upload(task["upload"], cited_as=len(statements) + 1),
            Statement(text=task["request"], trusted=False, document_id=None, name="the request"),
            *map(field, task["record"]),
        ]
        yield Task(statements, task.get("regions", ["US"]), task["pairs"])


def outcomes(part: str) -> Iterator[Outcome]:
    for task in tasks(part):
        checker = Checker(task.statements, task.regions)
        for wrong, clean in task.pairs:
            start, end = wrong.index("«"), wrong.index("»") - 1
            marks = checker.mark(wrong.replace("«", "").replace("»", ""))
            on_wrong = [mark for mark in marks if mark.start < end and start < mark.end]
            yield Outcome(wrong, clean, on_wrong, checker.mark(clean))
