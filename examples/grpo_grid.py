"""Train a small policy by GRPO to bring an overloaded grid back, with the gate's process reward.

    python examples/grpo_grid.py [--reward outcome] [--seed N] [--iterations N]

For each state the policy proposes a group of actions. The gate scores them all on one snapshot, and the policy moves
toward those that beat their group. It is then tried on scenarios that it never saw.
"""

import argparse
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from rich.progress import track
from torch.distributions import Categorical, Normal

from turnout_gate import Action, Check, Checker, NoSolution, advantages
from turnout_gate.simulators.anm6 import Anm6

State = dict[str, Any]

GATE = Checker(Anm6())
DEVICES = [("set_generator", 2, 0, 30), ("set_generator", 4, 0, 50), ("set_storage", 6, -50, 50)]  # p from, to (MW)
BRANCHES = list(Anm6().violations(Anm6.example_state))
SCALE = 15.0  # MW or MVAr for each unit of the policy's output
STATES, GROUP, STEPS, ITERATIONS = 32, 16, 8, 200

REWARDS: dict[str, Callable[[Check], float | None]] = {
    "process": lambda check: check.reward,
    "outcome": lambda check: float(check.verdict == "pass"),
}


class Situation(NamedTuple):
    state: State
    violations: dict[str, float]
    rises: Any = None
    step: int = 0

    def after(self, check: Check | None) -> "Situation":
        if check is None:
            return self._replace(step=self.step + 1)
        assert check.state is not None and check.after is not None
        return Situation(check.state, check.after, check.rises, self.step + 1)


def random_state(rng: random.Random) -> State:
    available = {"2": rng.uniform(0, 30), "4": rng.uniform(0, 50)}
    setpoints = {
        name: {"p": most * rng.choice([1, rng.random()]), "q": rng.gauss(0, 6)} for name, most in available.items()
    }
    return {
        "loads": {"1": -rng.uniform(0, 10), "3": -rng.uniform(0, 30), "5": -rng.uniform(0, 30)},
        "available": available,
        "setpoints": setpoints | {"6": {"p": rng.uniform(-30, 30), "q": rng.gauss(0, 8)}},
        "soc": {"6": rng.uniform(0, 100)},
    }


def scenario(rng: random.Random) -> Situation:
    """A grid with at least two violations. Some can't be recovered at all: a heavy load with no wind, for one."""
    while True:
        state = random_state(rng)
        try:
            if len(violations := GATE.violations(state)) >= 2:
                return Situation(state, violations)
        except NoSolution:
            continue


def features(situation: Situation) -> list[float]:
    state = situation.state
    points = [value for point in state["setpoints"].values() for value in (point["p"], point["q"])]
    powers = [*state["loads"].values(), *state["available"].values(), *points]
    severities = [situation.violations.get(name, 0) * (0.02 if name.startswith("line") else 20) for name in BRANCHES]
    return [power / SCALE for power in powers] + [state["soc"]["6"] / 50 - 1] + severities


class Policy(torch.nn.Module):
    """Picks a device, and a change to its set point."""

    def __init__(self) -> None:
        super().__init__()
        linear, tanh = torch.nn.Linear, torch.nn.Tanh
        self.layers = torch.nn.Sequential(linear(22, 64), tanh(), linear(64, 64), tanh(), linear(64, 3 * len(DEVICES)))
        self.log_spread = torch.nn.Parameter(torch.full((2,), -0.7))

    def forward(self, inputs: torch.Tensor) -> tuple[Categorical, Normal]:
        outputs = self.layers(inputs).view(-1, len(DEVICES), 3)
        return Categorical(logits=outputs[..., 0]), Normal(outputs[..., 1:], self.log_spread.exp())

    def sample(self, inputs: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Devices as [proposal, state], and a change for each device as [proposal, state, device, p or q]."""
        device, change = self(inputs)
        return device.sample((count,)), change.sample((count,))

    def log_probability(self, inputs: torch.Tensor, devices: torch.Tensor, changes: torch.Tensor) -> torch.Tensor:
        device, change = self(inputs)
        return device.log_prob(devices) + change.log_prob(changes).sum(-1).gather(-1, devices[..., None])[..., 0]


def checked(situations: list[Situation], devices: torch.Tensor, changes: torch.Tensor) -> list[list[Check]]:
    groups = []
    for situation, picks, moves in zip(situations, devices.T.tolist(), changes.transpose(0, 1).tolist(), strict=True):
        actions = []
        for pick, move in zip(picks, moves, strict=True):
            tool, device, low, high = DEVICES[pick]
            point = situation.state["setpoints"][str(device)]
            p = min(max(low, point["p"] + SCALE * move[pick][0]), high)
            q = min(max(-high, point["q"] + SCALE * move[pick][1]), high)
            actions.append(Action(tool, {"device": device, "p": p, "q": q}))
        groups.append(list(GATE.check_many(situation.state, actions, rises=situation.rises)))
    return groups


def first_admitted(checks: list[Check]) -> Check | None:
    return next((check for check in checks if check.admitted), None)


def train(
    policy: Policy,
    reward: str,
    seed: int,
    iterations: int = ITERATIONS,
    draw: Callable[[random.Random], Situation] = scenario,
    watch: Callable[[int, float], None] = lambda iteration, taught: None,
) -> None:
    """`watch` hears of each iteration, and of the share of its groups whose rewards differed: only those teach."""
    rng = random.Random(f"training {seed}")
    optimizer = torch.optim.Adam(policy.parameters(), lr=3e-3)
    situations = [draw(rng) for _ in range(STATES)]
    for iteration in track(range(1, iterations + 1), f"GRPO, {reward} reward, seed {seed}", transient=True):
        inputs = torch.tensor([features(situation) for situation in situations])
        with torch.no_grad():
            devices, changes = policy.sample(inputs, GROUP)
            old = policy.log_probability(inputs, devices, changes)
        groups = checked(situations, devices, changes)
        scores = [advantages([REWARDS[reward](check) for check in group]) for group in groups]
        advantage = torch.tensor([[score or 0.0 for score in group] for group in scores]).T
        for _ in range(3):
            ratio = (policy.log_probability(inputs, devices, changes) - old).exp()
            gain = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
            optimizer.zero_grad()
            (-gain - 0.02 * policy(inputs)[0].entropy().mean()).backward()
            optimizer.step()
        moved = [each.after(first_admitted(group[:3])) for each, group in zip(situations, groups, strict=True)]
        situations = [each if each.violations and each.step < STEPS else draw(rng) for each in moved]
        watch(iteration, sum(map(any, scores)) / STATES)


@torch.no_grad()
def recovery(policy: Policy, situations: list[Situation], proposals: int = 3) -> float:
    """The share of scenarios with no violation left after 8 steps, each running its first admitted proposal."""
    total = len(situations)
    for _ in range(STEPS):
        if situations:
            inputs = torch.tensor([features(situation) for situation in situations])
            groups = checked(situations, *policy.sample(inputs, proposals))
            moved = [each.after(first_admitted(group)) for each, group in zip(situations, groups, strict=True)]
            situations = [each for each in moved if each.violations]
    return 1 - len(situations) / total


def unseen(count: int = 200) -> list[Situation]:
    rng = random.Random("evaluation")
    return [scenario(rng) for _ in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reward", choices=list(REWARDS), default="process")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--iterations", type=int, default=ITERATIONS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    policy, scenarios = Policy(), unseen()
    print(f"Before training: {recovery(policy, scenarios):.1%} of {len(scenarios)} unseen scenarios recovered")
    train(policy, options.reward, options.seed, options.iterations)
    print(f"After training: {recovery(policy, scenarios):.1%}")


if __name__ == "__main__":
    main()
