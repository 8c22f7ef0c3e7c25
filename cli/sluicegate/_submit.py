"""`sluicegate submit` and `sluicegate retry`"""

from collections.abc import Awaitable, Callable

from . import _browse, _display, _outcome
from ._api import Api, Json
from ._failure import Exit, Failure
from ._remote import with_broker
from ._terminal import Terminal, invocation, note, print_json


def _see_through(start: Callable[[Api], Awaitable[Json]], as_json: bool) -> Exit:
    async def run(api: Api) -> Json:
        task = await start(api)
        try:
            task = await api.settled("tasks", task)
        except Failure as failure:
            note(str(failure))
        return task | {"actions": [await _outcome.follow(api, each) for each in task["actions"]]}

    task = with_broker(run)
    if as_json:
        print_json(task)
    else:
        _display.task_and_next(Terminal(), task)
    if task["state"] == "running":
        note(f"The task is kept, and goes on. Follow it with: {invocation('show', task['id'])}")
        return Exit.PENDING
    own = Exit.OK if task["state"] == "completed" else Exit.FAILED
    return _outcome.worst([own, _outcome.of_unreviewed(task["actions"])])


def submit(workflow: str, instruction: str, record: str | None, as_json: bool) -> Exit:
    return _see_through(lambda api: api.start_task(workflow, instruction, record), as_json)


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
        _browse.dead_letter(Terminal(), letter)
    return Exit.OK
