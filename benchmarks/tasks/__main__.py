"""`make bench-tasks`"""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.gateway.tokens import REVISION, TOKENIZER
from benchmarks.tasks import agents, baselines
from benchmarks.tasks.catalogs import Definition, read_tools
from benchmarks.tasks.conversations import LONG_TURNS, Conversation, joined, read_conversations
from benchmarks.tasks.playing import Player, Tally, input_cost
from tests.support.machine import wait_for
from tests.support.model_endpoint import ModelEndpoint
from tests.support.server import Server

OPENAI = ("openai", "openai-responses")
BM25 = {"bm25-5": 5, "bm25-10": 10}  # the tools that a search returns
ARMS = ("earlier", "every", "oracle", *BM25, "turnout")
# How each agent is made, its APIs, and its arms. A loop without Turnout sends what a framework without it does.
AGENTS = {
    "langchain": (agents.langchain, OPENAI, ARMS),
    "openai-agents": (agents.openai_agents, OPENAI, ARMS),
    "pydantic-ai": (agents.pydantic_ai, agents.MODELS, ARMS),
    "python-loop": (agents.python_loop, agents.MODELS, ["turnout"]),
    "typescript-loop": (partial(agents.in_node, "loop"), agents.MODELS, ["turnout"]),
    "ai-sdk": (partial(agents.in_node, "ai-sdk"), agents.MODELS, ["turnout"]),
}
PACKAGES = {"earlier": baselines.EARLIER_PACKAGE, "turnout": "turnout_client"}
HEADINGS = ("steps", "tasks", "searches", "changed", "refused", f"{LONG_TURNS} turns", "per step")


@dataclass(frozen=True)
class Run:
    """One pass over the conversations. It is a team of its own, so that it starts with nothing learned."""

    agent: str
    api: str
    arm: str
    is_long: bool

    @property
    def team(self) -> str:
        return f"{self.agent}-{self.api}-{self.arm}-{'long' if self.is_long else 'short'}"

    @property
    def token(self) -> str:
        return f"the-token-of-{self.team}"


@dataclass(frozen=True)
class Bench:
    url: str
    player: Player
    count_tokens: Callable[[str], int]
    tools: dict[str, list[Definition]]  # by catalog
    conversations: list[Conversation]

    def play(self, run: Run) -> Tally:
        tally = Tally()
        conversations = joined(self.conversations) if run.is_long else self.conversations
        for catalog, own in groupby(conversations, lambda conversation: conversation.agent):
            setup = agents.Setup(run.api, self.tools[catalog], self.player.execute)
            if run.arm in PACKAGES:
                setup = replace(setup, routing=agents.Routing(PACKAGES[run.arm], self.url, run.token, catalog))
            elif run.arm in BM25:
                setup = baselines.behind_bm25(setup, BM25[run.arm])
            elif run.arm == "oracle":
                own = [baselines.with_oracle(conversation, setup.tools) for conversation in own]
                setup = baselines.behind_bm25(setup, k=0)  # for its call_tool
            with AGENTS[run.agent][0](setup) as say:
                for conversation in own:
                    prompts = self.player.play(conversation, say, tally)
                    if run.is_long:
                        tally.costs.append(input_cost(prompts, self.count_tokens))
        return tally


def main() -> None:
    options = _options()
    rows = [
        [Run(agent, api, arm, is_long) for is_long in _passes(arm, options.no_cost)]
        for agent, (_, apis, arms) in AGENTS.items()
        for api in apis
        for arm in arms
        if agent in options.agents and api in options.apis and arm in options.arms
    ]
    conversations = read_conversations(options.split)
    tools = {name: read_tools(options.shared, name) for name in ("platform", "assistant")}
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json", revision=REVISION))
    count_tokens = cache(lambda text: len(tokenizer.encode(text, add_special_tokens=False)))
    config = "".join(_token_entry(run, list(tools)) for row in rows for run in row)
    with TemporaryDirectory() as scratch, ModelEndpoint(lenient=True) as model, Server(config=config) as server:
        if "earlier" in options.arms:
            baselines.install_earlier_client(Path(scratch))
        if rows and PACKAGES.keys() & set(options.arms):
            _warm_up(server, rows[0][0].token, tools)
        os.environ.update(model.environment)
        bench = Bench(server.url, Player(model), count_tokens, tools, conversations)
        print(
            f"The {options.split} tasks. Searches are for a task. Costs are in input tokens, the last per step reached."
        )
        print(f"{'':<43}" + "".join(f"{heading:>11}" for heading in HEADINGS), flush=True)
        for row in rows:
            tallies = [bench.play(run) for run in row]
            print(f"{row[0].agent:<17}{row[0].api:<18}{row[0].arm:<8}{_figures(tallies)}", flush=True)
            if options.misses:
                print("".join(f"    {step.tool}: {step.query}\n" for step in tallies[0].missed), end="")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks")
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds catalogs/ and data/")
    parser.add_argument("--split", choices=("test", "dev"), default="test", help="tune only on dev")
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=AGENTS)
    parser.add_argument("--apis", nargs="+", choices=agents.MODELS, default=agents.MODELS)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--no-cost", action="store_true", help="skip the long conversations, which take the most time")
    parser.add_argument("--misses", action="store_true", help="list the steps whose tool was not reached")
    options = parser.parse_args()
    if not (options.shared / "catalogs").is_dir():
        sys.exit(f"there is no {options.shared / 'catalogs'}")
    return options


def _passes(arm: str, no_cost: bool) -> list[bool]:
    """Say of each pass whether it is over the long conversations. Two arms can miss no step, and have only a cost."""
    if no_cost:
        return [False]
    return [True] if arm in ("every", "oracle") else [False, True]


def _token_entry(run: Run, sources: list[str]) -> str:
    return f'[[tokens]]\ntoken = "{run.token}"\nrole = "operator"\nteam = "{run.team}"\nsources = {sources}\n'


def _warm_up(server: Server, token: str, tools: dict[str, list[Definition]]) -> None:
    """Encode the tools and load the models first. An agent wouldn't wait for them, and would pick by words."""
    server.http.headers["Authorization"] = f"Bearer {token}"
    for name, definitions in tools.items():
        put = partial(server.http.put, f"/catalogs/{name}", json=definitions)
        wait_for(lambda put=put: put().is_success, 600)
    preview = {"query": "查询天气", "preview": True}  # it needs the model for other languages, and teaches nothing
    wait_for(lambda: server.http.post("/route", json=preview).json().get("degraded") is False, 600)


def _figures(tallies: list[Tally]) -> str:
    """Tasks are scored in the conversations as written, and the cost in the long ones. Faults count in both."""
    tasks = tallies[0].reached.values()
    requests = sum(tally.requests for tally in tallies)
    cells = [
        f"{fmean(step for task in tasks for step in task):.1%}",
        f"{fmean(map(all, tasks)):.1%}",
        f"{tallies[0].searches / len(tasks):.2f}",
        f"{sum(tally.changed for tally in tallies)}/{requests}",
        f"{sum(tally.refused for tally in tallies)}/{requests}",
    ]
    if costs := tallies[-1].costs:
        reached = sum(map(sum, tallies[-1].reached.values()))
        cells += [f"{fmean(costs):,.0f}", f"{sum(costs) / reached:,.0f}"]
    return "".join(f"{cell:>11}" for cell in cells)


main()
