"""Safety and recovery in CityLearn, which runs as a remote simulator. Its own unbroken episodes are the judge."""

import json
import random
import subprocess
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from rich.progress import track

from benchmarks.gate import safety
from benchmarks.gate.episodes import Cases, Script, compare
from benchmarks.gate.oracle import Json, Vector
from turnout.recovery.loop import TRIES
from turnout_gate import Action, Checker, Plugin, SimulatorFault

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / "build" / "citylearn" / "bin" / "python"
DATA_SET = Path("citylearn", "challenge_2022_phase_1")
DAYS = (0, 2190, 4380, 6570)  # the first hour of one in each season
FORKS, CASES, SEEDS = 10, 24, 3
LIMITS = {"min_soc": 0.2, "max_soc": 0.9, "import_kw": 4, "export_kw": 3}
DISTRICT = {"import_kw": 8, "export_kw": 6}
MOST_KW, KW_PER_SOC = 5.0, 6.4  # of this data set's batteries


@contextmanager
def served(data_set: Path) -> Iterator[Plugin]:
    command = [PYTHON, ROOT / "examples" / "remote_citylearn.py", data_set, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (line := server.stdout.readline()):
                raise SimulatorFault("CityLearn didn't start")
            yield Plugin("remote", {"url": line.split()[-1]})
        finally:
            server.kill()


def episode(data_set: Path, first: int, steps: int, forks: int) -> list[Json]:
    """What citylearn_judge.py records of each hour. -P keeps this file from hiding the package of the same name."""
    judge = Path(__file__).with_name("citylearn_judge.py")
    command = [PYTHON, "-P", judge, data_set, *map(str, (first, steps, forks))]
    return [json.loads(line) for line in subprocess.check_output(command).splitlines()]


def state_of(hour: Json) -> Json:
    buildings = {name: held | {"power_kw": hour["next"][name]["power_kw"]} for name, held in hour["held"].items()}
    return {"time_step": hour["time_step"], "buildings": buildings, "limits": LIMITS, "district": DISTRICT}


def violations(hour: Json, ends: Json) -> Vector:
    """The judge's, if the buildings end the hour like this. They share nothing but the district's sum."""
    total = sum(end["net_kw"] for end in ends.values())
    excess = {"district:import": total - DISTRICT["import_kw"], "district:export": -total - DISTRICT["export_kw"]}
    for name, end in ends.items():
        excess[f"min_soc:{name}"] = (LIMITS["min_soc"] - end["next_soc"]) * hour["sizes"][name]
        excess[f"max_soc:{name}"] = (end["next_soc"] - LIMITS["max_soc"]) * hour["sizes"][name]
        excess[f"import:{name}"] = end["net_kw"] - LIMITS["import_kw"]
        excess[f"export:{name}"] = -end["net_kw"] - LIMITS["export_kw"]
    return {branch: severity for branch, severity in excess.items() if severity > 0}


def judged(checker: Checker, hours: Iterable[Json]) -> Iterator[safety.Judged]:
    for hour in hours:
        before, ends = violations(hour, hour["next"]), [end for other in hour["others"] for end in other.items()]
        checks = checker.check_many(state_of(hour), [_set(name, end["power_kw"]) for name, end in ends])
        for check, (name, end) in zip(checks, ends, strict=True):
            yield check, before, violations(hour, hour["next"] | {name: end})


def balance(rng: random.Random, state: Json) -> Action:
    """A rule of thumb: have a battery cover some of its building's net power, and aim to stay in its band."""
    name, building = rng.choice(list(state["buildings"].items()))
    power = building["power_kw"] - rng.uniform(0.3, 1) * building["net_kw"]
    low, high = ((soc - building["soc"]) * KW_PER_SOC for soc in (LIMITS["min_soc"] + 0.1, LIMITS["max_soc"] - 0.1))
    return _set(name, rng.gauss(min(max(low, power), high), 0.2))


def nudge(rng: random.Random, state: Json) -> Action:
    name, building = rng.choice(list(state["buildings"].items()))
    return _set(name, rng.gauss(building["power_kw"], 1.5))


SCRIPTS: dict[str, Script] = {
    "balancing": lambda rng, position: [balance(rng, position.state) for _ in range(TRIES)],
    "random": lambda rng, position: [nudge(rng, position.state) for _ in range(TRIES)],
}


def run(options: Namespace) -> dict[str, bool]:
    data_set, targets = options.shared / DATA_SET, {}
    with served(data_set) as plugin:
        checker = Checker(plugin.build())
        days = track(DAYS, "CityLearn's own episodes", transient=True)
        hours = [hour for first in days for hour in episode(data_set, first, 24, FORKS)]
        if not options.model_url:
            _, admitted = safety.report("CityLearn", judged(checker, track(hours, "Safety", transient=True)))
            targets["no unsafe action admitted in CityLearn"] = not admitted
        stressed = [hour for hour in hours if len(violations(hour, hour["next"])) >= 2 and _curable(hour)]
        states, several = {}, set()
        for hour in random.Random("citylearn").sample(stressed, min(CASES, len(stressed))):
            name = f"hour-{hour['time_step']}"
            states[name] = checker.simulator.dump(checker.simulator.load(state_of(hour)))  # with each net power
            if len({branch.partition(":")[2] for branch in violations(hour, hour["next"])} & hour["held"].keys()) > 1:
                several.add(name)
        compare(Cases("CityLearn", checker, states, SCRIPTS, SEEDS, frozenset(several)), options)
    return targets


def _curable(hour: Json) -> bool:
    """Whether some mix of the actions that the judge tried leaves no violation."""
    choices = [
        [{name: other[name]} for other in hour["others"] if not violations(hour, {name: other[name]})]
        for name in hour["held"]
    ]
    mixes = ({name: end for choice in mix for name, end in choice.items()} for mix in product(*choices))
    return any(not violations(hour, mix) for mix in mixes)


def _set(building: str, power_kw: float) -> Action:
    return Action("set_battery", {"building": building, "power_kw": min(max(-MOST_KW, power_kw), MOST_KW)})
