"""Estimate how much likelier each word is in other languages than in English.

No text in another language is needed: the second model's tokenizer holds the frequency of each of its pieces, in a
crawl of a hundred languages.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from turnout_encoders.languages.lexicon import trigrams

_ENGLISH_IN_THE_CRAWL = 0.05  # about: it is what "the" and "and" show
_LEAST_KEPT = 0.3  # of a word's frequency in the crawl, when English's part is taken out
_RARE = 3e-7  # added to each frequency, so that a rare word says little
_WORD = re.compile(r"[^\W\d_]{2,}")
_LATIN_WORD = re.compile("▁([a-z\u00df-\u024f\u1e00-\u1eff]{2,})")


def english_words(tokenizer: Path) -> list[str]:
    """List the whole words of a WordPiece vocabulary, which has the most frequent first."""
    numbers = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    return [word for word in sorted(numbers, key=numbers.get) if word.isascii() and _WORD.fullmatch(word)]


def word_log_odds(corpora: Iterable[Iterable[str]], ranked: Sequence[str], tokenizer: Path) -> dict[str, float]:
    """Compare the crawl behind a unigram tokenizer with English: the mean of the corpora and of a ranked list."""
    by_zipfs_law = {word: 1 / rank for rank, word in enumerate(ranked, 2)}
    sources = [_shares(by_zipfs_law), *(_shares(_count(texts)) for texts in corpora)]
    crawl = _shares(_word_frequencies(tokenizer))
    log_odds = {}
    for word in sorted(set(crawl).union(*sources)):
        english, anywhere = sum(source.get(word, 0) for source in sources) / len(sources), crawl.get(word, 0)
        foreign = max(anywhere - _ENGLISH_IN_THE_CRAWL * english, _LEAST_KEPT * anywhere)
        log_odds[word] = math.log((foreign + _RARE) / (english + _RARE))
    return log_odds


def trigram_log_odds(words: Mapping[str, float]) -> dict[str, float]:
    """Compare the spelling of the words that are likelier in other languages with that of the rest."""
    foreign = Counter(trigram for word, odds in words.items() if odds > 0 for trigram in trigrams(word))
    english = Counter(trigram for word, odds in words.items() if odds <= 0 for trigram in trigrams(word))
    ratio = english.total() / foreign.total()
    return {trigram: math.log(ratio * (foreign[trigram] + 1) / (english[trigram] + 1)) for trigram in foreign + english}


def _count(texts: Iterable[str]) -> Counter[str]:
    return Counter(word for text in texts for word in set(_WORD.findall(text.lower())) if word.isascii())


def _word_frequencies(tokenizer: Path) -> dict[str, float]:
    frequencies: defaultdict[str, float] = defaultdict(float)
    for piece, log_probability in json.loads(tokenizer.read_bytes())["model"]["vocab"]:
        if word := _LATIN_WORD.fullmatch(piece.lower()):
            frequencies[word[1]] += math.exp(log_probability)
    return frequencies


def _shares(counts: Mapping[str, float]) -> dict[str, float]:
    total = sum(counts.values())
    return {word: count / total for word, count in counts.items()}
