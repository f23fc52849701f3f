"""The one list of what a credential is called, as a variable, a header, a flag, an argument or a word in a query."""

import re
from functools import lru_cache

_OF_ACCESS = r"(?:api|access|private|secret|refresh|auth|bearer)"
CREDENTIAL = (
    rf"(?:pass(?:word|wd|phrase|code)|pwd|secret(?!ar)|token(?!s|iz)|{_OF_ACCESS}[ _-]?(?:key|tokens)"
    r"|authori[sz]ation|credential|cookie)"
)
"""A pattern for the words that mean a credential wherever they stand, also in a sentence or inside a longer name."""

# The patterns below read a name as lower-case words with `_` between them.
_START, _END = r"(?<![a-z])", r"(?![a-z])"
# These mean one only in a name. Capitals hide where a word starts, as in PGPASS, so a word's end is enough for some.
_SECRET = re.compile(
    rf"{CREDENTIAL}|(?:pass|auth|keys?|creds?){_END}|{_START}(?:auth(?!or)|session(?!s))"
    rf"|{_START}(?:pat|pw|sig|jwt|bearer|t?otp|pin|cv[cv]|mnemonic|seed_?phrase|psk|pswd){_END}"
    rf"|{_START}(?:mfa|2fa|fa|recovery|backup|security|verification|access)_?codes?{_END}"
)
_LOOKALIKE = re.compile(
    rf"{_START}(?:by|com|sur|over|under)pass{_END}|{_START}(?:mon|don|tur|hoc|joc|whis|hot)keys?{_END}"
    rf"|{_START}(?:project|space|issue|board|team|partition|sort|primary|foreign|cache|row|object|file|s3|max|public"
    r"|idempotency)_?keys?"
    r"|(?:page|next|continuation|pagination)_?token"
)
_NAMES_A_THING = re.compile(rf"{_START}(?:name|user|username|email|model|region|bucket|host|mode|type|file|path|dir)$")
_DESCRIBES = re.compile(
    r"(?:timeout|ttl|expiry|expires?(?:_?in|_at)?|lifetime|duration|interval|seconds|minutes|hours|days|length|limit"
    r"|retries|prefix|method|provider|scopes?|domain|issuer|audience|algorithm|budget|symbol|address"
    rf"|{_START}(?:ms|secs?|age|size|count|port))$"
)
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def is_secret_setting(name: str) -> bool:
    """Whether a variable, a header or a flag of this name holds a credential. `auth_timeout` only describes one."""
    words = _words(name)
    if _NAMES_A_THING.search(words) or _DESCRIBES.search(words):
        return False
    forms = (words, _words(name.lower()))  # a capital need not start a word, as in PassWord
    return any(_SECRET.search(_LOOKALIKE.sub("", form)) for form in forms)


@lru_cache(maxsize=4096)
def is_secret_argument(name: str) -> bool:
    """Whether a tool's argument holds a credential. There `key` is about a record, a file or a keyboard."""
    return is_secret_setting(re.sub(r"(?i:^keys?)(?![a-z])", "", name.lstrip("-")))


def is_plain_setting(name: str) -> bool:
    """Whether its value is no credential however random it looks, as a bucket's name may."""
    return bool(_NAMES_A_THING.search(_words(name)))


def _words(name: str) -> str:
    """Join a name's words with `_`, purpose first, so that `password_for_user` doesn't end as a user's name would."""
    what, _, purpose = _BETWEEN_WORDS.sub("_", name).strip("_").lower().partition("_for_")
    return f"{purpose}_{what}" if purpose else what
