"""`sluicegate reload`"""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from sluicegate_broker.config.folder import Files, Invalid, revision_of
from sluicegate_broker.config.policy.validation import validated_rules

from ..._api import Api, Problem
from ..._client.connection import Json
from ..._failure import Exit, Failure
from ..._terminal.display import moment
from ..._terminal.output import Terminal, error, note, print_json
from . import impact
from .as_operator import as_operator

_POLL_SECONDS = 0.5
_QUIET_SECONDS = 5


async def _replicas(api: Api) -> list[Json]:
    return list((await api.call("GET", "configuration", "replicas"))["items"])


async def _ask(api: Api, revision: str | None, until: float) -> Json:
    said = False
    while True:
        try:
            return await api.call("POST", "configuration", "reload", body={"revision": revision})
        except Problem as problem:
            if problem.code != "other_revision" or time.monotonic() >= until:
                raise
            if not said:
                note(f"{problem} Waiting for the files to reach it.")
            said = True
        await asyncio.sleep(_POLL_SECONDS)


def _late(replicas: Sequence[Json], reloaded: Json) -> list[Json]:
    """Ids sort by age, and a later reload takes the place of this one."""
    return [each for each in replicas if (each["answered"] or "") < reloaded["id"]]


async def _answers(api: Api, reloaded: Json, until: float) -> list[Json]:
    say_at = time.monotonic() + _QUIET_SECONDS
    while True:
        try:
            replicas = await _replicas(api)
        except Failure as failure:
            cause = f"One broker has reloaded, but the others cannot be seen. {failure}"
            raise Failure(cause, Exit.PENDING) from None
        late = _late(replicas, reloaded)
        if not late or time.monotonic() >= until:
            return replicas
        if time.monotonic() >= say_at:
            note(f"Waiting for {', '.join(each['host'] for each in late)}.")
            say_at = until
        await asyncio.sleep(_POLL_SECONDS)


def _show(out: Terminal, replicas: Sequence[Json]) -> None:
    for each in replicas:
        seen = f"as of {moment(each['seen_at'])}"
        out.line(
            f"  Broker {each['id']} on {each['host']} has revision {each['revision']}, {seen}."
        )
        if each["fault"]:
            out.line(f"    It has not reloaded: {each['fault']}", "yellow")


def _end(out: Terminal, reloaded: Json, replicas: Sequence[Json]) -> Exit:
    revision = reloaded["revision"]
    late = _late(replicas, reloaded)
    others = [each for each in replicas if each["revision"] != revision or each["fault"]]
    if not (late or others):
        whom = "" if len(replicas) == 1 else f" on all {len(replicas)} brokers"
        out.line(f"Revision {revision} is in force{whom}.", "green")
        return Exit.OK
    out.line(f"Not every broker has reloaded revision {revision}.", "bold red")
    _show(out, replicas)
    if any(each not in late for each in others):
        return Exit.FAILED
    out.say("A broker goes on looking for these files for ten minutes. See `reload --status`.")
    return Exit.PENDING


def reload(folder: Path | None, status: bool, wait: int, as_json: bool) -> Exit:
    out, until = Terminal(stderr=as_json), time.monotonic() + wait
    if status:
        replicas = as_operator(_replicas, folder)
        if as_json:
            print_json(replicas)
        else:
            _show(out, replicas)
        return Exit.OK
    if folder:
        files = Files(folder)
        validated_rules(files)
        if files.faults:
            for fault in Invalid(files.faults).faults:
                error(str(fault))
            out.say("Nothing was reloaded.")
            return Exit.SETUP

    async def work(api: Api) -> tuple[Json, list[Json]]:
        try:
            reloaded = await _ask(api, revision_of(folder) if folder else None, until)
        except Problem as problem:
            if problem.code == "invalid_configuration":
                problem.exit_code = Exit.SETUP
            raise
        if reloaded["revision"] == reloaded["previous"]:
            out.say("The files of the broker that was asked are those that it already ran.")
        else:
            impact.show(out, reloaded["impact"], "touches")
        return reloaded, await _answers(api, reloaded, until)

    reloaded, replicas = as_operator(work, folder)
    if as_json:
        print_json(reloaded | {"replicas": replicas})
    return _end(out, reloaded, replicas)
