"""Admission: try an action on a fork of a simulator, and let it through only if no violation is new or worse."""

from gate.checking.checker import Check, Checker
from gate.checking.reward import advantages, episode_return
from gate.checking.training import ProcessReward
from gate.live.admission import Gate
from gate.live.approvals import Approvals
from gate.live.decision import Decision, Entry
from gate.live.records import Storage
from gate.live.system import System
from gate.protocol.errors import (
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
from gate.protocol.in_place import Attempt, Change, InPlace
from gate.protocol.plugins import Plugin
from gate.protocol.simulator import Action, Family, Simulator, Trial, exactly
from gate.simulators.databases import Database
from gate.simulators.deep_copy import DeepCopy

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
