"""Times the output filter and a mail's HTML part on ordinary and on hostile text.

    python benchmarks/filter.py [--runs N] [SHAPE ...]

Each shape is made at the largest size of a draft, 32,000 characters, and at four times that. Linear
time gives a growth near 4 and quadratic time near 16. Figures are CPU time, the best of the runs.
"""

import argparse
import time
from collections.abc import Callable

from sluicegate_broker.text.filter import filter_text
from sluicegate_broker.text.links import LinkRules, urls_in
from sluicegate_broker.text.rendering import to_html

SIZE = 32_000
URL = "https://help.shop.example/returns"
RULES = LinkRules(hosts=("help.shop.example",), patterns=("https://help.shop.example/*/*.*",))
APPROVED = urls_in(URL)
PROSE = "We refund the price within 14 days of the parcel's return [1]. Keep your receipt.\n\n"
REPLY = f"Dear Ann,\n\n{PROSE * 4}- Pack it in `box 2`.\n- Print [the label]({URL}).\n\nThe shop\n"


def repeated(unit: str, before: str = "", after: str = "") -> Callable[[int], str]:
    return lambda size: before + unit * (size // len(unit)) + after


def nested(opener: str, closer: str) -> Callable[[int], str]:
    return lambda size: "x".join(part * (size // len(opener + closer)) for part in (opener, closer))


SHAPES = {
    "prose": repeated(PROSE),
    "replies": repeated(REPLY),
    "open brackets": repeated("[", after="](a)"),
    "open images": repeated("![a"),
    "open targets": repeated("[a]("),
    "open titles": repeated('[a](b "'),
    "open tags": repeated("<a b='", after=">"),
    "open comments": repeated("<!--", after=">"),
    "open labels": repeated("[a\n", after="]: b"),
    "open definitions": repeated("[a]: b (\n"),
    "nested brackets": nested("[", "](a)"),
    "nested images": nested("![", "](a)"),
    "nested tags": nested("<", "b>"),
    "nested quotes": repeated(">", after="<b>"),
    "nested lists": repeated("- ", after="<b>"),
    "nested emphasis": nested("*a **a ", " a** a*"),
    "deep images": repeated("![" * 18 + "a" + "](b)" * 18),
    "brackets, then signs": repeated("-", "[" * 19, "](a)"),
    "odd emphasis": repeated("*a_ ~~"),
    "backticks": lambda size: "<b>" + "a".join("`" * n for n in range(int((2 * size) ** 0.5))),
    "lazy quotes": repeated("> # a\nb\n", "<b>\n"),
    "sparse tables": repeated("|a" * 200 + "\n" + "|-" * 200 + "\n" + "a\n" * 200 + "\n", "<b>\n"),
    "references": repeated("[a]", f'[a]: {URL} "{"t" * 2_000}"\n\n'),
    "foreign references": lambda size: (
        f"[r]: mailto:{'a' * (size // 2)}\n\n" + "[a][r]" * (size // 12)
    ),
    "blank lines": repeated("\n", "[a]:", "a b"),
    "spaces": repeated(" ", "`a|` <b>\n", "a"),
    "dashes": repeated("-", "`a|` <b>\n", "a"),
    "foreign links": lambda size: " ".join(f"[a](//{n}.example)" for n in range(size // 20)),
    "joined URLs": repeated(f"{URL}|"),
    "long URL": repeated("a(", URL),
    "labels": repeated("a.", after="com"),
    "names": repeated("a.com,"),
    "foreign names": repeated("a.字字字字,"),
    "mail addresses": repeated("a@a.com,"),
    "at signs": repeated("a@a.", after="com"),
    "IP addresses": repeated("1.2.3.4/"),
    "colons": repeated(":", after="x"),
    "comparisons": repeated("a<b ", after=">"),
    "links to write out": repeated(f"[a]({URL})"),
    "slashes": repeated("//a"),
    "entities": repeated("&#46;"),
    "invisible": repeated("a\u200b"),
    "combining marks": repeated("\u0301\u0316", "a.a"),
}


def best(runs: int, work: Callable[[str], object], text: str) -> float:
    def once() -> float:
        started = time.process_time()
        work(text)
        return 1_000 * (time.process_time() - started)

    return min(once() for _ in range(runs))


def filtered(text: str) -> str:
    return filter_text(text, RULES, APPROVED, plain=True).text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE")
    options = parser.parse_args()
    if unknown := set(options.shapes) - set(SHAPES):
        parser.error(f"no shape is named {min(unknown)!r}; choose from: {', '.join(SHAPES)}")
    times = f"{best(200, filtered, REPLY):.2f} ms, HTML {best(200, to_html, REPLY):.2f} ms"
    print(f"A reply of {len(REPLY)} characters: filter {times}\n")
    print(f"{'shape':22}{'filter ms':>10}{'growth':>8}{'HTML ms':>10}{'growth':>8}")
    for name in options.shapes or SHAPES:
        texts = [SHAPES[name](size) for size in (SIZE, 4 * SIZE)]
        row = f"{name:22}"
        for work, inputs in ((filtered, texts), (to_html, [filtered(text) for text in texts])):
            small, large = (best(options.runs, work, text) for text in inputs)
            row += f"{small:10.1f}{large / small:8.1f}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
