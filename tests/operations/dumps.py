"""Backups as docs/operating.md makes and loads them, with PostgreSQL's own programs."""

import asyncio
import subprocess


async def run(postgres, program, *arguments):
    command = [postgres._process._command[0].with_name(program), *arguments]
    while True:
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        # Under a running broker it can lose a race for locks. It has then changed nothing.
        if "deadlock detected" not in done.stderr:
            break
    assert done.returncode == 0, done.stderr


async def dump(postgres, url, file):
    await run(postgres, "pg_dump", "--format=custom", f"--file={file}", url)
    return file


async def load(postgres, file, url, *more):
    options = ("--schema=public", "--no-owner", "--no-privileges", "--single-transaction", *more)
    await run(postgres, "pg_restore", *options, f"--dbname={url}", file)
    return url
