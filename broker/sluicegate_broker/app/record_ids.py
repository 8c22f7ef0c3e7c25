"""From the KIND/ID that someone typed to the record that is stored, for every way in."""

from collections.abc import Mapping

from ..core.base import Refusal, not_found, quoted
from ..core.records import Record, RecordKind, case_matters
from ..erasure.tombstones import record_tombstone
from ..store import reads
from ..store.record_ids import alike
from ..store.unit import Unit
from ..text.record_ids import check_form, check_visible, composed, same_as
from .caller import Caller


def record_kind(caller: Caller, kind: str) -> RecordKind:
    if kind not in caller.broker.config.records:
        kinds = ", ".join(caller.broker.config.records) or "none"
        detail = f"No kind of record is named {quoted(kind)}. The kinds are: {kinds}."
        raise Refusal("not_found", "unknown_record_kind", detail)
    return caller.broker.config.records[kind]


def record_key(caller: Caller, kind: str, id_: str) -> str:
    """The key as it was typed, if it is well formed. It reads nothing."""
    record_kind(caller, kind)
    check_form(id_)
    return f"{kind}/{id_}"


async def stored_record(
    caller: Caller, unit: Unit, typed: str, lock: bool = False
) -> Record | None:
    """The record that a KIND/ID names. The caller checks whether the session may open it.

    It refuses an id that only looks like a stored one, or that is new and holds something unseen.
    """
    if exact := await reads.record(unit, caller.session, typed, lock):
        return exact
    keep_case = case_matters(caller.broker.config.records, typed)
    record = record_among(
        caller, typed, await alike(unit, caller.session.account, typed, keep_case)
    )
    return await reads.record(unit, caller.session, record.key, lock) if record and lock else record


def record_among(caller: Caller, typed: str, found: Mapping[str, Record]) -> Record | None:
    """As `stored_record`, given the records that look like this one."""
    session, (kind, _, id_) = caller.session, typed.partition("/")
    if typed not in found:
        check_visible(id_)
    if key := same_as(typed, found):
        return found[key]
    if not found:
        return None
    # A system of record may push, and file documents on, every record of its account.
    known = [r.id for r in found.values() if r.opens_for(session) or "system" in session.roles]
    if not known:
        raise not_found(kind)
    stored = " and ".join(repr(each) for each in known[:3])
    detail = f"The id {id_!r} looks like that of the stored {kind} {stored}. Use the stored id."
    if id_.casefold() == known[0].casefold():
        detail += f" If case tells them apart, set case_sensitive_ids = true in [records.{kind}]."
    raise Refusal("conflict", "similar_record_id", detail)


async def stored_key(caller: Caller, unit: Unit, typed: str) -> str:
    """The key under which a typed KIND/ID is stored, or was until its erasure, or would be.

    The kind need not be in the configuration. It refuses as `stored_record` does.
    """
    if record := await stored_record(caller, unit, typed):
        return record.key
    tombstone = record_tombstone(caller.broker, caller.session.account, typed)
    return typed if await reads.record(unit, caller.session, tombstone) else composed(typed)
