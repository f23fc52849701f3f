"""A deprecated tool ranks below its equal. One that has none keeps its place: it is still the way to do its job."""

from collections.abc import Mapping, Sequence

from turnout.catalog.tool import Tool
from turnout_encoders.search.texts import spell
from turnout_encoders.types import Hit

# Shares of a similarity. A successor's longer name and description cost it up to a third; other tools lose more.
_EQUAL, _SUCCESSOR = 0.9, 2 / 3
_BELOW = 0.9  # further than the prior can make up
_VERSION_WORDS = frozenset({"v1", "old", "legacy", "deprecated"})


def demoted(hits: Sequence[Hit], tools: Mapping[str, Tool]) -> Sequence[Hit]:
    current = [hit for hit in hits if not tools[hit.id].deprecated]
    if len(current) == len(hits):
        return hits

    def placed(hit: Hit) -> Hit:
        if not tools[hit.id].deprecated or hit.similarity == 1:  # the query is its very name
            return hit
        equals = [other.similarity for other in current if _is_equal(other, hit, tools)]
        return hit._replace(similarity=min(hit.similarity, _BELOW * max(equals))) if equals else hit

    return [placed(hit) for hit in hits]


def _is_equal(hit: Hit, deprecated: Hit, tools: Mapping[str, Tool]) -> bool:
    if hit.similarity >= _EQUAL * deprecated.similarity:
        return True
    new, old = tools[hit.id], tools[deprecated.id]
    return hit.similarity >= _SUCCESSOR * deprecated.similarity and (
        _words(old.name) - _VERSION_WORDS <= _words(new.name) or new.name in old.description
    )


def _words(name: str) -> set[str]:
    return set(spell(name).lower().split())
