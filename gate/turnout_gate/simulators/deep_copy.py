"""Put any Python simulator behind the gate, by deep-copying it."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from turnout_gate.protocol.simulator import Action, Family, Json, Model, Simulator


@dataclass(kw_only=True)
class DeepCopy(Simulator[Model]):
    """A simulator made of an object and a few functions. They see only copies of `original`, which never changes.

    >>> from turnout_gate import Action, Checker, DeepCopy, exactly
    >>> class Boiler:
    ...     def vent(self, seconds):
    ...         self.bar -= seconds / 10
    >>> boiler = DeepCopy(
    ...     original=Boiler(),
    ...     actions={"vent": exactly("Let off steam.", seconds={"type": "number"})},
    ...     restore=lambda boiler, state: setattr(boiler, "bar", state["bar"]),
    ...     save=lambda boiler: {"bar": boiler.bar},
    ...     step=lambda boiler, action: boiler.vent(**action.arguments),
    ...     measure=lambda boiler: {"pressure:high": boiler.bar - 10},
    ... )
    >>> Checker(boiler).check({"bar": 12}, Action("vent", {"seconds": 10})).after
    {'pressure:high': 1.0}
    """

    original: Model
    actions: Mapping[str, Json]
    restore: Callable[[Model, Json], object]  # put a copy into a state
    save: Callable[[Model], Json]
    step: Callable[[Model, Action], Json | None]  # as Simulator.apply
    measure: Callable[[Model], Mapping[str, float]]  # as Simulator.violations
    room: Callable[[Model], float] | None = None  # as Simulator.margin
    families: Mapping[str, Family] = field(default_factory=dict)
    state_schema: Json | None = None
    example_state: Json | None = None

    def load(self, state: Json) -> Model:
        model = self.fork(self.original)
        self.restore(model, state)
        return model

    def dump(self, model: Model) -> Json:
        return self.save(model)

    def fork(self, model: Model) -> Model:
        return copy.deepcopy(model)

    def apply(self, fork: Model, action: Action) -> Json | None:
        return self.step(fork, action)

    def violations(self, model: Model) -> Mapping[str, float]:
        return self.measure(model)

    def margin(self, model: Model) -> float:
        return self.room(model) if self.room else 0.0
