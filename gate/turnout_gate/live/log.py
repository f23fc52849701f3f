"""Read the decision log."""

from collections.abc import Callable
from dataclasses import replace

from turnout_gate.live.decision import Admission, Entry
from turnout_gate.live.encoding import decode
from turnout_gate.live.records import Storage, admission_key, decision_key, log_key

SCAN = 200  # entries read at a time; other requests run between reads


async def page(
    storage: Storage, dry_run: bool, wanted: Callable[[Entry], bool], limit: int, cursor: int | None, now: float
) -> tuple[list[Entry], int | None]:
    """Return the wanted entries below `cursor`, newest first, and the next page's cursor if there are more."""
    found: list[tuple[int, Entry]] = []
    while len(found) <= limit and (read := await storage.entries(log_key(dry_run), before=cursor, limit=SCAN)):
        found += [(position, entry) for position, value in read if wanted(entry := decode(Entry, value))]
        cursor = read[-1][0]
    entries = [entry for _, entry in found[:limit]]
    if entries and not dry_run:
        entries = await as_they_stand(storage, entries, now)
    return entries, found[limit - 1][0] if len(found) > limit else None


async def as_they_stand(storage: Storage, entries: list[Entry], now: float) -> list[Entry]:
    """Add what has happened since each entry was logged: its lease's outcome, or a person's answer."""
    decisions = [entry.decision for entry in entries]
    keys = [decision_key(each.decision_id) if each.approval else admission_key(each.decision_id) for each in decisions]
    return [_since(entry, value, now) for entry, (_, value) in zip(entries, await storage.get(keys), strict=True)]


def _since(entry: Entry, stored: bytes | None, now: float) -> Entry:
    if entry.decision.approval:
        forgotten = replace(entry, decision=replace(entry.decision, approval=None))
        return replace(decode(Entry, stored).at(now), action=entry.action) if stored else forgotten
    if stored is None:
        return replace(entry, outcome="executed") if entry.decision.executed else entry
    admission = decode(Admission, stored)
    return replace(entry, outcome=admission.outcome or ("expired" if now >= admission.expires_at else "pending"))
