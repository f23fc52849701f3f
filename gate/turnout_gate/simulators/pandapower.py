"""An operator's own pandapower network. A state says only what differs from the network's file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandapower

from turnout_gate.protocol.errors import InvalidAction, InvalidState, NoSolution, SimulatorFault
from turnout_gate.protocol.simulator import Action, Family, Json, Simulator, exactly

NUMBER, BOOLEAN = {"type": "number", "minimum": -1e9, "maximum": 1e9}, {"type": "boolean"}
VOLTAGE = {"type": "number", "minimum": 0.5, "maximum": 1.5}
TAP = {"type": "integer", "minimum": -1000, "maximum": 1000}
POWER = {"p_mw": NUMBER, "q_mvar": NUMBER}

# What a state may set: table, column.
COLUMNS: dict[str, dict[str, Json]] = {
    "load": {**POWER, "in_service": BOOLEAN},
    "sgen": {**POWER, "in_service": BOOLEAN},
    "storage": {**POWER, "in_service": BOOLEAN},
    "gen": {"p_mw": NUMBER, "vm_pu": VOLTAGE, "in_service": BOOLEAN},
    "ext_grid": {"vm_pu": VOLTAGE, "in_service": BOOLEAN},
    "shunt": {"step": TAP, "in_service": BOOLEAN},
    "line": {"in_service": BOOLEAN},
    "trafo": {"tap_pos": TAP, "in_service": BOOLEAN},
    "trafo3w": {"tap_pos": TAP, "in_service": BOOLEAN},
    "switch": {"closed": BOOLEAN},
}
# What an agent may set: tool, then its table, columns and description.
TOOLS = {
    "set_generator": ("gen", ["p_mw"], "Set a generator's active power."),
    "set_generator_voltage": ("gen", ["vm_pu"], "Set the voltage that a generator holds at its bus."),
    "set_static_generator": ("sgen", ["p_mw", "q_mvar"], "Set a static generator's power."),
    "set_storage": ("storage", ["p_mw", "q_mvar"], "Charge (p_mw > 0) or discharge a storage unit."),
    "set_tap": ("trafo", ["tap_pos"], "Move a transformer's tap."),
    "set_line": ("line", ["in_service"], "Put a line in or out of service."),
    "set_switch": ("switch", ["closed"], "Close or open a switch."),
}
RANGES = {
    "p_mw": ("min_p_mw", "max_p_mw"),
    "q_mvar": ("min_q_mvar", "max_q_mvar"),
    "tap_pos": ("tap_min", "tap_max"),
}


@dataclass
class Case:
    state: Json
    excess: dict[str, float] | None = None  # None until the power flow is solved
    margin: float = 0.0


class Pandapower(Simulator[Case]):
    families = {  # noqa: RUF012
        **dict.fromkeys(("line", "trafo", "trafo3w"), Family("points over its rating", resolution=0.1)),
        "voltage": Family("p.u. outside its band", resolution=1e-4),
        "ext_grid": Family("MW outside its range", resolution=0.01),
        "unsupplied": Family("MW of load cut off"),
    }
    example_state = {}  # noqa: RUF012

    def __init__(self, network: str, power_flow: Json | None = None) -> None:
        """Load `network`, a file from `pandapower.to_json`, which can run code. `power_flow` goes to `runpp`."""
        try:
            self._net = net = pandapower.from_json_string(Path(network).read_text(encoding="utf-8-sig"), convert=True)
        except (AttributeError, ValueError, UserWarning) as error:  # all are its ways of rejecting a file
            raise SimulatorFault(f"{network} holds no network saved by pandapower.to_json ({error})") from error
        # Never from the last results: a check must not depend on the one before it.
        self._options = {"enforce_q_lims": True, "numba": False, **(power_flow or {}), "init": "auto"}
        tables = {table: columns for table, columns in COLUMNS.items() if len(net[table])}
        self._file = {table: net[table].copy() for table in tables}
        self.state_schema = _some({table: _rows(columns) for table, columns in tables.items()})
        self.actions = {
            tool: exactly(description, index=self._index(table), **{name: tables[table][name] for name in columns})
            for tool, (table, columns, description) in TOOLS.items()
            if table in tables
        }

    def load(self, state: Json) -> Case:
        for table, rows in state.items():
            for index in rows:
                if int(index) not in self._file[table].index:
                    raise InvalidState(f"state.{table}: the network has no {table} {index}")
        return Case(state)

    def dump(self, model: Case) -> Json:
        return model.state

    def apply(self, fork: Case, action: Action) -> None:
        table, columns, _ = TOOLS[action.tool]
        index = int(action.arguments["index"])
        element = self._file[table].loc[index]
        for column in columns:
            value = action.arguments[column]
            if column in RANGES:
                low, high = (_limit(element.get(name), math.nan) for name in RANGES[column])
                if value < low or value > high:
                    raise InvalidAction(f"arguments.{column}: {table} {index} takes from {low:g} to {high:g}")
            fork.state.setdefault(table, {}).setdefault(str(index), {})[column] = value
        fork.excess = None

    def violations(self, model: Case) -> dict[str, float]:
        if model.excess is None:
            model.excess, model.margin = self._solve(model.state)
        return model.excess

    def margin(self, model: Case) -> float:
        self.violations(model)
        return model.margin

    def _index(self, table: str) -> Json:
        indexes = sorted(map(int, self._file[table].index))
        if indexes[-1] - indexes[0] + 1 == len(indexes):
            return {"type": "integer", "minimum": indexes[0], "maximum": indexes[-1]}
        return {"type": "integer", "enum": indexes}

    def _solve(self, state: Json) -> tuple[dict[str, float], float]:
        """Run the power flow. Return how far each branch is past its limit, and the margin."""
        net = self._net
        for table, rows in self._file.items():
            net[table] = rows.copy()
            for index, values in state.get(table, {}).items():
                for column, value in values.items():
                    net[table].at[int(index), column] = value
        try:
            pandapower.runpp(net, **self._options)
        except pandapower.LoadflowNotConverged as error:
            raise NoSolution("the power flow has no solution") from error
        excess, rooms = _unsupplied(net), []
        for branch, past, span in _limits(net):
            excess[branch] = round(past, 8)
            if 0 < span < math.inf:
                rooms.append(min(1.0, max(0.0, -past / span)))
        return excess, sum(rooms) / max(1, len(rooms))


def _limits(net: Any) -> Iterator[tuple[str, float, float]]:
    """Yield each live branch, how far it is past its limit, and the most room that it could have."""
    live = set(net.res_bus.index[net.res_bus.vm_pu.notna()])  # whatever is cut off has NaN for a result
    for table, end in (("line", "from_bus"), ("trafo", "hv_bus"), ("trafo3w", "hv_bus")):
        for row, loading in _results(net, table, "loading_percent"):
            if math.isnan(loading) and (getattr(row, end) not in live or not _connected(net, table, row)):
                continue
            rating = _limit(getattr(row, "max_loading_percent", None), 0.0) or 100.0
            yield f"{table}:{row.Index}", loading - rating, rating
    for family, table, column, lowest, highest in (
        ("voltage", "bus", "vm_pu", 0.9, 1.1),
        ("ext_grid", "ext_grid", "p_mw", -math.inf, math.inf),
    ):
        for row, value in _results(net, table, column):
            low = _limit(getattr(row, f"min_{column}", None), lowest)
            high = _limit(getattr(row, f"max_{column}", None), highest)
            if getattr(row, "bus", row.Index) in live and (low, high) != (-math.inf, math.inf):
                yield f"{family}:{row.Index}", max(low - value, value - high), (high - low) / 2


def _results(net: Any, table: str, column: str) -> Iterator[tuple[Any, float]]:
    if len(net[table]):
        results = net[f"res_{table}"][column].loc[net[table].index].tolist()
        yield from ((row, value) for row, value in zip(net[table].itertuples(), results, strict=True) if row.in_service)


def _connected(net: Any, table: str, row: Any) -> bool:
    kind = {"line": "l", "trafo": "t", "trafo3w": "t3"}[table]
    return bool(net.switch.closed[(net.switch.et == kind) & (net.switch.element == row.Index)].all())


def _unsupplied(net: Any) -> dict[str, float]:
    """Measure the load that is cut off. Otherwise opening a feeder would look like a cure for its overload."""
    loads = net.load[net.load.in_service & net.load.bus.map(net.res_bus.vm_pu).isna()]
    lost = (loads.p_mw * loads.scaling).abs().groupby(loads.bus).sum()
    return {f"unsupplied:{bus}": float(power) for bus, power in lost.items()}


def _limit(value: float | None, default: float) -> float:
    return default if value is None or math.isnan(value) else float(value)


def _some(properties: Json) -> Json:
    return exactly(**properties) | {"required": []}


def _rows(columns: Json) -> Json:
    return {"type": "object", "propertyNames": {"pattern": "^(0|[1-9][0-9]*)$"}, "additionalProperties": _some(columns)}
