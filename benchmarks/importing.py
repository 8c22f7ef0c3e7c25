"""Times `sluicegate import` against embedded mode: new records, then all changed, then unchanged.

    python benchmarks/importing.py [--rows N] [--database URL [--server-pid PID]]

The broker runs in this process with its default limits, and the command is a process of its own.
Its time includes its start. Processor time is given too, since it depends less on other load.
"""

import argparse
import asyncio
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from sluicegate._embedded.services import embedded
from sluicegate._embedded.workspace import Workspace

_HEADER = "id,claimant_email,payee_account,assessed_amount,currency,fraud_review,status\n"


def _claims(count: int, status: str) -> str:
    return _HEADER + "".join(
        f"CL-{n},c{n}@example.com,DE02120300000000202051,{n % 900 + 1}.50,EUR,clear,{status}\n"
        for n in range(count)
    )


def _server_seconds(pid: int) -> float:
    """Of a process and its children, living or ended. It needs Linux."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2] for each in (pid, *children))
    return sum(int(n) for stat in stats for n in stat.split()[11:15]) / os.sysconf("SC_CLK_TCK")


def _cpu(server: int | None) -> list[float]:
    """The seconds used so far by the broker, by the commands that have ended, and by PostgreSQL."""
    command = resource.getrusage(resource.RUSAGE_CHILDREN)
    database = _server_seconds(server) if server else 0
    return [time.process_time(), command.ru_utime + command.ru_stime, database]


async def measure(count: int, database: str | None, server: int | None) -> None:
    with tempfile.TemporaryDirectory(prefix="sluicegate-") as folder:
        workspace, file = Workspace(Path(folder, "site")), Path(folder, "claims.csv")
        workspace.create()
        async with embedded(workspace, database=database) as url:
            for label, status in (("new", "open"), ("changed", "closed"), ("unchanged", "closed")):
                await asyncio.to_thread(file.write_text, _claims(count, status))
                token = workspace.issuer().token("acme", "crm", ["system"])
                started, before = time.perf_counter(), _cpu(server)
                command = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-m", "sluicegate", "import", "claim", file),
                    env=os.environ | {"SLUICEGATE_URL": url, "SLUICEGATE_TOKEN": token},
                    stdout=asyncio.subprocess.PIPE,
                )
                said, _ = await command.communicate()
                seconds = time.perf_counter() - started
                if not said.startswith(f"Imported {count:,} of".encode()):
                    raise RuntimeError(f"The import failed: {said!r}")
                used = [1e3 * (b - a) / count for a, b in zip(before, _cpu(server), strict=True)]
                print(
                    f"{label:9} {count / seconds:6,.0f} rows a second. Processor ms a row:"
                    f" broker {used[0]:.3f}, command {used[1]:.3f}"
                    + (f", PostgreSQL {used[2]:.3f}" if server else "")
                )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--database", metavar="URL", help="an empty PostgreSQL database to use")
    parser.add_argument("--server-pid", type=int, help="of that PostgreSQL, to count its time too")
    arguments = parser.parse_args()
    asyncio.run(measure(arguments.rows, arguments.database, arguments.server_pid))


if __name__ == "__main__":
    main()
