"""One request to the model: what it reveals, and what becomes of the calls in its reply."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from turnout_client.disclosure.conversation import CallRecord, Conversation, Listing, Record
from turnout_client.disclosure.definitions import MAX_STEPS, Definition, Tools, as_object, tools_block
from turnout_client.disclosure.finder import MAX_TOOLS, Finder, Found, Query
from turnout_client.disclosure.mentions import mentioned
from turnout_client.disclosure.picking import FOR_A_MESSAGE, FOR_A_SEARCH, for_a_first_message
from turnout_client.exchange import Flow


@dataclass(frozen=True, slots=True)
class ModelCall:
    id: str
    name: str
    arguments: Any  # an object, or JSON text


@dataclass(slots=True)
class Step:
    """Run `reveal` before the request and `resolve` after it. Then keep `record` with the conversation."""

    finder: Finder
    k: int
    tools: Tools  # those that may be hidden
    always: Sequence[str]  # of those, the ones that are in every request's `tools`
    search: Definition
    caller: Definition | None  # `call_tool`, if tools are revealed as text
    declares_first: bool  # whether a conversation's first request has its tools in `tools`
    conversation: Conversation
    record: Record

    @property
    def own_tools(self) -> list[Definition]:
        return [self.search, self.caller] if self.caller else [self.search]

    @property
    def hidden(self) -> set[str]:
        """The tools to leave out of the request's `tools`, or to defer there."""
        return self.tools.keys() - {*self.always, *self.conversation.declared, *self.record.get("declared", ())}

    @property
    def shown(self) -> list[Definition]:
        """The others, in the agent's order."""
        hidden = self.hidden
        return [tool for name, tool in self.tools.items() if name not in hidden]

    @property
    def earlier(self) -> list[str]:
        """The tools that the model had before this step, oldest first."""
        return [*self.conversation.declared, *self.conversation.added, *self.always]

    def deferred(self) -> list[dict[str, Any]]:
        """Return the hidden tools as Anthropic's API declares them for a later reference."""
        hidden = self.hidden
        return [tool.as_anthropic() | {"defer_loading": True} for name, tool in self.tools.items() if name in hidden]

    def added(self, record: Record) -> list[Definition]:
        """Return the tools that a step revealed at its request's end, less any that the agent no longer has."""
        return [self.tools[name] for name in record.get("added", ()) if name in self.tools]

    def text(self, record: Record) -> str:
        """Return what a step appended to its request's last message."""
        added = self.added(record)
        block = tools_block(added, self.caller.name) if self.caller and added else None
        return "\n\n".join(filter(None, [block, record.get("note")]))

    def reveal(self, forced: Iterable[str] = ()) -> Flow[None]:
        """Choose the tools that this request reveals. `forced` are those that its `tool_choice` names."""
        conversation = self.conversation
        if declared := [name for name in forced if name in self.hidden]:  # a provider forces only a tool of `tools`
            self.record["declared"] = declared
        wanted = [*conversation.found, *conversation.called]
        if conversation.question is not None:
            wanted = [*(yield from self._route_question(conversation.question)), *wanted]
        new = self._unseen(wanted)
        # A search's answer also names tools that it didn't reveal.
        results = [turn for turn in conversation.results if self.search.name not in turn.called]
        new += mentioned(results, [*new, *self.always], self.tools, seen={*self._seen(), *new})
        if self.declares_first and conversation.is_new:
            room = max(MAX_TOOLS - len(self.always), 0)  # OpenAI takes 128, with the agent's other tools
            self.record["declared"], new = declared + new[:room], new[room:]
        if new:
            self.record["added"] = new

    def resolve(self, calls: Iterable[ModelCall]) -> Flow[list[ModelCall]]:
        """Answer a reply's searches, and return its calls with each `call_tool` replaced by the call that it makes."""
        resolved = []
        for call in calls:
            outcome: CallRecord = {}
            if call.name == self.search.name:
                outcome = yield from self._search(as_object(call.arguments) or {})
            elif self.caller and call.name == self.caller.name:
                call, outcome = self._unwrapped(call)
            if call.name in self.tools and (route_id := (yield from self._route_for(call.name))):
                outcome["route_id"] = route_id
            if outcome:
                self.record.setdefault("calls", {})[call.id] = outcome
            resolved.append(call)
        return resolved

    def as_made(self, call: ModelCall, record: Record) -> ModelCall:
        """Return an earlier call as the model made it."""
        if not (self.caller and record.get("calls", {}).get(call.id, {}).get("wrapped")):
            return call
        return ModelCall(call.id, self.caller.name, {"name": call.name, "arguments": as_object(call.arguments)})

    def search_for(self, tools: Sequence[Definition]) -> ModelCall:
        """Make up a search that found these tools, for a model that loads a tool only from a search's result."""
        names = [tool.name for tool in tools]
        digest = hashlib.sha256(" ".join(names).encode()).hexdigest()[:24]
        return ModelCall(f"toolu_{digest}", self.search.name, {"query": ", ".join(names)})

    def _seen(self) -> list[str]:
        """Return the tools that the model has or is about to get, latest first."""
        found = [name for call in self.record.get("calls", {}).values() for name in call.get("found", ())]
        return [*self.earlier, *self.record.get("declared", ()), *self.record.get("added", ()), *found][::-1]

    def _unseen(self, names: Iterable[str]) -> list[str]:
        seen = set(self._seen())
        return [name for name in dict.fromkeys(names) if name in self.tools and name not in seen]

    def _find(self, query: Query) -> Flow[Found]:
        found = yield from self.finder.find(query, self.tools)
        if found.listing:
            self.record.setdefault("routes", []).append(found.listing)
        return found

    def _route_question(self, index: int) -> Flow[list[str]]:
        conversation = self.conversation
        usable = [name for name in dict.fromkeys([*conversation.called, *self._seen()]) if name in self.tools]
        query = Query(conversation.turns[index].text, self.k, context=conversation.context(index), include=usable)
        found = yield from self._find(query)
        if found.note:
            self.record["note"] = found.note
        pick = for_a_first_message if conversation.is_new else FOR_A_MESSAGE.pick
        return pick(found.ranked, self.tools) + found.unrouted

    def _search(self, arguments: dict[str, Any]) -> Flow[CallRecord]:
        steps = _texts(arguments.get("steps") or arguments.get("queries"))[:MAX_STEPS]  # Pydantic AI's word for them
        text = " ".join(_texts(arguments.get("query")) or steps)
        if not text:
            return {"answer": 'Error: say what you need to do, as in {"query": "refund an order"}.'}
        found = yield from self._find(Query(text, max(self.k, len(steps)), steps=steps))
        thrift = replace(FOR_A_SEARCH, sure=max(FOR_A_SEARCH.sure, len(steps)))
        names = thrift.pick(found.ranked, self.tools) + found.unrouted
        if not names:
            return {"answer": found.note or "No tool was found. Try other words."}
        notes = [found.note]
        if not found.fits:
            notes.append("Probably none of them does this. Try other words, or tell the user.")
        elif left_out := self._unseen(name for name in found.ranked if name not in names):
            notes.append(f"To load one of these, search for its name: {', '.join(left_out)}.")
        outcome: CallRecord = {"found": names, "answer": f"You can now use: {', '.join(names)}."}
        if note := " ".join(filter(None, notes)):
            outcome["note"] = note
            outcome["answer"] += f" {note}"
        return outcome

    def _unwrapped(self, call: ModelCall) -> tuple[ModelCall, CallRecord]:
        given = as_object(call.arguments) or {}
        name, arguments = given.get("name"), as_object(given.get("arguments"))
        if not isinstance(name, str) or name not in self.tools:
            advice = f"Call a tool of your own list directly, or find one with {self.search.name}."
            return call, {"answer": f"Error: {call.name} has no tool named {name!r}. {advice}"}
        if arguments is None or given.keys() - {"name", "arguments"}:
            return call, {"answer": f"Error: give all the arguments of {name} as one object, under `arguments`."}
        return replace(call, name=name, arguments=arguments), {"wrapped": True}

    def _route_for(self, name: str) -> Flow[str | None]:
        """Return the route that takes a tool's outcome: the first that listed it since the user's last message."""
        listings: list[Listing] = [*self.conversation.routes, *self.record.get("routes", ())]
        if not any(name in listing["tools"] for listing in listings):
            # A route for its own name counts the outcome, and says nothing of the user's words.
            found = yield from self._find(Query(name, 1, include=[name]))
            listings = [found.listing] if found.listing else []
        return next((listing["route_id"] for listing in listings if name in listing["tools"]), None)


def _texts(value: Any) -> list[str]:
    return [text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str) and text.strip()]
