"""Find a simulator by name, and build it."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from turnout_base.extras import missing_extra
from turnout_gate.protocol.errors import SimulatorFault, UnknownSimulator, describe
from turnout_gate.protocol.in_place import InPlace
from turnout_gate.protocol.simulator import Simulator

ENTRY_POINT_GROUP = "turnout.simulators"
SHIPPED = {
    "anm6": "turnout_gate.simulators.anm6:Anm6",
    "cluster": "turnout_gate.simulators.cluster:Cluster",
    "gym-anm": "turnout_gate.simulators.gym_anm:gym_anm",
}
# These take a file or an address, which only an operator's config may give.
CONFIGURABLE = {
    "pandapower": "turnout_gate.simulators.pandapower:Pandapower",
    "remote": "turnout_gate.simulators.remote:Remote",
}
EXTRAS = {"gym_anm": "gym-anm", "pandapower": "pandapower"}  # module: extra


@dataclass(frozen=True)
class Plugin:
    """How to build a simulator: `factory` is an installed one's name, `module:name` or `file.py:name`."""

    factory: str
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    timeout_s: float | None = None

    def build(self) -> Simulator[Any]:
        """Build the simulator, which runs the plug-in's code in this process."""
        simulator = self._call_factory()
        if not isinstance(simulator, Simulator):
            hint = ": it is tried in place, so name it under [in_place]" if isinstance(simulator, InPlace) else ""
            raise SimulatorFault(
                f"{self.factory} gave a {type(simulator).__name__}, not a turnout_gate.Simulator{hint}"
            )
        return simulator

    def build_in_place(self) -> InPlace:
        """Build a system tried in place, as `build` does a simulator."""
        system = self._call_factory()
        if not isinstance(system, InPlace):
            raise SimulatorFault(f"{self.factory} gave a {type(system).__name__}, not a turnout_gate.InPlace")
        return system

    def _call_factory(self) -> object:
        target = self.factory if ":" in self.factory else (CONFIGURABLE | installed()).get(self.factory)
        if target is None or (self.factory in CONFIGURABLE and not self.options):
            raise unknown(self.factory, installed())
        try:
            return _resolve(target)(**self.options)
        except Exception as error:
            module = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
            if module in EXTRAS and (advice := missing_extra("this simulator", module, EXTRAS[module])):
                raise SimulatorFault(advice) from error
            raise SimulatorFault(f"the simulator {self.factory} can't be started: {describe(error)}") from error


def installed() -> dict[str, str]:
    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=ENTRY_POINT_GROUP)} | SHIPPED


def unknown(name: str, known: Mapping[str, object]) -> UnknownSimulator:
    if name in CONFIGURABLE:
        return UnknownSimulator(f"the simulator {name} needs options, so name it under [simulators] in the config")
    return UnknownSimulator(f"there is no simulator named {name!r}; there are {', '.join(sorted(known))}")


def _resolve(target: str) -> Any:
    location, _, attribute = target.rpartition(":")  # the last colon, since a Windows path has one of its own
    if location.endswith(".py"):
        spec = importlib.util.spec_from_file_location(f"turnout_plugin_{Path(location).stem}", location)
        assert spec and spec.loader  # always, for a .py file
        found = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        sys.path.append(str(Path(location).resolve().parent))  # it may import its neighbours, as a script can
        spec.loader.exec_module(found)
    else:
        found = importlib.import_module(location)
    for name in attribute.split("."):
        found = getattr(found, name)
    return found
