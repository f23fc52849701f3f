"""The real gym-anm simulator behind the deep-copy adapter, with the states, actions and branches of `anm6`."""

import warnings
from typing import Any

from gym_anm.envs.anm6_env.network import network
from gym_anm.simulator import Simulator as AnmSimulator

from turnout_gate.protocol.errors import NoSolution
from turnout_gate.protocol.simulator import Action, Json
from turnout_gate.simulators.anm6 import Anm6, set_point
from turnout_gate.simulators.anm6_network import DEVICES, GENERATORS, LOADS, STEP_HOURS, STORAGE, V_BAND
from turnout_gate.simulators.deep_copy import DeepCopy


def gym_anm() -> DeepCopy[Any]:
    return DeepCopy(
        original=AnmSimulator(network, delta_t=STEP_HOURS, lamb=100),
        actions=Anm6.actions,
        restore=_restore,
        save=_save,
        step=_step,
        measure=_measure,
        room=_room,
        families=Anm6.families,
        state_schema=Anm6.state_schema,
        example_state=Anm6.example_state,
    )


def _restore(grid: Any, state: Json) -> None:
    def by_id(values: Json) -> dict[int, float]:
        return {int(name): value for name, value in values.items()}

    def set_charge() -> None:
        for device, charge in by_id(state["soc"]).items():
            grid.devices[device].soc = charge / grid.baseMVA

    p, q = (by_id({name: point[axis] for name, point in state["setpoints"].items()}) for axis in "pq")
    set_charge()
    with warnings.catch_warnings(action="ignore"):  # of singular matrices, on the way to divergence
        grid.transition(by_id(state["loads"]), by_id(state["available"]), p, q)
    set_charge()  # a transition drains the battery, and the gate judges one instant


def _save(grid: Any) -> Json:
    def read(name: str, quantity: str) -> float:
        return round(float(getattr(grid.devices[int(name)], quantity)) * float(grid.baseMVA), 6)

    return {
        "loads": {name: read(name, "p") for name in LOADS},
        "available": {name: read(name, "p_pot") for name in GENERATORS},
        "setpoints": {name: {"p": read(name, "p"), "q": read(name, "q")} for name in DEVICES},
        "soc": {name: read(name, "soc") for name in STORAGE},
    }


def _step(grid: Any, action: Action) -> Json:
    name, p, q = set_point(action)
    state = _save(grid)
    state["setpoints"][name] = {"p": p, "q": q}
    _restore(grid, state)
    return {"device": int(name), **_save(grid)["setpoints"][name]}  # gym-anm clips without saying so


def _measure(grid: Any) -> dict[str, float]:
    if not grid.pfe_converged:  # its results are then garbage
        raise NoSolution("the power flow has no solution")
    excess = {}
    for (start, end), line in grid.branches.items():
        flow = max(abs(complex(line.p_from, line.q_from)), abs(complex(line.p_to, line.q_to)))
        excess[f"line:{start}-{end}"] = 100 * flow / line.rate - 100
    for number, bus in grid.buses.items():
        if not bus.is_slack:
            excess[f"voltage:{number}"] = max(bus.v_min - abs(bus.v), abs(bus.v) - bus.v_max)
    return excess


def _room(grid: Any) -> float:
    rooms = [-excess / (100 if branch.startswith("line") else V_BAND) for branch, excess in _measure(grid).items()]
    return sum(max(0.0, room) for room in rooms) / len(rooms)
