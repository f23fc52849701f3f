"""A second opinion that shares no code with the gate: power-grid-model's Newton-Raphson, and its own clipping.

It is built from the network as the cases file gives it, and is itself checked against gym-anm.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from power_grid_model import PowerGridModel, initialize_array

Json = dict[str, Any]
Vector = dict[str, float]


class Oracle:
    def __init__(self, network: Json) -> None:
        self._network = network
        self._devices = [device for device in network["devices"] if device["kind"] != "slack"]
        buses, branches = network["buses"], network["branches"]
        volts = 33e3  # in per-unit terms a transformer at its nominal tap is a line, so one level serves
        ohms = volts**2 / (network["base_mva"] * 1e6)
        self._model = PowerGridModel(
            {
                "node": _table("node", 0, len(buses), u_rated=volts),
                "line": _table(
                    "line",
                    100,
                    len(branches),
                    from_node=[branch["from"] for branch in branches],
                    to_node=[branch["to"] for branch in branches],
                    r1=[branch["r"] * ohms for branch in branches],
                    x1=[branch["x"] * ohms for branch in branches],
                    **{"from_status": 1, "to_status": 1, "c1": 0, "tan1": 0},
                ),
                "source": _table("source", 200, 1, node=0, status=1, u_ref=1.0, sk=1e20),
                "sym_gen": _table(
                    "sym_gen",
                    300,
                    len(self._devices),
                    node=[device["bus"] for device in self._devices],
                    **{"status": 1, "type": 0, "p_specified": 0, "q_specified": 0},
                ),
            }
        )

    def violations(self, states: Sequence[Json]) -> list[Vector | None]:
        """None where the power flow has no solution."""
        power = np.array([[self._power(device, state) for device in self._devices] for state in states]) * 1e6
        update = initialize_array("update", "sym_gen", power.shape[:2])
        update["id"] = 300 + np.arange(len(self._devices))
        update["p_specified"], update["q_specified"] = power[..., 0], power[..., 1]
        result = self._model.calculate_power_flow(
            update_data={"sym_gen": update}, error_tolerance=1e-10, max_iterations=50, continue_on_batch_error=True
        )
        failed = set(self._model.batch_error.failed_scenarios) if self._model.batch_error else set()
        flows = np.maximum(result["line"]["s_from"], result["line"]["s_to"]) / 1e6
        return [
            None if row in failed else self._vector(flows[row].tolist(), result["node"]["u_pu"][row].tolist())
            for row in range(len(states))
        ]

    def _vector(self, flows: list[float], voltages: list[float]) -> Vector:
        excess = {
            f"line:{branch['from']}-{branch['to']}": 100 * flow / branch["rating"] - 100
            for branch, flow in zip(self._network["branches"], flows, strict=True)
        } | {
            f"voltage:{bus['id']}": max(bus["v_min"] - voltage, voltage - bus["v_max"])
            for bus, voltage in zip(self._network["buses"], voltages, strict=True)
            if not bus["slack"]
        }
        return {branch: severity for branch, severity in excess.items() if severity > 0}

    def _power(self, device: Json, state: Json) -> tuple[float, float]:
        name = str(device["id"])
        if device["kind"] == "load":
            return state["loads"][name], state["loads"][name] * device["qp_ratio"]
        # The feasible region, as half-planes a * p + b * q <= c.
        planes = [
            (-1, 0, -device["p_min"]),
            (1, 0, device["p_max"]),
            (0, -1, -device["q_min"]),
            (0, 1, device["q_max"]),
        ]
        for knee, end in [("p_plus", "p_max"), ("p_minus", "p_min")][: 1 + (device["kind"] == "storage")]:
            for sign, at_end, at_knee in ((1, "q_plus", "q_max"), (-1, "q_minus", "q_min")):
                slope = (device[at_end] - device[at_knee]) / (device[end] - device[knee])
                planes.append((-sign * slope, sign, sign * (device[at_knee] - slope * device[knee])))
        if device["kind"] == "generator":
            planes.append((1, 0, state["available"][name]))
        else:
            charge, hours, efficiency = state["soc"][name], self._network["step_hours"], device["efficiency"]
            planes.append((1, 0, efficiency * (charge - device["soc_min"]) / hours))
            planes.append((-1, 0, (device["soc_max"] - charge) / (efficiency * hours)))
        return _project(state["setpoints"][name]["p"], state["setpoints"][name]["q"], planes)


def after(state: Json, arguments: Json) -> Json:
    point = {"p": arguments["p"], "q": arguments["q"]}
    return state | {"setpoints": state["setpoints"] | {str(arguments["device"]): point}}


def _project(p: float, q: float, planes: list[tuple[float, float, float]]) -> tuple[float, float]:
    """The nearest feasible point is the point itself, its foot on one edge, or a corner."""

    def feasible(point: tuple[float, float]) -> bool:
        return all(a * point[0] + b * point[1] <= c + 1e-9 for a, b, c in planes)

    if feasible((p, q)):
        return p, q
    feet = [(p - a * t, q - b * t) for a, b, c in planes if (t := (a * p + b * q - c) / (a * a + b * b)) > 0]
    corners = (
        ((c * e - b * f) / det, (a * f - c * d) / det)
        for (a, b, c), (d, e, f) in combinations(planes, 2)
        if abs(det := a * e - b * d) > 1e-12
    )
    candidates = list(filter(feasible, feet)) or filter(feasible, corners)
    return min(candidates, key=lambda point: (point[0] - p) ** 2 + (point[1] - q) ** 2)


def _table(component: str, first_id: int, count: int, **columns: Any) -> Any:
    table = initialize_array("input", component, count)
    table["id"] = first_id + np.arange(count)
    for column, values in columns.items():
        table[column] = values
    return table
