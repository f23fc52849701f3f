"""A copy of a system to recover, taken without changing anything."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

from turnout.admission import build_in_place, configured_plugins
from turnout.config.settings import Settings
from turnout.errors import Invalid, NotFound
from turnout.recovery.conversation import units_of
from turnout.recovery.loop import Judge, Position
from turnout.recovery.rehearsal import Rehearsal
from turnout_bandit.stores.contract import StoreError
from turnout_bandit.stores.urls import store_at
from turnout_gate import Action, Check, Gate, NoSolution, Plugin
from turnout_gate.checking.pool import Pool
from turnout_gate.checking.rule import Rises
from turnout_gate.protocol.plugins import installed
from turnout_gate.protocol.simulator import Json


@dataclass(frozen=True)
class Copy:
    origin: str  # where its state came from, for the user
    position: Position
    actions: dict[str, Json]
    units: dict[str, str]  # of each family of branches
    judge: Judge


@dataclass(frozen=True)
class _Source:
    origin: str
    simulator: str
    state: Json | None
    slack: float = 0.0
    rises: Rises = field(default_factory=dict)


def copy_of(name: str, settings: Settings, state: Json | None = None) -> AbstractContextManager[Copy]:
    """Copy a system in place, or else one in the store or the config, or a simulator. `state` replaces its own."""
    if name not in (*settings.databases, *settings.in_place):
        return _simulated(name, settings, state)
    if state is not None:
        raise Invalid(f"{name} is tried in place and reads its own state, so it takes no --state")
    return _rehearsed(name, settings)


@contextmanager
def _rehearsed(name: str, settings: Settings) -> Iterator[Copy]:
    with closing(build_in_place(settings, name)) as system:
        rehearsal = Rehearsal(system)
        origin = "its live state, where each try is undone"
        yield Copy(origin, rehearsal.start(), dict(system.actions), units_of(system.families), rehearsal.judge)


@contextmanager
def _simulated(name: str, settings: Settings, state: Json | None) -> Iterator[Copy]:
    plugins = {each: Plugin(each) for each in installed()} | configured_plugins(settings)
    with asyncio.Runner() as runner:
        source = runner.run(_find(name, settings, plugins))
        if source.simulator not in plugins:
            raise Invalid(f"{name} runs on the simulator {source.simulator!r}: give the --config that defines it")
        if state is not None:
            source = _Source("the state that was given", source.simulator, state, source.slack)
        plugin = plugins[source.simulator]
        pool = Pool(plugin, settings.simulator_timeout_s)

        def judge(position: Position, action: Action) -> Check:
            return runner.run(pool.check(position.state, [action], source.slack, position.rises))[0]

        try:
            actions = runner.run(pool.actions())  # in a worker first, where a start that hangs is stopped
            with redirect_stdout(sys.stderr):
                simulator = plugin.build()
            start = simulator.example_state if source.state is None else source.state
            if start is None:
                raise Invalid(f"the simulator {name} has no example state: give one with --state")
            try:
                violations = runner.run(pool.violations(start))
            except NoSolution as error:
                raise Invalid(f"{name} can't be recovered from a state that has no solution ({error})") from None
            position = Position(start, violations, source.rises)
            yield Copy(source.origin, position, actions, units_of(simulator.families), judge)
        finally:
            runner.run(pool.close())


async def _find(name: str, settings: Settings, plugins: dict[str, Plugin]) -> _Source:
    sources = {each: _Source("the simulator's example state", each, None) for each in plugins}
    for each, defined in settings.systems.items():
        sources[each] = _Source(
            "the state that it is defined with", defined.simulator, defined.state, defined.rule.slack
        )
    sources |= await _stored(settings)
    if name not in sources:
        known = ", ".join(sorted({*sources, *settings.databases, *settings.in_place}))
        raise NotFound(f"there is no system or simulator named {name!r} in this --store and --config, only {known}")
    return sources[name]


async def _stored(settings: Settings) -> dict[str, _Source]:
    try:
        async with store_at(settings.store, create=False) as store:
            systems = await Gate(store).systems()  # it starts no worker, so there is nothing to close
    except StoreError:
        if _never_served(settings):
            return {}
        raise
    sources = {}
    for system in systems:
        doubt = f", which is stale: {system.doubt}" if system.stale else ""
        doubt += ", while an action is pending" if system.pending else ""
        origin = f"version {system.version} in the store{doubt}"
        sources[system.name] = _Source(origin, system.simulator, system.state, system.slack, system.rises)
    return sources


def _never_served(settings: Settings) -> bool:
    """Whether the store may be missing, as the default one is until a server has run. A named one must be there."""
    path = settings.store.removeprefix("sqlite:///")
    return path == ":memory:" or ("store" not in settings.model_fields_set and not Path(path).exists())
