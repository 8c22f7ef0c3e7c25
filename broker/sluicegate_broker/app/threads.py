"""A record's thread: the customer's messages and our sent replies, as a person reads mail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from ..pipeline.unanswered import is_sent_reply
from ..store import reads, threads
from ..store.unit import Row, Unit
from .caller import Caller
from .inputs import checked_id
from .views import DocumentView, moment

MOST_MESSAGES = 20
_MOST_PASSAGES = 80
# As the parser names one that it could not read, or not all of.
_WARNED_OF = re.compile(r'(?:The|In) attachment "([^"]*)"')
# Outlook and its like put no > before the history, but a rule or the old mail's headers.
_HISTORY_STARTS = re.compile(
    r"^(?:-{2,40} ?(?:Original|Urspr\w{1,12}|Message d.origine|Mensaje original)[\w ]{0,20}-{2}"
    r"|\*{0,2}(?:From|Von|De|Van|Da) ?:.{1,300}\n{1,2}"
    r"\*{0,2}(?:Sent|Gesendet|Envoyé|Enviado|Enviado el|Verzonden|Inviato) ?:)",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Stretch:
    """Lines that are all new, or all quoted from earlier mail."""

    text: str
    quoted: bool


@dataclass(frozen=True)
class Message:
    """`sender` and `subject` are as its headers give them. Hidden text is in no part of it."""

    document: DocumentView
    # The order in which documents were stored. A task knows those up to its `last_document`.
    number: int
    outgoing: bool
    written_at: datetime
    sender: str | None
    subject: str | None
    stretches: Sequence[Stretch]
    attachments: Sequence[str]
    # Whether the text goes on past `stretches`.
    cut_short: bool

    @property
    def id(self) -> str:
        return self.document.id


def _stretches(text: str) -> list[Stretch]:
    history = _HISTORY_STARTS.search(text)
    lines = text.split("\n")
    first_old = text.count("\n", 0, history.start()) if history else len(lines)
    quoted, next_is_quote = [], False
    for number, line in reversed(list(enumerate(lines))):
        # "On Monday, Ann wrote:" goes with the quote under it, and so does a blank line.
        introduces = line.endswith(":") and ("@" in line or any(map(str.isdigit, line)))
        belongs = next_is_quote and (introduces or not line.strip())
        quoted.append(number >= first_old or line.startswith(">") or belongs)
        next_is_quote = line.startswith(">") or (next_is_quote and not line.strip())
    runs = groupby(zip(reversed(quoted), lines, strict=True), key=lambda each: each[0])
    found = [Stretch("\n".join(line for _, line in run).strip("\n"), old) for old, run in runs]
    found = [each for each in found if each.text]
    # With nothing new, the quote is what was said.
    return found if any(not each.quoted for each in found) else [Stretch(text, False)] * bool(text)


async def _message(unit: Unit, row: Row) -> Message:
    passages, attached = await threads.text_of(unit, row, _MOST_PASSAGES + 1)
    document, shown = DocumentView.of(row), passages[:_MOST_PASSAGES]
    lines = [line for p in shown if p.location == "headers" for line in p.text.split("\n")]
    headers = dict(reversed([line.partition(": ")[::2] for line in lines]))
    text = "\n\n".join(p.text for p in shown if p.location != "headers")
    outgoing = is_sent_reply(row)
    attached += (named[1] for each in document.warnings if (named := _WARNED_OF.match(each)))
    return Message(
        document=document,
        number=row.number,
        outgoing=outgoing,
        written_at=moment(row.written_at or row.created_at),
        sender=headers.get("From"),
        subject=headers.get("Subject"),
        stretches=[Stretch(text, False)] * bool(text) if outgoing else _stretches(text),
        attachments=list(dict.fromkeys(attached)),
        cut_short=len(passages) > _MOST_PASSAGES,
    )


async def messages(
    caller: Caller, record_key: str, before: str | None = None, most: int = MOST_MESSAGES
) -> list[Message]:
    """The latest that the caller may read, oldest first. `before` is a message's id."""
    session = caller.session
    async with caller.transaction() as unit:
        if not await reads.open_records(unit, session, [record_key]):
            return []
        later = None
        if before is not None:
            later = await reads.document(unit, session, checked_id(before, "document"))
        rows = await threads.latest(unit, session, record_key, later, most)
        return await unit.each(_message(unit, row) for row in reversed(rows))


async def message(caller: Caller, id_: str) -> Message:
    async with caller.transaction() as unit:
        return await _message(unit, await reads.document(unit, caller.session, id_))
