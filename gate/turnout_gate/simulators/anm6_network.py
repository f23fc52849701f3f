"""The ANM6 distribution network (parameters from Robin Henry's gym-anm) and its AC power flow.

Power is in MW and MVAr, and injection into the network is positive.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

BASE_MVA = 100.0
V_BAND = 0.1  # p.u. either side of 1
STEP_HOURS = 0.25
EFFICIENCY = 0.9
CAPACITY_MWH = 100.0
LOAD_Q_PER_P = 0.2

# From, to, resistance and reactance in p.u., rating in MVA. Bus 0 is the slack, and line i feeds bus i + 1.
LINES = (
    (0, 1, 0.0036, 0.1834, 32.0),
    (1, 2, 0.03, 0.022, 25.0),
    (1, 3, 0.0307, 0.0621, 18.0),
    (2, 4, 0.0303, 0.0611, 18.0),
    (2, 5, 0.0159, 0.0502, 18.0),
)
BRANCHES = [f"line:{start}-{end}" for start, end, *_ in LINES] + [f"voltage:{end}" for _, end, *_ in LINES]
LOADS = {"1": (3, -10.0), "3": (4, -30.0), "5": (5, -30.0)}  # device: its bus and its heaviest load


@dataclass(frozen=True)
class Device:
    """A generator or a battery. It can give `q_max` either way up to |p| = `knee`, falling to `q_end` at `p_max`."""

    bus: int
    p_min: float
    p_max: float
    q_max: float
    knee: float
    q_end: float

    def clip(self, p: float, q: float, low: float, high: float) -> tuple[float, float]:
        """Find the nearest point that the device can run at, with p from `low` to `high`."""
        inside = min(max(p, low), high)
        if abs(q) <= self._q_limit(inside) + 1e-8:  # a point that was clipped and rounded stays where it is
            return inside, q
        corners = [(x, self._q_limit(x)) for x in (low, -self.knee, self.knee, high) if low <= x <= high]
        _, x, y = min(_nearest(p, abs(q), *start, *end) for start, end in pairwise(corners))
        return round(x, 9), round(y if q > 0 else -y, 9)

    def _q_limit(self, p: float) -> float:
        past = abs(p) - self.knee
        return self.q_max if past <= 0 else self.q_max + (self.q_end - self.q_max) * past / (self.p_max - self.knee)


GENERATORS = {
    "2": Device(bus=3, p_min=0.0, p_max=30.0, q_max=30.0, knee=20.0, q_end=15.0),
    "4": Device(bus=4, p_min=0.0, p_max=50.0, q_max=50.0, knee=35.0, q_end=20.0),
}
STORAGE = {"6": Device(bus=5, p_min=-50.0, p_max=50.0, q_max=50.0, knee=30.0, q_end=25.0)}
DEVICES = GENERATORS | STORAGE


def _nearest(p: float, q: float, x0: float, y0: float, x1: float, y1: float) -> tuple[float, float, float]:
    """Project (p, q) on a segment. Return the squared distance, and the point."""
    dx, dy = x1 - x0, y1 - y0
    along = min(1.0, max(0.0, ((p - x0) * dx + (q - y0) * dy) / (dx * dx + dy * dy))) if dx else 0.0
    x, y = x0 + along * dx, y0 + along * dy
    return (p - x) ** 2 + (q - y) ** 2, x, y


def _paths() -> NDArray[np.complex128]:
    """Build the path matrix: [bus - 1, line] is 1 where the line is on the way from the slack to the bus."""
    paths = np.eye(len(LINES), dtype=complex)
    for line, (start, *_) in enumerate(LINES):
        if start:
            paths[line] += paths[start - 1]
    return paths


_PATHS = _paths()
_LINE_Z = np.array([complex(r, x) for _, _, r, x, _ in LINES])
_BUS_Z = (_PATHS * _LINE_Z) @ _PATHS.T
_POINTS_PER_PU = np.array([100 * BASE_MVA / rating for *_, rating in LINES])
_MARGIN_WEIGHTS = np.repeat([-1 / 100, -1 / V_BAND], len(LINES)) / len(BRANCHES)
_ROUNDS, _SWEEPS = 40, 10  # convergence is tested after each round of sweeps
_TOLERANCE = 1e-10  # p.u.


def excess(injections: NDArray[np.complex128]) -> NDArray[np.float64]:
    """Solve each row of injections at buses 1 to 5, and give how far each of BRANCHES is past its limit.

    A branch within its limit is negative, and a row with no solution is NaN. The network is radial and has no shunts,
    so the full AC equations are V = 1 + Z conj(S / V). A backward/forward sweep from a flat start converges on their
    stable, high-voltage solution.
    """
    power = injections / BASE_MVA
    voltage = np.full_like(power, np.nan)
    rows, unsolved, guess = np.arange(len(power)), power, np.ones_like(power)
    with np.errstate(all="ignore"):
        for _ in range(_ROUNDS):
            for _ in range(_SWEEPS):
                last, guess = guess, (unsolved / guess).conj().dot(_BUS_Z) + 1
            solved = abs(guess - last).max(axis=1) < _TOLERANCE
            if solved.all():
                voltage[rows] = guess
                break
            voltage[rows[solved]] = guess[solved]
            rows, unsolved, guess = rows[~solved], unsolved[~solved], guess[~solved]
        current = (power / voltage).conj().dot(_PATHS)
        magnitude = abs(voltage)
        loading = abs(current) * np.maximum(magnitude, abs(voltage - current * _LINE_Z)) * _POINTS_PER_PU
    # Rounded well above the solver's tolerance, so that a state reads the same alone and in a batch.
    return np.concatenate([(loading - 100).round(5), (abs(magnitude - 1) - V_BAND).round(8)], axis=1)


def margins(excesses: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.minimum(excesses, 0) @ _MARGIN_WEIGHTS)
