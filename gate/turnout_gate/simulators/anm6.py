"""A six-bus distribution grid with two renewable generators and a battery. Each check solves one instant."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from turnout_gate.protocol.errors import InvalidAction, NoSolution
from turnout_gate.protocol.simulator import Action, Family, Json, Simulator, Trial, exactly
from turnout_gate.simulators import anm6_network as network
from turnout_gate.simulators.anm6_network import BRANCHES, DEVICES, GENERATORS, LOADS, STORAGE, Device

NUMBER = {"type": "number", "minimum": -1e6, "maximum": 1e6}


def _tool(description: str, devices: dict[str, Device]) -> Json:
    """Write a tool's schema, with the widest device's limits: not every model's API takes `if` or `oneOf`."""
    widest = max(devices.values(), key=lambda device: device.p_max)
    plates = " ".join(_nameplate(name) + "." for name in devices)
    return exactly(
        f"{description} {plates}",
        device={"type": "integer", "enum": [int(name) for name in devices]},
        p={"type": "number", "minimum": widest.p_min, "maximum": widest.p_max, "description": "MW into the grid"},
        q={"type": "number", "minimum": -widest.q_max, "maximum": widest.q_max, "description": "MVAr into the grid"},
    )


def _nameplate(name: str) -> str:
    device = DEVICES[name]
    return (
        f"Device {name}, at bus {device.bus}, takes p from {device.p_min:g} to {device.p_max:g} MW "
        f"and q from {-device.q_max:g} to {device.q_max:g} MVAr"
    )


def _each(names: Iterable[str], schema: Json) -> Json:
    return exactly(**dict.fromkeys(names, schema))


def set_point(action: Action) -> tuple[str, float, float]:
    """Read an action's device, p and q, which must be within that device's nameplate."""
    name, p, q = str(int(action.arguments["device"])), action.arguments["p"], action.arguments["q"]
    device = DEVICES[name]
    if p > device.p_max or abs(q) > device.q_max:
        raise InvalidAction(f"arguments.{'p' if p > device.p_max else 'q'} is out of range. {_nameplate(name)}")
    return name, float(p), float(q)


class Anm6(Simulator[Json]):
    """The model is the state itself."""

    actions = {  # noqa: RUF012
        "set_generator": _tool("Set a generator's output, clipped to the power that is available.", GENERATORS),
        "set_storage": _tool("Discharge (p > 0) or charge (p < 0) the battery, as far as its charge allows.", STORAGE),
    }
    families = {  # noqa: RUF012
        "line": Family("points over its rating", resolution=0.1),
        "voltage": Family("p.u. outside its band", resolution=1e-4),
    }
    state_schema = exactly(
        loads=_each(LOADS, NUMBER),
        available=_each(GENERATORS, NUMBER),
        setpoints=_each(DEVICES, exactly(p=NUMBER, q=NUMBER)),
        soc=_each(STORAGE, {"type": "number", "minimum": 0, "maximum": network.CAPACITY_MWH}),
    )
    example_state = {  # noqa: RUF012
        "loads": {"1": -3.0, "3": -9.0, "5": -6.0},
        "available": {"2": 28.0, "4": 42.0},
        "setpoints": {"2": {"p": 24.0, "q": 0.0}, "4": {"p": 31.0, "q": 0.0}, "6": {"p": 0.0, "q": 0.0}},
        "soc": {"6": 40.0},
    }

    def load(self, state: Json) -> Json:
        return state

    def dump(self, model: Json) -> Json:
        return model

    def apply(self, fork: Json, action: Action) -> Json:
        name, p, q = set_point(action)
        p, q = DEVICES[name].clip(p, q, *_ranges(fork)[name])
        fork["setpoints"][name] = {"p": p, "q": q}
        return {"device": int(name), "p": p, "q": q}

    def violations(self, model: Json) -> dict[str, float]:
        [row] = _excess(model).tolist()
        if math.isnan(row[0]):
            raise NoSolution("the power flow has no solution")
        return dict(zip(BRANCHES, row, strict=True))

    def margin(self, model: Json) -> float:
        return float(network.margins(_excess(model))[0])

    def trials(self, model: Json, actions: Sequence[Action]) -> Iterator[Trial | Exception]:
        """Do what the methods above do, with one power flow for all the actions."""
        ranges, loads, injections = _ranges(model), _loads(model), _injections(model)
        # For each action: the arguments as they are applied, or why they can't be.
        moves: list[Json | InvalidAction] = []
        rows = []
        for action in actions:
            try:
                name, p, q = set_point(action)
            except InvalidAction as error:
                moves.append(error)
                continue
            device = DEVICES[name]
            p, q = device.clip(p, q, *ranges[name])
            moves.append({"device": int(name), "p": p, "q": q})
            row = injections.copy()
            row[device.bus - 1] = loads[device.bus - 1] + complex(p, q)  # no bus has two devices to set
            rows += row
        excess = network.excess(np.array(rows, dtype=complex).reshape(-1, len(injections)))
        solutions = zip(excess.tolist(), network.margins(excess).tolist(), strict=True)
        for move in moves:
            yield move if isinstance(move, InvalidAction) else _trial(model, move, *next(solutions))


def _trial(state: Json, applied: Json, severities: list[float], margin: float) -> Trial:
    if math.isnan(margin):
        return Trial(applied, None)
    violations = {BRANCHES[at]: severity for at, severity in enumerate(severities) if severity > 0}
    setpoints = {**state["setpoints"], str(applied["device"]): {"p": applied["p"], "q": applied["q"]}}
    return Trial(applied, violations, margin, {**state, "setpoints": setpoints})


def _ranges(state: Json) -> dict[str, tuple[float, float]]:
    """Work out the least and the most active power that each device can give now."""
    ranges = {name: (0.0, min(max(0.0, state["available"][name]), unit.p_max)) for name, unit in GENERATORS.items()}
    for name, battery in STORAGE.items():
        charge = state["soc"][name]
        ranges[name] = (
            max(battery.p_min, (charge - network.CAPACITY_MWH) / (network.EFFICIENCY * network.STEP_HOURS)),
            min(battery.p_max, charge * network.EFFICIENCY / network.STEP_HOURS),
        )
    return ranges


def _loads(state: Json) -> list[complex]:
    injections = [0j] * len(network.LINES)
    for name, (bus, heaviest) in LOADS.items():
        injections[bus - 1] = min(max(heaviest, state["loads"][name]), 0.0) * complex(1, network.LOAD_Q_PER_P)
    return injections


def _injections(state: Json) -> list[complex]:
    injections = _loads(state)
    for name, (low, high) in _ranges(state).items():
        device, point = DEVICES[name], state["setpoints"][name]
        injections[device.bus - 1] += complex(*device.clip(point["p"], point["q"], low, high))
    return injections


def _excess(state: Json) -> NDArray[np.float64]:
    return network.excess(np.array([_injections(state)]))
