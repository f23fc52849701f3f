"""Finding an index's rows by id, name or filter."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from turnout_encoders.search.nearest import Mask, Rows
from turnout_encoders.types import Document, Filter

_NOT_A_LETTER = re.compile(r"[\W_]+")


class Directory:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._ids = {document.id: row for row, document in enumerate(documents) if document.team is None}
        own = [(document.team, document.id, row) for row, document in enumerate(documents) if document.team]
        self._own_by_id = _group((id_, row) for _, id_, row in own)
        self.shared = np.array([document.team is None for document in documents], bool)
        self._seen_by = {team: self.shared.copy() for team in {team for team, _, _ in own}}
        for team, id_, row in own:
            self._seen_by[team][[self._ids[id_], row]] = False, True
        self._names = _group((_letters(document.name), row) for row, document in enumerate(documents))
        self._longest_name = max((len(document.name) for document in documents), default=0)
        self.sources = _arrays(_group((document.source, row) for row, document in enumerate(documents)))
        self._tags = _arrays(_group((tag, row) for row, document in enumerate(documents) for tag in document.tags))
        self._read_only = np.array([document.read_only for document in documents], bool)

    def rows(self, ids: Iterable[str]) -> list[int]:
        """Each id's shared row, and those of the teams that have their own. `allowed` leaves at most one of them."""
        known = [id_ for id_ in dict.fromkeys(ids) if id_ in self._ids]
        return [row for id_ in known for row in (self._ids[id_], *self._own_by_id.get(id_, ()))]

    def named(self, text: str) -> tuple[list[int], list[int]]:
        """The tools whose name or id is this text, and those whose name it is but for case and separators."""
        text = text.strip()
        spelled = self._names.get(_letters(text), []) if len(text) <= 2 * self._longest_name + 8 else []
        return self.rows([text]) + [row for row in spelled if self._documents[row].name == text], spelled

    def allowed(self, wanted: Filter) -> Mask:
        allowed = self._seen_by.get(wanted.team or "", self.shared).copy()
        if wanted.read_only:
            allowed &= self._read_only
        for groups, keys in ((self.sources, wanted.sources), (self._tags, wanted.tags)):
            if keys:
                matched = np.zeros_like(allowed)
                for key in groups.keys() & keys:
                    matched[groups[key]] = True
                allowed &= matched
        if wanted.exclude:
            allowed[self.rows(wanted.exclude)] = False
        return allowed


def _letters(name: str) -> str:
    return _NOT_A_LETTER.sub("", name).casefold() or name


def _group(pairs: Iterable[tuple[str, int]]) -> Mapping[str, list[int]]:
    groups = defaultdict(list)
    for key, row in pairs:
        groups[key].append(row)
    return groups


def _arrays(groups: Mapping[str, list[int]]) -> Mapping[str, Rows]:
    return {key: np.array(rows) for key, rows in groups.items()}
