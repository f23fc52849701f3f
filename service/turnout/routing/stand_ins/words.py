"""The words of a tool's name and description, with synonyms made one.

A word that is on no list here matches only itself. So a gap in a list costs a stand-in, and selects no wrong tool.
"""

from functools import lru_cache

import Stemmer

from turnout_encoders.search.texts import spell

# Each line's first word stands for the rest.
_VERBS = """
    get fetch retrieve read list show view describe lookup
    search find
    create add make generate place
    update edit modify change patch set
    delete remove erase
    send deliver post dispatch
    convert conversion
    validate verify check
    calculate compute
    stop halt shutdown
    start
    restart reboot
    pause suspend
    resume unpause
    block ban
    run execute
    grant give
    buy purchase
    book reserve
    enable activate
    disable deactivate
    turn switch
    write save
"""
_NOUNS = """
    email mail
    folder directory dir
    image picture photo
    page webpage url link
    web internet
    event meeting appointment
    issue ticket
    location place
    info information detail metadata
    price quote
    repository repo
    database db
    instance vm
    money funds
    parcel shipment
"""

ARTICLES = frozenset({"a", "an", "the"})
PREPOSITIONS = frozenset("of for to from in into at by with about through via using as between within".split())  # noqa: SIM905
PARTICLES = frozenset({"on", "off", "up", "down", "out"})
# These say nothing of what a tool does, or to what.
FILLER = ARTICLES | frozenset("s its their my your or one specified specific given existing new v1 v2 v3".split())  # noqa: SIM905
# Nor do these, of a tool that only gets something: but to delete the latest backup is not to delete a backup.
FILLER_OF_READS = frozenset("all available current latest recent daily detailed list content contents data".split())  # noqa: SIM905
# A description that opens with one of these is of a tool that gets something. In a name they may not be: return_order.
GETTING = frozenset({"return", "provid", "display", "obtain", "look", "download"})
# To issue a refund is to refund.
LIGHT_VERBS = frozenset({"create", "make", "issue", "process", "take", "initiate", "perform"})


def split(text: str) -> list[str]:
    """Return the words of a name or a sentence, in lower case."""
    return spell(text).casefold().split()


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """Return a word's stem. A participle keeps its ending: "a locked account" says nothing of locking one."""
    if word.endswith("ed"):
        return word
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # a stemmer can't be shared between threads


def _synonyms(lines: str) -> dict[str, str]:
    return {stem(word): line.split()[0] for line in lines.strip().splitlines() for word in line.split()}


_SAME_VERBS, _SAME_NOUNS = _synonyms(_VERBS), _synonyms(_NOUNS)


def is_listed_verb(word: str) -> bool:
    return stem(word) in _SAME_VERBS


def verb(word: str) -> str:
    """Return the one form that a verb shares with its synonyms."""
    return _SAME_VERBS.get(stem(word), stem(word))


def noun(word: str) -> str:
    """Return the one form that any other word shares with its synonyms."""
    return _SAME_NOUNS.get(stem(word), stem(word))


def is_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us"))
