"""A simulator whose answers are plain to see, and deliberately broken ones."""

import asyncio
import copy
import json
import math
import os
import random
import time
from pathlib import Path
from typing import ClassVar

from turnout_gate import Action, Family, NoSolution, Plugin, Simulator, exactly

LIMIT, RESOLUTION = 10, 0.1


class Dials(Simulator):
    """Each dial is violated by how far it is over 10. Past 1,000 there is no solution."""

    actions: ClassVar = {"turn": exactly("Add to the dials.", a={"type": "number"}, b={"type": "number"})}
    families: ClassVar = {"dial": Family("turns over its limit", RESOLUTION)}
    example_state: ClassVar = {"a": 12, "b": 5}

    def load(self, state):
        return {name: float(state[name]) for name in "ab"}

    def dump(self, model):
        return model

    def apply(self, fork, action):
        for name in "ab":
            fork[name] += action.arguments[name]

    def violations(self, model):
        if max(model["a"], model["b"]) > 1000:
            raise NoSolution("the dials have come off")
        return {f"dial:{name}": model[name] - LIMIT for name in "ab"}


class Faulty(Dials):
    """Breaks when it is told to, in an action or in a state."""

    actions: ClassVar = Dials.actions | {"break": {"type": "object"}}

    def load(self, state):
        return self._break(super().load(state), **state.get("break", {}))

    def apply(self, fork, action):
        if action.tool == "turn":
            return super().apply(fork, action)
        self._break(fork, **action.arguments)
        return {"a": math.nan} if action.arguments["how"] == "nan-applied" else None

    def _break(self, model, how=None, pid_file=None, seconds=0):
        if pid_file:
            Path(pid_file).write_text(f"{os.getpid()}\n")
        match how:
            case "raise":
                raise RuntimeError("the solver is on fire")
            case "exit":
                os._exit(1)
            case "system-exit":
                raise SystemExit(0)
            case "hang":
                sum(range(10**15))  # in C, holding the interpreter's lock
            case "failed-exec":
                if not os.fork():
                    os.execv("/no/such/solver", ["solver"])
                os.wait()
            case "fork-exits":
                if not os.fork():
                    raise SystemExit(7)
                assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
            case "sleep":
                time.sleep(seconds)
            case "nan":
                model["a"] = math.nan
            case "minus-infinity":
                model["a"] = -math.inf
            case "not-json":
                model["extra"] = {1, 2}
            case "print":
                print("solver says hello", flush=True)
        return model


class Watched(Dials):
    """A system's name is the file that holds its state."""

    def observe_state(self, system):
        return json.loads(Path(system).read_text())


FAULTS = ["raise", "exit", "system-exit", "nan", "nan-applied", "minus-infinity", "not-json"]
PLUGINS = {"dials": Plugin(f"{__name__}:Faulty"), "watched": Plugin(f"{__name__}:Watched")}


def turn(a=0, b=0):
    return Action("turn", {"a": a, "b": b})


def broken(how, **more):
    return Action("break", {"how": how, **more})


class Random(Dials):
    def violations(self, model):
        return {branch: excess + random.random() / 10 for branch, excess in super().violations(model).items()}


class Leaky(Dials):
    def fork(self, model):
        return model


class Forgetful(Dials):
    def dump(self, model):
        return {"a": model["a"], "b": 5}


class Unloadable(Dials):
    def dump(self, model):
        return {"a": model["a"]}

    def fork(self, model):
        return copy.copy(model)


class NotANumber(Dials):
    def apply(self, fork, action):
        fork["b"] = math.nan

    def dump(self, model):
        return Dials.example_state


class Boastful(Dials):
    def apply(self, fork, action):
        super().apply(fork, action)
        return {"a": 0, "b": 0}


class Hasty(Dials):
    def trials(self, model, actions):
        return [trial._replace(violations={}) for trial in super().trials(model, actions)]


class Hanging(Dials):
    def apply(self, fork, action):
        sum(range(10**15))


class Unfinished(Simulator):
    actions = Dials.actions


class BadSchema(Dials):
    actions: ClassVar = {"turn": {"type": "dial"}}


class BadFamily(Dials):
    families: ClassVar = {"dial": 0.1}


class Clock:
    """Moves a little at each reading, so that no two events tie."""

    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        self.now += 1e-5
        return self.now


class Flaky:
    """A real store, of which `fails(operation)` makes a call fail: "get", "swap", or "reply" once a swap is made."""

    def __init__(self, store):
        self.store, self.fails = store, lambda operation: False
        self.keys, self.entries = store.keys, store.entries

    async def get(self, keys):
        await self._maybe("get")
        return await self.store.get(keys)

    async def swap(self, *arguments, **options):
        await self._maybe("swap")
        swapped = await self.store.swap(*arguments, **options)
        await self._maybe("reply")
        return swapped

    async def _maybe(self, operation):
        await asyncio.sleep(0)
        if self.fails(operation):
            raise ConnectionError("the store is gone")
