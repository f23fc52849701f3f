"""Waits for a person's answer, and asks for it in the agent's own client where that can ask."""

import json
import logging
from contextlib import suppress
from typing import Any

import anyio
from mcp import types

from turnout.access.caller import Caller
from turnout.config.gateway import GatewayConfig
from turnout.gateway.providers.provider import Exchange, first_of
from turnout_gate import Conflict, Entry, Gate
from turnout_gate.live.decision import DEFAULT_TEAM

KEY = "turnout-approval-"  # with a decision's id, it names the question
_MAX_NOTE = 1000
# A tick, not the form's own button: some clients accept every form that asks for nothing.
_FORM = {
    "type": "object",
    "properties": {
        "approve": {"type": "boolean", "title": "Approve", "description": "Run this once", "default": False},
        "note": {"type": "string", "title": "Note for the agent", "maxLength": _MAX_NOTE},
    },
    "required": ["approve"],
}

log = logging.getLogger(__name__)


def owner_of(caller: Caller) -> str:
    """Name the owner, even without tokens: any agent of an API on the same store could end an ownerless lease."""
    return caller.owner or "gateway:local"


def may_ask(caller: Caller, config: GatewayConfig) -> bool:
    """Check whether the client may approve. Over HTTP it may be the agent itself, unless it has the key."""
    if config.ask_in_client is not None:
        return config.ask_in_client
    return caller.owner is None and not caller.anonymous


async def take_answer(gate: Gate, caller: Caller, decision_id: str, result: Any) -> None:
    """Record a form's answer, unless the form was dismissed or someone else has answered first."""
    entry = await gate.decision(decision_id)
    is_own = entry.owner == owner_of(caller) and entry.team in (None, caller.team or DEFAULT_TEAM)
    if not is_own or not isinstance(result, types.ElicitResult):
        return
    filled = result.content or {}
    approve = {"accept": filled.get("approve"), "decline": False}.get(result.action)
    if isinstance(approve, bool):
        note = str(filled.get("note") or "")[:_MAX_NOTE] or None
        with suppress(Conflict):
            await gate.approvals.answer(decision_id, approve, by=f"the client of {owner_of(caller)}", note=note)


class CallingClient:
    """The client that made a call."""

    def __init__(self, gate: Gate, caller: Caller, exchange: Exchange, config: GatewayConfig) -> None:
        self._gate, self._caller, self._exchange = gate, caller, exchange
        self._may_ask = may_ask(caller, config)

    async def answer_to(self, entry: Entry, tool_id: str, deadline: float) -> Entry | types.InputRequiredResult:
        """Wait for an answer until the deadline, and return the entry. Some clients get the question as a result."""
        exchange, decision_id = self._exchange, entry.decision.decision_id
        if entry.decision.approval != "waiting":
            return entry
        key, question = KEY + decision_id, _question(entry, tool_id)
        if key not in (responses := exchange.input_responses or {}):
            log.info("A call of %s waits for a person: turnout approvals show %s", tool_id, decision_id)
        if self._may_ask and takes_forms((exchange.askable or {}).get("elicitation")):
            if key not in responses:
                return types.InputRequiredResult(input_requests={key: types.ElicitRequest(params=question)})
            await take_answer(self._gate, self._caller, decision_id, responses[key])
        if exchange.progress:
            await exchange.progress(0, None, f"Waiting for a person to approve decision {decision_id}")

        async def ask() -> None:
            if self._may_ask and exchange.ask:
                await take_answer(self._gate, self._caller, decision_id, await exchange.ask(key, question))

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(ask)
                entry = await self._gate.approvals.wait(decision_id, deadline - anyio.current_time())
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise first_of(group) from None
        return entry


def takes_forms(elicitation: dict[str, Any] | None) -> bool:
    """Check a client's capability for forms. One that names no mode dates from when forms were the only one."""
    return elicitation is not None and ("form" in elicitation or "url" not in elicitation)


def _question(entry: Entry, tool_id: str) -> types.ElicitRequestFormParams:
    decision = entry.decision
    lines = [f"Approve this call of {tool_id}?", decision.reason[:1].upper() + decision.reason[1:] + ".", ""]
    lines += _arguments(entry.action.arguments)
    if decision.applied and decision.applied.arguments != entry.action.arguments:
        lines += ["", "The gate would change the arguments to:", *_arguments(decision.applied.arguments)]
    if decision.effects:
        lines += ["", f"Effects: {json.dumps(decision.effects, ensure_ascii=False)}"]
    before, after = decision.before or {}, decision.after or {}
    changed = [branch for branch in before | after if before.get(branch) != after.get(branch)]
    lines += [f"{branch}: {before.get(branch, 0):.12g} → {after.get(branch, 0):.12g}" for branch in changed]
    for part, sides in ((entry.review and entry.review.sample) or {}).items():
        for side, rows in sides.items():
            if rows:
                lines += ["", f"Some rows of {part}, {side}:", *(json.dumps(row, ensure_ascii=False) for row in rows)]
    return types.ElicitRequestFormParams(message="\n".join(map(_visible, lines)), requested_schema=_FORM)


def _arguments(arguments: Any) -> list[str]:
    """Show the arguments whole and as JSON, so that no value can pass for a line of ours."""
    return json.dumps(arguments, ensure_ascii=False, indent=2).split("\n")


def _visible(line: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
