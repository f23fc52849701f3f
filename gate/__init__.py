"""Admission: try an action on a fork of a simulator, and let it through only if no violation is new or worse."""

from gate.admission import Gate
from gate.checker import Check, Checker
from gate.decision import Decision
from gate.errors import (
    Conflict,
    GateError,
    InvalidAction,
    InvalidState,
    NoSolution,
    NotFound,
    SimulatorFault,
    UnknownSimulator,
)
from gate.plugins import Plugin
from gate.records import Storage
from gate.reward import advantages, episode_return
from gate.simulator import Action, Family, Simulator, Trial, exactly
from gate.simulators.deep_copy import DeepCopy
from gate.system import System
from gate.training import ProcessReward

__all__ = [
    "Action",
    "Check",
    "Checker",
    "Conflict",
    "Decision",
    "DeepCopy",
    "Family",
    "Gate",
    "GateError",
    "InvalidAction",
    "InvalidState",
    "NoSolution",
    "NotFound",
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
