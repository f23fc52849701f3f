"""A store's contents as a file: gzipped JSON Lines, whose checksum and length show any damage or cut.

The first line is the header. Each other is a record, or a log's entry. Values are base64.
"""

import base64
import gzip
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from typing import Any, BinaryIO

import orjson

from turnout_bandit.stores.contract import FORMAT, Contents, Durability, Record, Store, StoreError, newer_format
from turnout_bandit.stores.groups import SubjectOf, group_of

Progress = Callable[[int, int], None]  # (done, total)

KIND = "turnout-backup"
MAX_LINE = 2**30  # bytes. Redis takes no value over 512 MiB.


class BadBackup(StoreError):
    """The file isn't a whole backup."""


class NotEmpty(StoreError):
    """The store holds data, and wasn't to be replaced."""


def write(contents: Contents, file: BinaryIO, progress: Progress = lambda done, total: None) -> None:
    lines: list[dict[str, Any]] = [record._asdict() for record in contents.records]
    lines += [{"log": log, "value": entry} for log, entries in contents.logs.items() for entry in entries]
    with gzip.GzipFile("", "wb", 3, file) as packed:
        packed.write(orjson.dumps({"kind": KIND, "format": FORMAT, "lines": len(lines)}) + b"\n")
        for done, fields in enumerate(lines, 1):
            packed.write(orjson.dumps(fields, default=lambda value: base64.b64encode(value).decode()) + b"\n")
            progress(done, len(lines))


def read(file: BinaryIO, name: str, progress: Progress = lambda done, total: None) -> Contents:
    records: list[Record] = []
    logs: dict[str, list[bytes]] = {}
    number = 1
    try:
        with gzip.GzipFile("", "rb", fileobj=file) as packed:
            header = orjson.loads(packed.readline(1000))
            if header["kind"] != KIND:
                raise ValueError
            if header["format"] != FORMAT:
                raise newer_format(name, header["format"])
            while line := packed.readline(MAX_LINE):
                progress(number, _checked(header["lines"], int))
                number += 1
                fields = orjson.loads(line)
                value = base64.b64decode(fields["value"], validate=True)
                if "log" in fields:
                    logs.setdefault(_checked(fields["log"], str), []).append(value)
                else:
                    expires_at = _checked(fields["expires_at"], float | int | None)
                    records.append(Record(_checked(fields["key"], str), value, expires_at))
            if number - 1 != header["lines"]:
                raise EOFError
    except EOFError:
        raise BadBackup(f"{name} is cut short.") from None
    except (gzip.BadGzipFile, zlib.error, ValueError, KeyError, TypeError):
        if number == 1:
            raise BadBackup(f"{name} is not a backup as `turnout export` writes it, which is gzipped.") from None
        raise BadBackup(f"{name} is damaged, at or after line {number:,}.") from None
    return Contents(records, logs)


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


async def restore(
    store: Store,
    contents: Contents,
    subject_of: SubjectOf,
    *,
    replace: bool = False,
    needs_replicas: Callable[[str], bool] = lambda key: True,
) -> int:
    """Make the store hold `contents` and nothing else, in one swap for each group. Return how many records are live.

    A backup holds only keys, so `subject_of` and `needs_replicas` must say of each what its owner would.
    """
    old = await store.dump()
    if (old.records or old.logs) and not replace:
        raise NotEmpty(f"The store already holds {len(old.records):,} records.")
    now = time.time()
    live = [record for record in contents.records if record.expires_at is None or record.expires_at > now]
    put: dict[str, bytes | None] = {record.key: None for record in old.records} | {key: value for key, value, _ in live}
    ttl_s = {key: min(expires_at - now, 1e10) for key, _, expires_at in live if expires_at is not None}
    append = [(log, b"", 0) for log in old.logs]  # keeping no entry empties a log
    append += [(log, entry, len(entries)) for log, entries in contents.logs.items() for entry in entries]
    puts: dict[int, dict[str, bytes | None]] = defaultdict(dict)
    appends = defaultdict(list)
    for key, value in put.items():
        puts[group_of(key, subject_of) if store.sharded else 0][key] = value
    for log, entry, keep in append:
        appends[group_of(log) if store.sharded else 0].append((log, entry, keep))
    for group in {*puts, *appends}:
        expect = {} if replace else dict.fromkeys(puts[group], 0)
        durability: Durability = "replicated" if any(map(needs_replicas, puts[group])) else "synced"
        if not await store.swap(
            expect, puts[group], ttl_s=ttl_s, append=appends[group], subject_of=subject_of, durability=durability
        ):
            raise NotEmpty("The store was written to during the import.")
    return len(live)
