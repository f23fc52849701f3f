"""Who owns what a token asks of the gate, and which teams may see it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from turnout.config.settings import Token
from turnout.errors import Forbidden
from turnout.routing.caller import Caller


class Owned(Protocol):
    """A decision or a lease."""

    @property
    def owner(self) -> str | None: ...

    @property
    def team(self) -> str | None: ...


class Teams:
    def __init__(self, tokens: Sequence[Token]) -> None:
        teams = defaultdict(set)
        for token in tokens:
            teams[token.name].add(token.team)
        self._shared_names = {name for name in teams if name and len(teams[name]) > 1}
        self._by_owner = {self.owner(token): token.team for token in tokens}

    def owner(self, token: Token) -> str:
        """Name a token's owner. It goes by `name`, so that a named token can be replaced."""
        if token.name in self._shared_names:
            return f"{token.name} (team {token.team})" if token.team else f"{token.name} (no team)"
        return token.name or f"token:{digest(token.token.get_secret_value())[:8]}"

    def sees(self, caller: Caller, record: Owned) -> bool:
        """Whether it is the caller's team's. An operator without a team sees all."""
        if caller.oversees_all:
            return True
        if record.team is not None:
            return record.team == caller.team
        # It is the default team's, or was stored without its team. Then a name that teams share could be anyone's.
        return record.owner not in self._shared_names and self._by_owner.get(record.owner or "") == caller.team

    def check(self, caller: Caller, record: Owned) -> None:
        if not self.sees(caller, record):
            raise Forbidden("this decision belongs to another team")


def digest(secret: str) -> str:
    """Its first eight digits tell tokens apart in the store, and are too few to confirm a guess at one."""
    return hashlib.sha256(secret.encode()).hexdigest()
