"""Groups of keys, which are a Redis Cluster's hash tags. A sharded store swaps atomically only within one group.

A key's owner says what the key is about: its subject. Keys of one subject are in one group. The owner must give the
same subject on every read and write, in every release, since that is how a stored record is found.
"""

import zlib
from collections.abc import Callable
from functools import lru_cache

SubjectOf = Callable[[str], str]

GROUPS = 256  # enough to spread evenly over dozens of shards. Stored keys depend on it.


def first_word(key: str) -> str:
    """Keep all the keys that start with the same `word:` together. The default, and the rule for logs."""
    word, colon, _ = key.partition(":")
    return word if colon else ""


def after_first_word(key: str) -> str:
    """Spread the keys that start with the same `word:` over the shards."""
    return key.partition(":")[2]


@lru_cache(maxsize=16384)
def group_of(key: str, subject_of: SubjectOf = first_word) -> int:
    return zlib.crc32(subject_of(key).encode(errors="surrogatepass")) % GROUPS
