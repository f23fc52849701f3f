"""What can go wrong in the gate. Each message is one sentence for the user."""


class GateError(Exception):
    """The base of the gate's errors."""


class InvalidState(GateError):
    """A simulator raises this for a state that it can't load."""


class InvalidAction(GateError):
    """A simulator raises this for an action that fits its schema and still makes no sense, such as an unknown node."""


class TooManyRows(GateError):
    """A system tried in place raises this when it has stopped an action that is over `max_rows`."""

    def __init__(self, message: str, effects: dict[str, dict[str, int]] | None = None) -> None:
        super().__init__(message)
        self.effects = effects


class RowsChanged(GateError):
    """An undo can't put its rows back, because they or the rows around them have changed since."""


class NoSolution(GateError):
    """A simulator raises this when the system has no solution, as when a power flow diverges."""


class SimulatorFault(GateError):
    """The simulator couldn't be started, raised, ran out of time, or answered nonsense."""


class Busy(GateError):
    """Others have held the system for longer than an action may wait. Nothing was changed."""


class Overtaken(GateError):
    """A system tried in place raises this when another writer has spoilt the attempt, and a new one may succeed."""


class NotARead(GateError):
    """A view raises this for an action that turns out to write. The gate then starts again on an attempt."""


class InDoubt(GateError):
    """A system tried in place raises this for a commit that may or may not have happened."""


class UnknownSimulator(GateError):
    """No simulator of that name is installed or configured."""


class NotFound(GateError):
    """No such system or admission."""


class Conflict(GateError):
    """The request doesn't fit what has happened to the system since."""


class NotOwner(GateError):
    """The lease or the approval is another caller's, or a caller answered its own request."""


def describe(error: BaseException) -> str:
    """Put an error into words. Only one that isn't the gate's own needs its type's name."""
    return str(error) if isinstance(error, GateError) else f"{type(error).__name__}: {error}"
