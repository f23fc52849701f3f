"""The interface of a simulator: a few small methods over a model of the user's own choosing."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from turnout_gate.protocol.errors import NoSolution

Json = dict[str, Any]
Model = TypeVar("Model")


@dataclass(frozen=True, slots=True)
class Action:
    tool: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Family:
    """Branches that share a unit. A branch's id is `<family>:<anything>`."""

    unit: str = "over its limit"  # follows a number in a reason: "would rise from 2 to 3 <unit>"
    resolution: float = 0.0  # the smallest rise that is more than the simulator's noise
    digits: int = 3  # significant ones, in a reason


class Trial(NamedTuple):
    """What one action did to a fork."""

    applied: Json  # the arguments as simulated
    violations: Mapping[str, float] | None  # None: the system has no solution
    margin: float = 0.0
    state: Json | None = None


class Simulator(ABC, Generic[Model]):
    actions: Mapping[str, Json]  # for each tool, the JSON Schema of its arguments
    families: Mapping[str, Family] = {}
    state_schema: Json | None = None
    example_state: Json | None = None  # for `turnout check-simulator`

    @abstractmethod
    def load(self, state: Json) -> Model:
        """Build a model from a state that fits `state_schema`, or raise InvalidState."""

    @abstractmethod
    def dump(self, model: Model) -> Json:
        """Give the state that `load` turns into this model."""

    @abstractmethod
    def apply(self, fork: Model, action: Action) -> Json | None:
        """Change the fork by an action that fits its schema, or raise InvalidAction.

        Return the arguments that were really used, if they differ from those given.
        """

    @abstractmethod
    def violations(self, model: Model) -> Mapping[str, float]:
        """Measure how far each branch is past its limit, or raise NoSolution. Zero or less is no violation."""

    def fork(self, model: Model) -> Model:
        """Make a copy that can be changed while the model stays as it is."""
        return self.load(plain(self.dump(model)))

    def margin(self, model: Model) -> float:
        """Measure the mean relative room left to the limits, from 0 to 1. Only the reward of a `pass` uses it."""
        return 0.0

    def observe_state(self, system: str) -> Json | None:
        """Read the named system's real state, if this simulator can. The gate asks when the system is stale."""
        return None

    def trials(self, model: Model, actions: Sequence[Action]) -> Iterable[Trial | Exception]:
        """Try each action on a fork of its own. Override this where many can be solved at once."""
        for action in actions:
            try:
                yield self._trial(self.fork(model), action)
            except Exception as error:
                yield error

    def _trial(self, fork: Model, action: Action) -> Trial:
        applied = action.arguments
        try:
            used = self.apply(fork, Action(action.tool, plain(action.arguments)))
            if used is not None:
                applied = plain(used)
            return Trial(applied, self.violations(fork), self.margin(fork), plain(self.dump(fork)))
        except NoSolution:
            return Trial(applied, None)


def plain(value: Json) -> Json:
    """Copy a value deeply, through JSON. Raises ValueError or TypeError for what JSON can't hold."""
    copy: Json = json.loads(json.dumps(value, allow_nan=False))
    return copy


def exactly(description: str | None = None, /, **properties: Json) -> Json:
    """Write the JSON Schema of an object with these properties and no others."""
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return {"description": description, **schema} if description else schema
