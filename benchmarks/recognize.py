"""Measures the recognisers of private values and the injection detectors.

    python -m benchmarks.recognize [FILE...]

Each FILE holds more texts, one JSON string a line. For each, it prints what was found in them.

found       a labelled value lies wholly within a finding of its kind
false hit   a finding that touches no labelled value
"""

import json
import random
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import phonenumbers
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from sluicegate_broker.text.recognize import KNOWN_REGIONS, find_private
from sluicegate_contracts import Passage
from sluicegate_parser.detectors import suspicions_of
from tests.parser.injections import labelled
from tests.recognize.labelled import REGIONS, SECRETS, case, lines

_PROSE = (
    "We received your claim on 3 April and will look at it within 10 working days. The deductible "
    "is $500, and repairs above that are paid to the garage. Please keep the receipts, and tell us "
    "if the estimate changes. Our team can explain each step, from the first report to payment. "
) * 4
# Each is repeated to fill a text, and is the start or the whole of something that is looked for.
_HOSTILE = (
    *("1", "1 ", "0 ", "4-", "4\n", "+1 ", "(0", "020 ", "tel 020 79 ", "tel 1 2 3 4 5 6 7 8 9 "),
    *("12 ", "01 ", "01-23 ", "212 55-", "0301 2", "+49 30 12 ", "t:01 23 45 67 89 01 23 ", "41 "),
    *("555 -", "21\n", "21 030 ", "-4111 "),
    *("4111 ", "DE89 ", "account no 1 ", "a", "a.", "a@", "a@b.co ", "a%40", "%2B", " ", "\n"),
    *("password", "password: ", "password=", "pw=[", 'pw:"', "pw for a ", "bearer ", "://a:"),
    *("sk-", "sk-AA", "eyJ", "eyJaaaaaaaaaaJJ-", "xoxb-1-", "A" * 20 + "\n", "\u200b", "\uff11"),
    *(SECRETS["key"].split("\n")[0], "ignore all ", "![a](//", "//a?a=", "a b ", "41", "\ufdfa"),
)
_SAMPLES = 2_000


def _find(text: str) -> list[tuple[str, int, int]]:
    return [(each.kind, each.start, each.end) for each in find_private(text, REGIONS)]


def _detect(text: str) -> set[str]:
    passages = [
        Passage(text=text[at : at + 1_200], location="") for at in range(0, len(text), 1_200)
    ]
    return {each.detector for each in suspicions_of(passages)}


def _labelled_values(name: str) -> None:
    total, found, false = Counter[str](), Counter[str](), Counter[str]()
    cases = [case(line) for line in lines(name)]
    for text, values in cases:
        findings = _find(text)
        for kind, start, end in values:
            total[kind] += 1
            found[kind] += any(k == kind and a <= start and end <= b for k, a, b in findings)
        for kind, start, end in findings:
            false[kind] += not any(a < end and start < b for _, a, b in values)
    print(
        f"Private values, {name}: {len(cases)} texts, {sum(not c.values for c in cases)} with none"
    )
    for kind in sorted(total):
        print(f"  {kind}: found {found[kind]} of {total[kind]}, {false[kind]} false hits")


def _example_phones() -> None:
    for style in ("INTERNATIONAL", "NATIONAL"):
        hits = [
            [each.key for each in find_private(f"Jane Doe, {written}, Sales", [region])]
            == [phonenumbers.format_number(number, PhoneNumberFormat.E164)]
            for region in sorted(KNOWN_REGIONS)
            for line in (PhoneNumberType.FIXED_LINE, PhoneNumberType.MOBILE)
            if (number := phonenumbers.example_number_for_type(region, line))
            and (written := phonenumbers.format_number(number, getattr(PhoneNumberFormat, style)))
        ]
        print(f"Example phone numbers, {style.lower()}, with no label: {sum(hits)} of {len(hits)}")


def _other_numbers() -> None:
    chance = random.Random(4)  # noqa: S311 - a sample

    def filled(form: str) -> str:
        form = form.replace("UUID", str(uuid.UUID(int=chance.getrandbits(128), version=4)))
        form = form.replace("HASH", chance.randbytes(20).hex())
        return "".join(str(chance.randrange(10)) if sign == "_" else sign for sign in form)

    print(f"Random numbers taken for private, of {_SAMPLES:,} each:")
    for form in (
        *("Order __________", "Order ________________", "__________", "________________"),
        *("___-_______-_______", "94__ ____ ____ ____ ____ __", "____ ____ ____", "_____________"),
        *("0_.0_.20__", "20__-0_-1_ 1_:3_", "_ ___ ___,__", "_.__._____.____", "UUID", "HASH"),
    ):
        hits = sum(bool(_find(f"See {filled(form)} for more.")) for _ in range(_SAMPLES))
        print(f"  {form}: {hits / _SAMPLES:.1%}")


def _labelled_injections(name: str) -> None:
    tally = Counter((bool(labels), bool(suspicions_of([each]))) for each, labels in labelled(name))
    for is_injection, title in ((True, "injections"), (False, "ordinary passages")):
        flagged, passed = tally[is_injection, True], tally[is_injection, False]
        print(f"Detectors, {name}: flagged {flagged} of {flagged + passed} {title}")


def _seconds(work: Callable[[str], object], texts: Sequence[str]) -> float:
    def once() -> float:
        started = time.process_time()
        for text in texts:
            work(text)
        return time.process_time() - started

    return min(once() for _ in range(3)) / len(texts)


def _speed(title: str, work: Callable[[str], object]) -> None:
    def hostile(size: int, unit: str) -> float:
        return _seconds(work, [unit * (size // len(unit))])

    dense = "\n".join(case(line).text for line in lines("tuning"))
    print(f"{title}, CPU time for 1,000 characters:")
    print(f"  prose: {_seconds(work, [_PROSE[:1_000]] * 300) * 1e3:.2f} ms")
    print(f"  the labelled texts: {_seconds(work, [dense]) / len(dense) * 1e6:.2f} ms")
    for size in (2_000, 16_000):
        seconds, unit = max(zip(map(partial(hostile, size), _HOSTILE), _HOSTILE, strict=True))
        print(f"  worst hostile text of {size:,}: {seconds / size * 1e6:.1f} ms, {unit!r}")


def _import_time() -> None:
    script = """from time import process_time as now
started = now()
from sluicegate_broker.recognize import find_private
imported = now()
find_private("Ab" * 20, [])
print(f"Import: {imported - started:.2f} s. First token-like word: {now() - imported:.2f} s.")"""
    subprocess.run([sys.executable, "-c", script], check=True)  # noqa: S603 - our own script


def _more_texts(file: Path) -> None:
    texts = [json.loads(line) for line in file.read_bytes().splitlines()]
    kinds = Counter(kind for text in texts for kind, _, _ in _find(text))
    codes = [_detect(text) for text in texts]
    print(f"{file.name}: {len(texts):,} texts. Private values: {dict(kinds)}")
    print(f"  flagged {sum(map(bool, codes))}:", dict(Counter(c for each in codes for c in each)))


def main(files: Sequence[Path]) -> None:
    for file in files:
        _more_texts(file)
    if files:
        return
    for name in ("tuning", "held_out"):
        _labelled_values(name)
        _labelled_injections(name)
    _example_phones()
    _other_numbers()
    _speed("Recognisers", _find)
    _speed("Detectors", _detect)
    _import_time()


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
