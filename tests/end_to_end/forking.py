"""Starts a service without its imports, which are nearly all that its start costs.

Each is still a process of its own, with its own environment, connections and signals. It is forked
from one that has loaded the code, and has run none of it.
"""

import gc
import multiprocessing
import os
import sys

from sluicegate._cli import main
from sluicegate_contracts._topics import WORKERS

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(
            __name__,
            "sluicegate._commands.operations.run_service",
            "alembic.command",
            "alembic.config",
        ),
        "sluicegate_broker.wiring",
        *(f"sluicegate_{worker}.service" for worker in WORKERS),
        "opentelemetry.exporter.otlp.proto.http.trace_exporter",
        "opentelemetry.exporter.otlp.proto.http.metric_exporter",
    ]
)


def _run(arguments, environment, log):
    # A collection would write to every page that is shared with the parent.
    gc.freeze()
    os.environ.update(environment)
    os.chdir(log.parent)
    with log.open("ab") as out:
        for descriptor in (1, 2):
            os.dup2(out.fileno(), descriptor)
    sys.argv = ["sluicegate", *arguments]
    main()


class Forked:
    """`sluicegate ARGUMENTS` in the log's folder, with as much of `Popen` as a cluster uses."""

    def __init__(self, arguments, environment, log):
        log.touch()
        self._process = _CONTEXT.Process(target=_run, args=(arguments, environment, log))
        self._process.start()

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self._process.pid, number)
