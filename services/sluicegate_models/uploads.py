"""Quotes an upload line by line, so that each cell of a tool's rows can have evidence."""

from collections import defaultdict
from collections.abc import Sequence

from sluicegate_contracts import ExtractRequest, FactSpan, ShownPassage

from .sentences import pieces


def uploads(request: ExtractRequest) -> list[list[ShownPassage]]:
    """The passages of each upload. The one that the task is about leads, and then the newest."""
    found: dict[str, list[ShownPassage]] = defaultdict(list)
    for each in request.passages:
        if each.origin != "approved" and not (each.looked_up or each.sent or each.never_reproduce):
            found[each.source].append(each)
    newest_first = list(found.values())[::-1]
    return sorted(newest_first, key=lambda passages: not passages[0].upload)


def in_full(passages: Sequence[ShownPassage], most: int, chars: int) -> list[FactSpan]:
    """In reading order. If not all fits, the middle goes, since numbers lead and totals follow."""
    spans: list[FactSpan] = []
    for passage in passages:
        runs: list[tuple[int, int]] = []
        start = 0
        for line in passage.text.split("\n"):
            end = start + len(line)
            if runs and end - runs[-1][0] <= chars:
                runs[-1] = (runs[-1][0], end)
            elif line.strip():
                runs += pieces(passage.text, start, end, chars)
            start = end + 1
        spans += (FactSpan(handle=passage.handle, start=start, end=end) for start, end in runs)
    if len(spans) > most:
        del spans[most // 2 : len(spans) - (most - most // 2)]
    return spans
