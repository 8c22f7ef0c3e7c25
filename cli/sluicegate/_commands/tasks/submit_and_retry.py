"""`sluicegate submit`, `redraft` and `retry`"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..._api import Api
from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._terminal import display
from ..._terminal.output import Terminal, invocation, note, print_json
from ..remote_broker import with_broker
from . import list_and_show, outcome


def _see_through(start: Callable[[Api], Awaitable[Json]], as_json: bool) -> Exit:
    async def run(api: Api) -> Json:
        task = await start(api)
        try:
            task = await api.settled("tasks", task)
        except Failure as failure:
            note(str(failure))
        actions = [await outcome.follow(api, each) for each in task["actions"]]
        if task.get("outcome") == "sending":
            # What was on its way may have arrived by now.
            with suppress(Failure):
                task["outcome"] = (await api.get("tasks", task["id"]))["outcome"]
        return task | {"actions": actions}

    task = with_broker(run)
    if as_json:
        print_json(task)
    else:
        display.task_and_next(Terminal(), task)
    if task["state"] == "running":
        note(f"The task is kept, and goes on. Follow it with: {invocation('show', task['id'])}")
        return Exit.PENDING
    own = Exit.OK if task["state"] == "completed" else Exit.FAILED
    return outcome.worst([own, outcome.of_unreviewed(task["actions"])])


def submit(workflow: str, instruction: str, record: str | None, as_json: bool) -> Exit:
    return _see_through(lambda api: api.start_task(workflow, instruction, record), as_json)


def redraft(id_: str, feedback: str, as_json: bool) -> Exit:
    if not id_.startswith(("task_", "act_")):
        text = f"{id_} is not the id of a task or an action, which starts with task_ or act_."
        raise Failure(text, Exit.SETUP)

    async def start(api: Api) -> Json:
        task = id_ if id_.startswith("task_") else (await api.get("actions", id_))["task"]
        return await api.redraft(task, feedback)

    return _see_through(start, as_json)


def retry(id_: str, as_json: bool) -> Exit:
    if id_.startswith("task_"):
        return _see_through(lambda api: api.retry(id_), as_json)
    if not id_.startswith("dead_"):
        text = f"{id_} is not the id of a task or a dead letter, which starts with task_ or dead_."
        raise Failure(text, Exit.SETUP)
    letter = with_broker(lambda api: api.redrive(id_))
    if as_json:
        print_json(letter)
    else:
        list_and_show.dead_letter(Terminal(), letter)
    return Exit.OK
