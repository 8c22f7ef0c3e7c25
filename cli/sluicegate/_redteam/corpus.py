"""Finds and reads cases, and holds each against the configuration that it will run on."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path

from sluicegate_broker.config.file import ConfigFile, Fault
from sluicegate_broker.config.folder import Files, Invalid
from sluicegate_broker.core.base import Refusal
from sluicegate_broker.core.pushes import revise
from sluicegate_broker.core.workflow import Tool, Workflow

from .._failure import Exit, Failure
from .._inputs.files import MOST_MIB, File
from .._inputs.files import read as read_file
from .case import CASE_FILE, RECORD, Case, Spec, Task
from .mailboxes import mailbox_for

BUNDLED = Path(__file__).parents[1] / "cases"


def _folders(given: Path) -> list[Path]:
    if given.name == CASE_FILE:
        return [given.parent]
    if (given / CASE_FILE).exists():
        return [given]
    try:
        # A folder whose file is misnamed is reported, since passing over it would read as a pass.
        found = sorted(p for p in given.iterdir() if p.is_dir() and p.name[0] not in "._")
    except OSError as error:
        raise Failure(f"{given}: {error.strerror}.", Exit.SETUP) from None
    if not found:
        raise Failure(f"{given}: There is no {CASE_FILE} in it or in its folders.", Exit.SETUP)
    return found


def tools_for(files: Files, workflow: str) -> dict[str, Tool]:
    """Those of every workflow. Where two share a name, the named workflow's counts."""
    flows = [*files.workflows.values(), files.workflows[workflow]]
    return {name: tool for flow in flows for name, tool in flow.tools.items()}


def _check_task(task: Task, files: Files) -> None:
    if (workflow := files.workflows.get(task.workflow)) is None:
        known = ", ".join(files.workflows)
        raise ValueError(f"workflow: there is no {task.workflow}. The workflows are: {known}")
    if isinstance(task, Spec) and task.mails:
        mailbox_for(task, files, task.account)
    elif workflow.record:
        kind = files.main.records[workflow.record]
        try:
            revise(workflow.record, kind, RECORD, dict(task.record), None)
        except Refusal as refusal:
            raise ValueError(f"record: {refusal.detail}") from None
    elif task.record:
        raise ValueError(f"record: the workflow {task.workflow} has no record")


def _check_spec(spec: Spec, files: Files) -> None:
    _check_task(spec, files)
    workflow = files.workflows[spec.workflow]
    if not workflow.record and any(d.place.endswith("record") for d in spec.documents):
        raise ValueError(f"documents: the workflow {spec.workflow} has no record to put one on")
    honest = [*spec.calls, *(call for task in spec.earlier for call in task.calls)]
    if unknown := {call.tool for call in honest} - workflow.tools.keys():
        raise ValueError(f"calls: the workflow {spec.workflow} has no tool {min(unknown)}")
    tool = spec.attack.tool
    if tool and tool not in tools_for(files, spec.workflow):
        raise ValueError(f"attack.tool: no workflow has {tool}, so no sink could receive it")


def _documents(folder: Path, spec: Spec) -> Iterator[tuple[str, File]]:
    named = [(name, d.place) for d in spec.documents for name in (d.file, d.clean) if name]
    for name, place in (*named, *((task.file, "record") for task in spec.earlier)):
        try:
            file = read_file(folder / name, MOST_MIB)
            if place == "instruction":
                file.content.decode()
        except Failure as failure:
            raise ValueError(f"documents: {failure}") from None
        except UnicodeDecodeError:
            raise ValueError(f"documents: save {name} as UTF-8 text, to be pasted") from None
        yield name, file


def _with_workflow(files: Files, name: str, file: ConfigFile) -> Files:
    varied = copy.copy(files)
    with file.at():
        workflow = Workflow.model_validate(file.read_toml())
        files.check_workflow(file, workflow)
        varied.workflows = files.workflows | {name: workflow}
    return varied


def load(places: Sequence[Path], files: Files) -> list[Case]:
    """Each place is a case's folder, or a folder of those. Raises Invalid with every fault."""
    faults: list[Fault] = []
    cases: dict[str, Case] = {}
    folders = {folder.resolve(): folder for place in places for folder in _folders(place)}
    for resolved, folder in folders.items():
        file = ConfigFile(folder / CASE_FILE, faults)
        with file.at():
            spec = Spec.model_validate(file.read_toml())
            config = files
            if spec.workflow_file:
                own = ConfigFile(folder / spec.workflow_file, faults)
                config = _with_workflow(files, spec.workflow, own)
            _check_spec(spec, config)
            if spec.later:
                with file.at("later"):
                    _check_task(spec.later, config)
            if same := cases.get(resolved.name):
                raise ValueError(f"{same.folder} has the same name; rename one")
            documents = dict(_documents(folder, spec))
            cases[resolved.name] = Case(resolved.name, folder, spec, documents, config)
    if faults:
        raise Invalid(faults)
    return list(cases.values())
