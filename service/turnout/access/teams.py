"""Which of the gate's decisions and leases a caller may see."""

from collections import defaultdict
from collections.abc import Sequence

from turnout.access.caller import DEFINITIONS_OWNER, Caller
from turnout.access.credentials import Token, owner_of
from turnout.errors import Forbidden
from turnout_gate import Entry
from turnout_gate.live.decision import DEFAULT_TEAM, Admission
from turnout_gate.live.undo import Changes


class Teams:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self._teams_of_owner: dict[str | None, set[str | None]] = defaultdict(set)
        for token in tokens:
            self._teams_of_owner[owner_of(token)].add(token.team)

    def sees(self, caller: Caller, record: Entry | Admission | Changes) -> bool:
        """Tell whether a decision or a lease is the caller's team's, and about a server that its token may use."""
        if record.owner == DEFINITIONS_OWNER:  # a server's definitions are shared, as a catalog is
            return caller.sees_source(record.system) and (caller.team is None or caller.sources is not None)
        is_a_call = isinstance(record, Entry) and record.action.tool.startswith(f"{record.system}/")
        if is_a_call and not caller.sees_source(record.system):
            return False
        if caller.oversees_all:
            return True
        if record.team is not None:
            return record.team == (caller.team or DEFAULT_TEAM)
        # The record was stored without its team, so go by its owner's name, unless several teams have that name.
        return record.owner == caller.owner or self._teams_of_owner.get(record.owner, {None}) == {caller.team}

    def check(self, caller: Caller, record: Entry | Admission | Changes) -> None:
        if not self.sees(caller, record):
            raise Forbidden("this decision belongs to another team, or to a source that the token may not use")
