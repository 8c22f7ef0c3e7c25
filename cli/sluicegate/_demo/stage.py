"""What the demo's acts share. They show what the API and the outbox hold, and check by them."""

from dataclasses import dataclass
from pathlib import Path

from .._api import Api
from .._client.connection import Json
from .._failure import Failure
from .._inputs import files, record_file
from .._inputs.record_file import Row
from .._terminal import display
from .._terminal.output import Terminal


def expect(holds: object, claim: str) -> None:
    if not holds:
        raise Failure(f"The demo expected that {claim}, and that is not what happened.")


def _sample(name: str) -> files.File:
    return files.read(files.SAMPLES / name, files.DOCUMENT_MIB)


def records(name: str) -> list[Row]:
    return record_file.read(_sample(name))[0]


@dataclass(frozen=True)
class Stage:
    """One running Sluicegate, and the terminal that watches it."""

    out: Terminal
    api: Api
    outbox: Path

    def step(self, text: str, style: str = "bold") -> None:
        self.out.blank()
        self.out.say(text, style)

    async def upload(self, name: str, record: str) -> Json:
        document = await self.api.upload(_sample(name), {"record": record})
        document = await self.api.settled("documents", document)
        expect(document["state"] == "ready", f"{name} is read ({document['error']})")
        return document

    async def run(self, workflow: str, instruction: str, record: str) -> Json:
        task = await self.api.start_task(workflow, instruction, record, wait=True)
        task = await self.api.settled("tasks", task)
        expect(task["state"] == "completed", f"the task completes ({task['error']})")
        return task | {"actions": [await self.api.settled("actions", a) for a in task["actions"]]}

    def show(self, action: Json) -> None:
        self.out.field("state", action["state"], display.colour(action["state"]))
        display.proposal(self.out, action)
