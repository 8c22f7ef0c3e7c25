"""Prints generated documents through Chromium and LibreOffice, and scores how they are read.

    python -m benchmarks.layout [--seed N] [--count N] [--keep FOLDER] [--details]

Each document is printed four times: by both programs, with and without tags. A pair is right if
its figure has its own label and, in a table, the whole description of its own row. It is wrong if
the figure is changed, lost, or given another label or another row's words. Otherwise it is
unpaired. A value that is a word is counted only if it is wrong.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from sluicegate_parser import pdf
from sluicegate_parser.reading import Limits
from tests.servers import programs

from ..printing import with_chromium
from .documents import KINDS
from .scoring import verdicts


def _libreoffice(pages: list[Path], folder: Path, tagged: bool) -> None:
    options = json.dumps({"UseTaggedPDF": {"type": "boolean", "value": str(tagged).lower()}})
    with tempfile.TemporaryDirectory() as profile:
        command = [
            *(programs.libreoffice(), f"-env:UserInstallation={Path(profile).as_uri()}"),
            *("--headless", "--infilter=HTML (StarWriter)", "--convert-to"),
            *(f"pdf:writer_pdf_Export:{options}", "--outdir", folder),
        ]
        for at in range(0, len(pages), 100):
            subprocess.run([*command, *pages[at : at + 100]], check=True, capture_output=True)  # noqa: S603


_PRODUCERS = {
    "Chromium": (with_chromium, False),
    "Chromium, tagged": (with_chromium, True),
    "LibreOffice": (_libreoffice, False),
    "LibreOffice, tagged": (_libreoffice, True),
}


def _row(name: str, tally: Counter[str]) -> str:
    shares = (
        f"{tally[each]:,} ({tally[each] / tally.total():.1%})" for each in ("right", "unpaired")
    )
    return f"| {name} | {tally.total():,} | {' | '.join(shares)} | {tally['wrong']} |"


def run(seed: int, count: int, folder: Path, details: bool) -> int:
    """The number of wrong pairs."""
    programs.chromium()
    programs.fonts()
    names = ((kind, f"{kind.__name__}-{seed}-{n}") for kind in KINDS for n in range(count))
    documents = {name: kind(name) for kind, name in names}
    for name, document in documents.items():
        (folder / f"{name}.html").write_text(document.html, encoding="utf-8")
    tallies: dict[str, Counter[str]] = {}
    for producer, (produce, tagged) in _PRODUCERS.items():
        printed = folder / producer.replace(", ", "-")
        printed.mkdir(exist_ok=True)
        if missing := [each for each in documents if not (printed / f"{each}.pdf").exists()]:
            produce([folder / f"{each}.html" for each in missing], printed, tagged)
        for name, document in documents.items():
            found = pdf.read((printed / f"{name}.pdf").read_bytes(), Limits())
            text = "\n".join(each.text for each in found.pieces if not each.hidden)
            for pair, verdict, line in verdicts(document.pairs, text):
                if pair.is_figure or verdict == "wrong":
                    for group in (producer, f"All {name.partition('-')[0]}s", "All"):
                        tallies.setdefault(group, Counter())[verdict] += 1
                    if details and verdict != "right":
                        print(
                            f"{verdict} {printed.name}/{name} [{pair.label}: {pair.value}] {line}"
                        )
    print("| Files | Pairs | Right | Unpaired | Wrong |\n|---|--:|--:|--:|--:|")
    for group in sorted(tallies, key=lambda each: (each.startswith("All"), each == "All", each)):
        print(_row(group, tallies[group]))
    return tallies["All"]["wrong"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=50, help="documents of each kind")
    parser.add_argument("--keep", type=Path, help="keeps the files here, and uses them again")
    parser.add_argument("--details", action="store_true", help="lists what is not right")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        wrong = run(given.seed, given.count, folder.resolve(), given.details)
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
