"""The keys with which each client restricts tools, and what they mean."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Any

from turnout.gateway.servers.document import Repeated, fold, folded
from turnout.gateway.servers.permissions import JOINED, MARKED, OWN, Verdict
from turnout.gateway.servers.rulebook import Rulebook
from turnout.gateway.servers.server import Unusable
from turnout.schemas.values import mapping

Reader = Callable[[Rulebook, str, Any], None]  # takes a key as it is written, and its value

_WORDS = {
    word: verdict
    for verdict, words in {
        Verdict.RUN: "allow approve never neverrequire bypasspermissions yolo",
        Verdict.ASK_IF_WRITES: "auto writes",
        Verdict.ASK: "ask prompt confirm delegate always alwaysrequire",
        Verdict.DENY: "deny reject dontask",
    }.items()
    for word in words.split()
}
_MAY_RUN = re.compile(r"^(?=.*tool).*(?<!dis)(?<!un)(?:allow|include|enable|available|only|whitelist)")
_MODES_OF_A_TOOL = ("approvalmode", "default", "*")  # Codex, Zed, OpenCode
_OTHER_KEYS_OF_A_TOOL = ("enabled", "outputtokenlimit", "description")

log = logging.getLogger(__name__)


def read_rules(book: Rulebook, settings: Mapping[str, Any], within: str = "") -> Iterator[str]:
    """Put what these settings say of tools into the book. Yields each key that isn't understood.

    Raises `Unusable` for a restriction that can't be read, or its tools would run.
    """
    for name, value in settings.items():
        key = within + name
        if value is None:
            continue
        is_table = any(known.startswith(f"{fold(key)}.") for known in _READERS)
        if isinstance(value, Repeated) and (is_table or fold(key) in _READERS):
            raise Unusable(f"{key}: it is there twice, with different values")
        if reader := _READERS.get(fold(key)):
            reader(book, key, value)
        elif is_table and isinstance(value, dict):
            yield from read_rules(book, value, f"{key}.")
        else:
            book.mention(key, [name, value] if book.entry or "_" in name else value)
            if get_close_matches(fold(key), _READERS, 1, 0.85):  # a misspelt list may be one of the only tools to run
                book.by_default(f"{key} (which seems misspelt)", Verdict.ASK_IF_WRITES)
            elif book.entry and _lists_what_may_run(name, value):
                book.by_default(f"{key} (which seems to list the tools that may run)", Verdict.ASK_IF_WRITES)
            yield key
    if within in ("agent.", "assistant."):
        _zed_profile(book, within, folded(settings))


def _lists_what_may_run(name: str, value: Any) -> bool:
    """Whether an unknown key is like `available_tools: [...]` or `toolFilter: {"allow": [...]}`."""
    lists = {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
    return any(isinstance(item, list) and _MAY_RUN.search(key.casefold()) for key, item in lists.items())


def _listed(verdict: Verdict, book: Rulebook, key: str, value: Any) -> None:
    book.add(key, [(name, verdict) for name in _names(key, value)])


def _unasked(book: Rulebook, key: str, value: Any) -> None:
    """These run without a question, so the others ask. `true` stands for all of them."""
    book.by_default(key, Verdict.RUN if value is True else Verdict.ASK_IF_WRITES)
    if isinstance(value, list | str):
        _listed(Verdict.RUN, book, key, value)


def _only(book: Rulebook, key: str, value: Any) -> None:
    if not (names := _names(key, value)):
        log.warning('%s offers no tool: its %s is empty. ["*"] allows all.', book.entry or "The servers file", key)
    book.add(key, [*((name, Verdict.OFFER) for name in names), ("*", Verdict.DENY)], OWN + MARKED)


def _allowed_tools(book: Rulebook, key: str, value: Any) -> None:
    """In an entry these are the only tools. At the top, for Claude Code and Amazon Q, they are those that don't ask."""
    (_only if book.entry else _unasked)(book, key, value)


def _mode(book: Rulebook, key: str, value: Any) -> None:
    book.by_default(key, _verdict(value))
    if not isinstance(value, str):
        book.mention(key, value)


def _tools(book: Rulebook, key: str, value: Any) -> None:
    """A list of the only tools; or a table that holds lists, as Gemini CLI's does, or a setting for each tool."""
    if not isinstance(value, dict):
        _only(book, key, value)
        return
    lists = {name: item for name, item in value.items() if fold(f"tools.{name}") in _READERS and _is_list(item)}
    for name, item in lists.items():
        _READERS[fold(f"tools.{name}")](book, f"{key}.{name}", item)
    _by_tool(book, key, {name: item for name, item in value.items() if name not in lists})


def _by_tool(book: Rulebook, key: str, value: Any) -> None:
    """A setting for each tool or pattern. The last that covers a tool decides, as in OpenCode."""
    table = value if isinstance(value, dict) else {"*": value}
    named = [(name, _setting(book, key, name, setting)) for name, setting in reversed(table.items())]
    if book.entry:
        book.add(key, named)
        if any(verdict == Verdict.RUN for _, verdict in named):
            book.by_default(key, Verdict.ASK_IF_WRITES)
    else:
        book.add(key, named, lenient_forms=MARKED + JOINED)


def _setting(book: Rulebook, key: str, name: str, setting: Any) -> Verdict:
    """What one tool's setting comes to. It may be true or false, a word, or a table that holds those."""
    if isinstance(setting, Repeated) or (book.entry and isinstance(setting, list)):
        raise Unusable(f"{key}.{name}: it is not one true or false")
    fields = folded(setting)
    enabled = fields.get("enabled", True) if isinstance(setting, dict) else setting
    if enabled in (False, "false"):
        return Verdict.DENY
    if isinstance(setting, str) and fold(setting) in _WORDS:
        return _WORDS[fold(setting)]
    if enabled not in (True, "true", None) or fields.keys() - {*_MODES_OF_A_TOOL, *_OTHER_KEYS_OF_A_TOOL}:
        book.mention(key, [name, setting])
    modes = [fields[mode] for mode in _MODES_OF_A_TOOL if mode in fields]
    if book.entry and any(fold(str(mode)) not in _WORDS for mode in modes):  # it may be meant as the one that runs
        book.by_default(f"{key}.{name}", Verdict.ASK_IF_WRITES)
    return max(map(_verdict, modes), default=Verdict.OFFER)


def _never_unasked(book: Rulebook, key: str, value: Any) -> None:
    """VS Code's table of the tools that may be approved for good."""
    book.add(key, [(name, Verdict.ASK) for name, eligible in mapping(value).items() if eligible is not True])


def _amp_rules(book: Rulebook, key: str, value: Any) -> None:
    """The first rule that matches decides. One that depends on a call's arguments is left to a person."""
    plain = []
    for rule in _tables_in(key, value):
        verdict = _verdict(rule.get("action"))
        names = _names(key, rule.get("tool"))
        if not (rule.get("matches") or rule.get("context")):
            plain += [(name, verdict) for name in names]
        elif verdict > Verdict.RUN:
            book.add(key, [(name, Verdict.ASK) for name in names])
    book.add(key, plain)


def _kiro_rules(book: Rulebook, key: str, value: Any) -> None:
    for rule in _tables_in(key, value):
        if rule.get("capability") in ("mcp", "all"):
            verdict = _verdict(rule.get("effect"))
            spared = [(name, Verdict.OFFER) for name in _names(key, rule.get("exclude", []))]
            book.add(key, spared + [(name, verdict) for name in _names(key, rule.get("match") or "*")])
    book.by_default(key, Verdict.ASK_IF_WRITES)


def _zed_permissions(book: Rulebook, key: str, value: Any) -> None:
    """Its tools whose names don't begin with `mcp:` are Zed's own."""
    fields = folded(value)
    tools = {name: one for name, one in mapping(fields.get("tools")).items() if name.startswith("mcp:")}
    named = [(name, _setting(book, key, name, setting)) for name, setting in tools.items()]
    book.add(key, [*(pair for pair in named if pair[1] != Verdict.OFFER), ("*", _verdict(fields.get("default")))])


def _zed_profile(book: Rulebook, within: str, agent: dict[str, Any]) -> None:
    """The profile that a thread starts with. Only Zed's own `write` has every server's tools unless it says so."""
    chosen = str(agent.get("defaultprofile", "write"))
    if profile := folded(mapping(agent.get("profiles")).get(chosen)):
        named = [
            (f"mcp:{server}:{tool}", Verdict.OFFER if enabled is True else Verdict.DENY)
            for server, preset in mapping(profile.get("contextservers")).items()
            for tool, enabled in mapping(folded(preset).get("tools")).items()
        ]
        others = Verdict.OFFER if profile.get("enableallcontextservers", chosen == "write") is True else Verdict.DENY
        book.add(f"{within}profiles.{chosen}", [*named, ("*", others)])


def _ignored(*_: Any) -> None:
    pass


def _verdict(word: Any) -> Verdict:
    """A word that we don't know asks."""
    return _WORDS.get(fold(str(word)), Verdict.ASK)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | Repeated) or (isinstance(value, str) and fold(value) not in _WORDS)


def _tables_in(key: str, value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Unusable(f"{key}: it is not one list of rules")
    return list(map(folded, value))


def _names(key: str, listed: Any) -> list[str]:
    items = listed.split(",") if isinstance(listed, str) else listed if isinstance(listed, list) else [None]
    names = [folded(item).get("name") if isinstance(item, dict) else item for item in items]
    if not all(isinstance(name, str) for name in names):
        raise Unusable(f"{key}: it is not one list of tools' names")
    return [str(name).strip() for name in names if str(name).strip()]


_KEYS: dict[Reader, str] = {
    _only: "includeTools enabledTools tools.include tools.allow amp.tools.enable",
    partial(_listed, Verdict.DENY): "disabledTools excludeTools excludedTools blockedTools deniedTools disallowedTools "
    "tools.exclude tools.deny permissions.deny permissions.exclude amp.tools.disable options.disabled_tools",
    partial(_listed, Verdict.ASK): "permissions.ask tools.confirmationRequired",
    _unasked: "alwaysAllow autoApprove trust tools.allowed permissions.allow permissions.allowed_tools mcpAllowlist "
    "chat.tools.autoApprove chat.tools.global.autoApprove agent.always_allow_tool_actions "
    "assistant.always_allow_tool_actions",
    _allowed_tools: "allowedTools",
    _mode: "approval_mode default_tools_approval_mode require_approval permissions.defaultMode "
    "general.defaultApprovalMode",
    _tools: "tools",
    _by_tool: "permission agent.build.tools agent.build.permission",
    _never_unasked: "chat.tools.eligibleForAutoApproval",
    _amp_rules: "amp.permissions",
    _kiro_rules: "permissions.rules",
    _zed_permissions: "agent.tool_permissions",
    # Gemini CLI's list of its own tools, and what `_zed_profile` reads.
    _ignored: "tools.core agent.profiles agent.default_profile assistant.profiles assistant.default_profile",
}
KEYS = [key for keys in _KEYS.values() for key in keys.split()]
_READERS = {fold(key): reader for reader, keys in _KEYS.items() for key in keys.split()}
