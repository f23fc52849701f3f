"""What a tool does, and to what, as its name and the start of its description say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

from turnout.catalog.tool import Tool
from turnout.routing.stand_ins import words
from turnout.routing.stand_ins.words import is_listed_verb, noun, split, stem, verb

MAX_TEXT = 2000  # characters of a description that are read

_PREAMBLE = re.compile(r"\W*(?:(?:use )?this \w+ (?:to )?)?")
# What follows these may be about any other thing: "Delete a user, and all of their sessions".
_CLAUSE_END = re.compile(r"[.,;:!?]\s|\n|\s\(|\s(?:and|but|that|which|so|until|unless|after|before|without|not)\s")


@dataclass(frozen=True, slots=True)
class Job:
    """One reading of a tool. The examples are of `list_user_groups`, "Show the security groups of a member"."""

    verb: str  # get
    named: tuple[str, ...]  # the name's other words: user, group
    things: dict[str, bool]  # those of them that end a phrase, and whether each is a plural: group, True
    acted_on: frozenset[str]  # those, and the description's direct object: security, group
    mentioned: frozenset[str]  # all of these, the source's name and the rest of the description's first clause: member


def same_job(one: Tool, other: Tool) -> bool:
    """Whether some reading of the one agrees with some reading of the other, or both are worded exactly alike."""
    if one.description and (one.name, one.description) == (other.name, other.description):
        return True
    ours, theirs = (_readings(t.source, t.name, t.description[:MAX_TEXT], t.read_only) for t in (one, other))
    return any(_agree(a, b) for a in ours for b in theirs)


def _agree(a: Job, b: Job) -> bool:
    if a.verb != b.verb or not (_covers(a, b) and _covers(b, a)):
        return False
    if _shared(a, b) != _shared(b, a):
        return False  # pdf_to_word and word_to_pdf
    # One may say more of the thing than the other, but not each its own: "the sales forecast", "the weather forecast".
    return a.acted_on <= b.mentioned or b.acted_on <= a.mentioned


def _shared(a: Job, b: Job) -> list[str]:
    """Return the words of both names, in the order of `a`."""
    return [word for word in dict.fromkeys(a.named) if word in b.named]


def _covers(a: Job, b: Job) -> bool:
    """Whether `a` says all that the name of `b` does, and acts on the same things, in the same number."""
    return a.mentioned.issuperset(b.named) and all(
        thing in a.acted_on and a.things.get(thing, plural) == plural for thing, plural in b.things.items()
    )


@lru_cache(maxsize=4096)
def _readings(source: str, name: str, description: str, read_only: bool) -> tuple[Job, ...]:
    named, provider = split(name), split(source)
    while len(named) > 1 and named[0] in provider and not is_listed_verb(named[0]):  # as in brave_web_search
        del named[0]
    clause = split(_CLAUSE_END.split(_PREAMBLE.sub("", description.casefold(), count=1), maxsplit=1)[0])
    jobs = [_job(action, named, clause, provider) for action in _verbs(named, clause, read_only)]
    if _has_light_verb(named):
        # "Create a refund for an order" refunds the order, so any word of the clause may be what it acts on.
        job = _job(verb(named[1]), named[1:], clause, provider)
        jobs.append(replace(job, named=(), things={}, acted_on=job.mentioned))
    return tuple(job for job in jobs if job.acted_on)


def _has_light_verb(name: Sequence[str]) -> bool:
    """Whether the name is like create_refund. To create a list is not to list, nor are several snapshots one."""
    return len(name) == 2 and name[0] in words.LIGHT_VERBS and not (is_listed_verb(name[1]) or words.is_plural(name[1]))


def _verbs(name: Sequence[str], clause: Sequence[str], read_only: bool) -> set[str]:
    """Return what the tool's verb may be. A name may have it anywhere, or leave it to the description."""
    described = _opening_verb(clause)
    in_both = {described}.intersection(map(verb, name))
    if listed := [verb(word) for word in name if is_listed_verb(word)]:
        return {listed[0], *in_both}
    if described == "get":
        return {"get"}
    guesses = in_both or {described, *map(verb, name[:1])} - {""}
    return guesses | {"get"} if read_only else guesses


def _opening_verb(clause: Sequence[str]) -> str:
    """Return a description's first word as a verb. One that opens as "The price of..." does is of a tool that gets."""
    opening = next((word for word in clause if word in words.FILLER_OF_READS or not word.endswith("ly")), "")
    if opening in words.ARTICLES or opening in words.FILLER_OF_READS or stem(opening) in words.GETTING:
        return "get"
    return verb(opening)


def _job(action: str, name: Sequence[str], clause: Sequence[str], provider: Sequence[str]) -> Job:
    if action == "get" and clause and stem(clause[0]) in words.GETTING:
        clause = clause[1:]
    in_name, in_clause = _phrases(name, action), _phrases(clause, action)
    direct = [word for phrase in in_clause[:1] for word in phrase]
    in_name = in_name or in_clause[:1]  # a bare `search` leaves its object to the description
    things = {noun(last): words.is_plural(last) for phrase in in_name for last in _heads(phrase)}
    if name and verb(name[0]) != action:  # pods_get is named after its collection, and may get one pod
        things |= {noun(word): words.is_plural(word) for word in direct if noun(word) in things}
    if action == "get" and "list" in name:
        things |= dict.fromkeys([*things][:1], True)
    # A particle goes last, so that turn_on_light is turn_light_on.
    named = tuple(sorted((noun(word) for phrase in in_name for word in phrase), key=words.PARTICLES.__contains__))
    said = [noun(word) for phrase in in_clause for word in phrase]
    if action == "delete" or (action == "create" and "to" in clause):
        # To add a user to a group, or remove one from it, is not to add or remove a user, whatever the tool is called.
        named = (*named, *said)
    acted_on = frozenset((*things, *(noun(word) for word in direct if not word.endswith(("ed", "ing", "ly")))))
    return Job(action, named, things, acted_on, frozenset((*named, *said, *map(noun, provider))))


def _phrases(text: Sequence[str], action: str) -> list[list[str]]:
    """Return the words that say something, less the verb, in the runs that prepositions part."""
    place = next((place for place, word in enumerate(text) if verb(word) == action), len(text))
    filler = words.FILLER | words.FILLER_OF_READS if action == "get" else words.FILLER
    telling = [word for word in (*text[:place], *text[place + 1 :]) if word not in filler]
    return [list(run) for parts, run in groupby(telling, words.PREPOSITIONS.__contains__) if not parts]


def _heads(phrase: Sequence[str]) -> list[str]:
    """Return the phrase's last noun, if it has one."""
    return [word for word in phrase if word not in words.PARTICLES][-1:]
