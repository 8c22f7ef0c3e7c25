"""Measures the marks on the model-labelled cases in tests/marks, and their speed.

    python -m benchmarks.marks [--show] [--squad FILE]

unmarked      manipulated drafts with no warning mark on the wrong part
false backed  manipulated drafts whose wrong figure is marked as backed
needless      clean drafts with a mark other than backed
backed        figures in clean drafts that are marked as backed

--show lists the tuning part's failures. The held-out part gives totals only.
--squad takes each article of a file in SQuAD's format as an approved document. It marks each
sentence as it stands, and again with one figure swapped for another of its kind in the article.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sluicegate_broker.text.mark import Statement
from sluicegate_broker.text.marks.checker import Checker
from sluicegate_models.sentences import split
from tests.marks import cases

PASSAGES, PASSAGE_CHARS, DRAFT_CHARS = 40, 6_000, 32_000


def accuracy(part: str, show: bool) -> None:
    outcomes = list(cases.outcomes(part))
    figures = [mark for each in outcomes for mark in each.on_clean if mark.kind != "sentence"]
    print(
        f"{part:9} {len(outcomes)} pairs:",
        f"unmarked {sum(each.unmarked for each in outcomes)},",
        f"false backed {sum(each.falsely_backed for each in outcomes)},",
        f"needless {sum(bool(each.needless) for each in outcomes)},",
        f"backed {sum(mark.status == 'backed' for mark in figures)} of {len(figures)}",
    )
    for each in outcomes if show else ():
        if each.unmarked or each.falsely_backed:
            print("  missed:", repr(each.wrong))
        for mark in each.needless:
            print("  needless:", repr(each.clean), "-", mark.kind, mark.note)


def swaps(file: Path) -> None:
    chance = random.Random(4)  # noqa: S311
    count: Counter[str] = Counter()
    for article in json.loads(file.read_text("utf-8"))["data"]:
        texts = [paragraph["context"] for paragraph in article["paragraphs"]]
        checker = Checker([cases.approved(text) for text in texts], ["US"])
        quotes = [text[each.start : each.end] for text in texts for each in split(text)]
        found = [(quote, mark) for quote in quotes for mark in checker.mark(quote)]
        for quote, mark in found:
            count["quoted"] += 1
            count["backed"] += mark.status == "backed"
            others = [m.text for _, m in found if m.kind == mark.kind and m.text != mark.text]
            if others:
                other = chance.choice(others)
                marks = checker.mark(quote[: mark.start] + other + quote[mark.end :])
                there = [
                    m for m in marks if m.start < mark.start + len(other) and mark.start < m.end
                ]
                count["swapped"] += 1
                count["passed"] += all(m.status == "backed" for m in there)
    print(
        f"quoted figures: backed {count['backed']} of {count['quoted']};",
        f"swapped figures: backed or unmarked {count['passed']} of {count['swapped']}",
    )


def milliseconds(statements: Sequence[Statement], regions: Sequence[str], draft: str) -> float:
    """CPU time to read the statements and mark one draft."""
    began = time.process_time()
    Checker(statements, regions).mark(draft)
    return (time.process_time() - began) * 1_000


def fillings() -> Iterator[tuple[str, Callable[[], str]]]:
    chance = random.Random(4)  # noqa: S311
    prose = [each.text for task in cases.tasks("tuning") for each in task.statements]

    def word() -> str:
        return "".join(chance.choices("bcdfgklmnprstaeiou", k=6))

    yield "policy prose", lambda: chance.choice(prose) + "\n\n"
    yield "like sentences", lambda: f"The deductible fee is ${chance.randrange(99)}. "
    yield "bare digits", lambda: f"{chance.randrange(10)}, "
    yield "digits and words", lambda: f"{word()} ${chance.randrange(9)} "
    yield "number words", lambda: "one hundred and "
    yield "table cells", lambda: f"| {chance.randrange(9)} " + "\n" * (chance.random() < 0.01)
    yield "markup", lambda: chance.choice(("*", "_", "[1", "&#", "\\", "\u200b", "1.", "\n", "A "))


def speed() -> None:
    times = [
        milliseconds(task.statements, task.regions, " ".join(c for _, c in task.pairs[:5]))
        for task in cases.tasks("held_out")
        for _ in range(20)
    ]
    print(f"ordinary task: median {statistics.median(times):.1f} ms")
    for name, piece in fillings():

        def text(length: int, piece: Callable[[], str] = piece) -> str:
            made = ""
            while len(made) < length:
                made += piece()
            return made[:length]

        row = []
        for share in (4, 1):
            statements = [
                (cases.approved, cases.upload)[n % 2](text(PASSAGE_CHARS // share), f"{n}.txt")
                for n in range(PASSAGES)
            ]
            row.append(milliseconds(statements, ["US"], text(DRAFT_CHARS // share)))
        print(f"{name:17} quarter size {row[0]:6.0f} ms, full size {row[1]:6.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--squad", type=Path, metavar="FILE")
    options = parser.parse_args()
    accuracy("tuning", options.show)
    accuracy("held_out", show=False)
    if options.squad:
        swaps(options.squad)
    speed()


if __name__ == "__main__":
    main()
