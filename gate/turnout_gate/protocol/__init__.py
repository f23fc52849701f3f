"""The interfaces of simulators and of systems tried in place. A plug-in needs nothing else of the gate."""

from turnout_gate.protocol.errors import Busy, InDoubt, InvalidAction, InvalidState, NoSolution, Overtaken
from turnout_gate.protocol.in_place import Attempt, Change, InPlace
from turnout_gate.protocol.simulator import Action, Family, Json, Simulator, exactly

__all__ = [
    "Action",
    "Attempt",
    "Busy",
    "Change",
    "Family",
    "InDoubt",
    "InPlace",
    "InvalidAction",
    "InvalidState",
    "Json",
    "NoSolution",
    "Overtaken",
    "Simulator",
    "exactly",
]
