"""Times `read_file` on PDFs, and MarkItDown on the same ones if given an interpreter that has it.

    python benchmarks/pdf.py [--markitdown PYTHON] [--runs N] [FILE.pdf ...]

Two generated files, of 50 and 500 pages, are always added. Our time is that of the whole call: the
child's start, the hidden-text check and validation. MarkItDown's is that of `convert_stream` alone.
Both have already read a file, and so have their libraries loaded; `first` is our time when not.
The two take turns, and each keeps its best run.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import resource
import subprocess
import sys
import tempfile
import textwrap
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from sluicegate_parser.sandbox import read_file
from sluicegate_sandbox import children

_PEER = """
import io, json, sys, time
from markitdown import MarkItDown, StreamInfo
converter = MarkItDown()
hint = StreamInfo(extension=".pdf", mimetype="application/pdf")
for line in sys.stdin:
    with open(json.loads(line), "rb") as file:
        content = io.BytesIO(file.read())
    started = time.perf_counter()
    try:
        text = converter.convert_stream(content, stream_info=hint).markdown
    except Exception as error:
        print(json.dumps(f"{type(error).__name__}: {error}"[:80]), flush=True)
        continue
    spent = time.perf_counter() - started
    print(json.dumps([spent, sum(map(str.isalnum, text))]), flush=True)
"""
_WORDS = (
    "the a of to and within after claim refund parcel customer invoice policy repair estimate "
    "payment delivery receipt warranty approved returned damaged reviewed thirty days account"
)


class Run(NamedTuple):
    wall: float
    letters: int


def generate(pages: int) -> bytes:
    """Pages of about 450 words: a heading and six paragraphs, in 10-point Helvetica."""
    chance, words = random.Random(pages), _WORDS.split()  # noqa: S311 - filler text
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(pages))
    bodies = [
        b"<</Type/Catalog /Pages 2 0 R>>",
        f"<</Type/Pages /Kids [{kids}] /Count {pages}>>".encode(),
        b"<</Type/Font /Subtype/Type1 /BaseFont/Helvetica>>",
    ]
    for n in range(pages):
        drawing = f"BT /F 16 Tf 72 730 Td 13 TL (Section {n + 1}) Tj /F 10 Tf T*"
        for _ in range(6):
            paragraph = " ".join(chance.choices(words, k=75)).capitalize() + "."
            drawing += "".join(f" ({line}) '" for line in textwrap.wrap(paragraph, 95)) + " T*"
        packed = zlib.compress(f"{drawing} ET".encode())
        bodies += [
            b"<</Type/Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents %d 0 R"
            b" /Resources <</Font <</F 3 0 R>> >> >>" % (5 + 2 * n),
            b"<</Filter/FlateDecode /Length %d>>\nstream\n%b\nendstream" % (len(packed), packed),
        ]
    file, table = bytearray(b"%PDF-1.7\n"), "0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(file):010} 00000 n \n"
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(bodies) + 1
    end = f"xref\n0 {size}\n{table}trailer\n<</Size {size} /Root 1 0 R>>\n"
    return bytes(file) + f"{end}startxref\n{len(file)}\n%%EOF\n".encode()


def _timed(content: bytes) -> Run:
    started = time.perf_counter()
    reading = asyncio.run(read_file("file.pdf", content))
    wall = time.perf_counter() - started
    text = "".join(passage.text for passage in reading.passages if not passage.hidden)
    return Run(wall, sum(map(str.isalnum, text)))


def first_file(path: Path) -> tuple[float, float]:
    """For a new process: the seconds with the reader still to load, and the peak megabytes."""
    wall = _timed(path.read_bytes()).wall
    # Children count towards our usage only once they have been waited for.
    for fork_server in children._fork_servers.values():
        time.sleep(0.1)
        fork_server.requests.close()
        fork_server.process.wait()
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peak = sum(usage.ru_maxrss for usage in usages)
    return wall, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def theirs(peer: subprocess.Popen[str], path: Path) -> Run | str:
    """Its run, or why it gave no text."""
    if peer.stdin is None or peer.stdout is None:
        raise ValueError("the peer needs pipes")
    print(json.dumps(str(path)), file=peer.stdin, flush=True)
    answer = json.loads(peer.stdout.readline())
    return answer if isinstance(answer, str) else Run(*answer)


def compare(path: Path, peer: subprocess.Popen[str] | None, runs: int) -> Run:
    own, other, refusal = [], [], ""
    for _ in range(runs):
        own.append(_timed(path.read_bytes()))
        if peer and not refusal:
            answer = theirs(peer, path)
            if isinstance(answer, str):
                refusal = answer
            else:
                other.append(answer)
    # A parent of its own, since a process's peak memory never falls.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as parent:
        first, megabytes = parent.submit(first_file, path).result()
    we = min(own)
    row = f"{path.name[:28]:28} {we.wall:7.3f} {first:7.3f} {megabytes:5.0f} {we.letters:9,}"
    if refusal:
        row += f" | {refusal}"
    elif other:
        they = min(other)
        row += f" | {they.wall:7.3f} {they.letters:9,} | {they.wall / we.wall:5.1f}x"
    print(row, flush=True)
    return we


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument(
        "--markitdown", metavar="PYTHON", help="an interpreter with markitdown[pdf]"
    )
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        generated = {pages: folder / f"generated-{pages}.pdf" for pages in (1, 50, 500)}
        for pages, path in generated.items():
            path.write_bytes(generate(pages))
        _timed(generated[1].read_bytes())
        peer = None
        heading = f"{'':28} {'wall s':>7} {'first s':>7} {'MB':>5} {'letters':>9}"
        if arguments.markitdown:
            command, pipe = [arguments.markitdown, "-c", _PEER], subprocess.PIPE
            # The command is the user's own.
            peer = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)  # noqa: S603
            stack.enter_context(peer)
            theirs(peer, generated[1])
            print(f"{'':28} {'Sluicegate':31} | {'MarkItDown':17} | speed-up")
            heading += f" | {'wall s':>7} {'letters':>9} |"
        print(heading)
        for path in arguments.files:
            compare(path, peer, arguments.runs)
        short, long = (compare(generated[pages], peer, arguments.runs) for pages in (50, 500))
    print(f"Ten times the pages took {long.wall / short.wall:.1f} times as long.")


if __name__ == "__main__":
    main()
