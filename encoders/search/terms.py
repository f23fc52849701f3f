"""Text to the terms that lexical search matches."""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache

import Stemmer

from encoders.search.texts import spell

# Kana, Han, Hangul and Thai, which put no spaces between words or glue endings to them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,64}}|[^\W_{_UNSPACED}]{{1,64}}")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]").match
_IS_CYRILLIC = re.compile("[а-я]").match

_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been but by can could d did do does for from had has have he her his how
    i if in into is it its just ll m me my of on or our please re s she should so some such t than that the their them
    then there these they this those to us ve was we were what when where which who why will with would you your
    а бы в во вы да для до же за и из или к как ли мне мой мы на не но о об он от по пожалуйста с со то ты у что это я
    """.split()  # noqa: SIM905
)

_english, _russian = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)
_stemming = threading.Lock()  # a stemmer has one buffer


def terms(text: str) -> list[int]:
    """The text's stems in order, as 32-bit hashes, so that indexes need no shared vocabulary."""
    return [term for word in _WORD.findall(unicodedata.normalize("NFKC", text)) for term in _word_terms(word)]


@lru_cache(maxsize=65536)
def _word_terms(word: str) -> tuple[int, ...]:
    if _IS_UNSPACED(word):
        stems = [*word, *(word[start : start + 2] for start in range(len(word) - 1))]
    else:
        parts = spell(word).casefold().replace("ё", "е").split()
        if len(parts) > 1:
            parts.append("".join(parts))  # "GitHub" also matches "github"
        with _stemming:
            stems = [
                (_russian if _IS_CYRILLIC(part) else _english).stemWord(part)
                for part in parts
                if part not in _STOP_WORDS
            ]
    return tuple(zlib.crc32(stem.encode()) for stem in stems)
