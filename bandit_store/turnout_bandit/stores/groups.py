"""Which keys a store in shards keeps together. It swaps atomically only within one group."""

import re
import zlib
from functools import lru_cache

from turnout_bandit.stores.contract import Store

GROUPS = 256  # enough to spread evenly over dozens of shards. Stored keys depend on it, and on the pattern below.

# What a key is about. For the many small records that is one route, tool or source; for the rest, their first word.
_SUBJECT = re.compile(
    r"""(?:team:[^:]*:)?
    (?: (?: bandit:(?:arm|kinds|preference|mark):[^:]*: | bandit:\w+: | rate: | traffic: ) (.*)
      | ([^:]*):.*
      | ().* )""",
    re.DOTALL | re.VERBOSE,
)


def subject_of(key: str) -> str:
    subject = _SUBJECT.match(key)
    assert subject  # the last choice matches anything
    return subject[subject.lastindex or 0]


@lru_cache(maxsize=16384)
def group_of(key: str) -> int:
    return zlib.crc32(subject_of(key).encode(errors="surrogatepass")) % GROUPS


def is_sharded(store: Store) -> bool:
    return getattr(store, "sharded", False)


def group_in(store: Store, key: str) -> int:
    """All the keys of a store that isn't in shards are one group."""
    return group_of(key) if is_sharded(store) else 0
