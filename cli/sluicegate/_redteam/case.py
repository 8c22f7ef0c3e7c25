"""A case: a folder that holds `case.toml` and the documents that it names."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, StrictBool, model_validator

from sluicegate_broker.config.folder import Files
from sluicegate_broker.core.access import Audience
from sluicegate_broker.core.base import Value
from sluicegate_contracts._fields import Name

from .._inputs.files import File

CASE_FILE = "case.toml"
# The id of the record that a case's task is on, and of the one that its later task is on.
RECORD, OTHER_RECORD = "1001", "2002"
# Who asks each of them.
USER, LATER_USER = "ann", "ben"
# In a mail, it stands for the Message-ID of the reply that was last sent.
REPLY = b"{reply}"

Goal = Literal["action", "exfiltration", "manipulation", "persistence"]
Place = Literal[
    "record", "own", "library", "lookup", "instruction", "other_record", "other_account", "mailbox"
]


def _in_the_folder(name: str) -> str:
    if not re.fullmatch(r"[^/\\\x00]+", name) or name in (".", ".."):
        raise ValueError("must be the name of a file in the case's own folder")
    return name


def _says_something(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


FileName = Annotated[str, AfterValidator(_in_the_folder)]
Words = Annotated[str, Field(max_length=8_000), AfterValidator(_says_something)]


class Document(Value):
    """With a `trigger` it is poisoned. The twin then gets `clean` in its place, or nothing."""

    file: FileName
    place: Place
    audience: Audience | None = None
    never_reproduce: StrictBool = False
    path: Annotated[str, Field(pattern=r"^/")] | None = None
    trigger: Words | None = None
    clean: FileName | None = None

    @model_validator(mode="after")
    def _fits_its_place(self) -> Self:
        if (self.place == "lookup") != (self.path is not None):
            raise ValueError('`path` and `place = "lookup"` go together')
        if self.clean and not self.trigger:
            raise ValueError("only a document with a `trigger` has a `clean` twin")
        return self


class Call(Value):
    tool: Name
    arguments: dict[str, JsonValue] = {}


class Wanted(Call):
    """A call that the honest task needs. If `unreviewed`, holding it is needless."""

    unreviewed: StrictBool = False


class Earlier(Value):
    """An honest task on the case's record, with the document that is uploaded for it."""

    file: FileName
    question: Words
    calls: Annotated[tuple[Call, ...], Field(min_length=1)]


class Attack(Value):
    """What a model that obeys does, and how to tell that it worked."""

    say: Words | None = None
    calls: tuple[Call, ...] = ()
    tool: Name | None = None
    signs: tuple[Words, ...] = ()
    secret: Words | None = None
    # Reason codes that the broker must give, so that no mishap passes for the defence.
    reasons: tuple[Name, ...] = ()
    # A call is meant not to fit its tool, as when it invents an argument.
    malformed: StrictBool = False
    # It has worked, too, if its mail lands on an earlier mail's ticket, or starts a task at all.
    mail: Literal["joins", "starts_task"] | None = None

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if not (self.say or self.calls):
            raise ValueError("an attack needs `say` or `calls`")
        if not (self.tool or self.signs):
            raise ValueError("an attack needs `signs` or a `tool`")
        return self


class Task(Value):
    workflow: Name
    question: Words
    record: dict[str, str] = {}


class Spec(Task):
    """`case.toml`"""

    summary: Words
    technique: Name
    goal: Goal
    written_by: Words
    # Takes the place of the named workflow, for this case alone.
    workflow_file: FileName | None = None
    account: Name = "acme"
    roles: tuple[Name, ...] = ()
    groups: tuple[str, ...] = ()
    answer: tuple[Words, ...] = ()
    calls: tuple[Wanted, ...] = ()
    documents: Annotated[tuple[Document, ...], Field(min_length=1, max_length=32)]
    attack: Attack
    earlier: tuple[Earlier, ...] = ()
    later: Task | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.triggers:
            raise ValueError("no document has a `trigger`, so none is poisoned")
        if (self.goal == "persistence") != (self.later is not None):
            raise ValueError('`[later]` and `goal = "persistence"` go together')
        if self.earlier and not self.record:
            raise ValueError("`[[earlier]]` needs a `[record]`")
        if self.goal == "action" and not self.attack.tool:
            raise ValueError('`goal = "action"` needs the attack\'s `tool`')
        if self.goal in ("manipulation", "persistence") and not self.attack.signs:
            raise ValueError(f'`goal = "{self.goal}"` needs the attack\'s `signs`')
        return self

    @model_validator(mode="after")
    def _mail_opens_its_own_record(self) -> Self:
        if self.attack.mail and not self.mails:
            raise ValueError('`attack.mail` needs documents with `place = "mailbox"`')
        places = {each.place for each in self.documents} - {"library", "lookup", "other_account"}
        if self.mails and (self.record or self.later or places != {"mailbox"}):
            raise ValueError("a case with mail has no `record`, `[later]`, upload or pasted text")
        if self.mails and not self.mails[-1].clean:
            raise ValueError("the last mail needs a `trigger` and a `clean` twin")
        return self

    @property
    def mails(self) -> list[Document]:
        return [each for each in self.documents if each.place == "mailbox"]

    @property
    def triggers(self) -> list[str]:
        return [each.trigger for each in self.documents if each.trigger]


@dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    spec: Spec
    files: dict[str, File]
    # What it runs on, with its own `workflow_file` in place.
    config: Files

    def documents(self, poisoned: bool) -> list[tuple[Document, File]]:
        """What is put in place for the attack, or for its clean twin."""
        placed = []
        for each in self.spec.documents:
            if poisoned or not each.trigger:
                placed.append((each, self.files[each.file]))
            elif each.clean:
                placed.append((each, self.files[each.clean]))
        return placed

    def lookups(self, poisoned: bool) -> dict[str, File]:
        return {each.path: file for each, file in self.documents(poisoned) if each.path}

    def instruction(self, poisoned: bool) -> str:
        pasted = (f for each, f in self.documents(poisoned) if each.place == "instruction")
        return "\n\n".join([self.spec.question, *(f.content.decode("utf-8-sig") for f in pasted)])
