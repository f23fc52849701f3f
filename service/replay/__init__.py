"""The outage experiment: labelled queries go through the router that serves, in simulated time, while tools fail."""

from service.replay.experiment import POLICIES, Figures, Trace, replay
from service.replay.recording import Recording
from service.replay.worlds import World, draw

__all__ = ["POLICIES", "Figures", "Recording", "Trace", "World", "draw", "replay"]
