"""Turn text into the terms that lexical search matches."""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache

import numpy as np
import Stemmer
from numpy.typing import NDArray

from turnout_encoders.search.texts import spell

Terms = NDArray[np.uint32]
"""Stems in order, as hashes, so that indexes share no vocabulary. A stem's hash is odd; 0 ends a field."""

# Thai, kana, Han and Hangul put no spaces between words, or glue endings to them: there each character is a term.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{1,64}}|[\0{_UNSPACED}]")

_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been but by can could d did do does for from had has have he her his how
    i if in into is it its just ll m me my of on or our please re s she should so some such t than that the their them
    then there these they this those to us ve was we were what when where which who why will with would you your
    а бы в во вы да для до же за и из или к как ли мне мой мы на не но о об он от по пожалуйста с со то ты у что это я
    """.split()  # noqa: SIM905
)

_english, _russian = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)
_stemming = threading.Lock()  # a stemmer has one buffer


def terms(*fields: str) -> Terms:
    words = _WORD.findall(unicodedata.normalize("NFKC", "\0".join((*fields, ""))))
    return np.frombuffer(b"".join(map(_word_terms, words)), "<u4")


@lru_cache(maxsize=8192)  # small, because every number and id in every query passes through it
def _word_terms(word: str) -> bytes:
    if word == "\0":
        return bytes(4)  # the term 0
    parts = [word] if word[1:].islower() else spell(word).split()
    if len(parts) > 1:
        parts.append(word)  # "GitHub" also matches "github"
    return b"".join(map(_term, parts))


def _term(word: str) -> bytes:
    word = word.casefold().replace("ё", "е")
    if word in _STOP_WORDS:
        return b""
    with _stemming:
        stem = (_russian if "а" <= word[0] <= "я" else _english).stemWord(word)
    return (zlib.crc32(stem.encode()) | 1).to_bytes(4, "little")
