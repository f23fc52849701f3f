"""Admission: try an action on a fork of a simulator, and let it through only if no violation is new or worse."""

from importlib import import_module
from typing import TYPE_CHECKING

from turnout_gate.checking.checker import Check, Checker
from turnout_gate.checking.reward import advantages, episode_return
from turnout_gate.checking.training import ProcessReward
from turnout_gate.databases import Database
from turnout_gate.protocol.errors import (
    Busy,
    Conflict,
    GateError,
    InDoubt,
    InvalidAction,
    InvalidState,
    NoSolution,
    NotARead,
    NotFound,
    NotOwner,
    Overtaken,
    SimulatorFault,
    UnknownSimulator,
)
from turnout_gate.protocol.in_place import Attempt, Change, InPlace
from turnout_gate.protocol.plugins import Plugin
from turnout_gate.protocol.simulator import Action, Family, Simulator, Trial, exactly
from turnout_gate.simulators.deep_copy import DeepCopy

if TYPE_CHECKING:
    from turnout_gate.live.admission import Gate
    from turnout_gate.live.approvals import Approvals
    from turnout_gate.live.decision import Decision, Entry
    from turnout_gate.live.records import Storage
    from turnout_gate.live.system import System
else:

    def __getattr__(name: str) -> object:
        """Import `live` on first use. It loads pydantic, which would slow the start of every simulator's worker."""
        if name not in __all__:
            raise AttributeError(f"module 'turnout_gate' has no attribute {name!r}")
        return getattr(import_module("turnout_gate.live.admission"), name)  # which uses all of the names above

    def __dir__() -> list[str]:
        return [*__all__]


__all__ = [
    "Action",
    "Approvals",
    "Attempt",
    "Busy",
    "Change",
    "Check",
    "Checker",
    "Conflict",
    "Database",
    "Decision",
    "DeepCopy",
    "Entry",
    "Family",
    "Gate",
    "GateError",
    "InDoubt",
    "InPlace",
    "InvalidAction",
    "InvalidState",
    "NoSolution",
    "NotARead",
    "NotFound",
    "NotOwner",
    "Overtaken",
    "Plugin",
    "ProcessReward",
    "Simulator",
    "SimulatorFault",
    "Storage",
    "System",
    "Trial",
    "UnknownSimulator",
    "advantages",
    "episode_return",
    "exactly",
]
