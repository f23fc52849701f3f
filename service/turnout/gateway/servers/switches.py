"""A client's own lists of the servers to start, and of those to skip."""

from collections.abc import Mapping
from typing import Any

from turnout.config.gateway import matches
from turnout.errors import Invalid
from turnout.gateway.servers import command_lines
from turnout.gateway.servers.document import folded
from turnout.gateway.servers.server import Server, Unusable

_ALLOWED = ("allowmcpservers", "allowedmcpservers", "mcp.allowed")
_EXCLUDED = (
    *("disabledmcpservers", "disabledmcpjsonservers", "disabledservers"),
    *("deniedmcpservers", "excludemcpservers", "mcp.excluded"),
)
_AMP_RULES = "amp.mcppermissions"


class Switches:
    """Holds those lists. An item is a server's name, or a table that gives its name, its command or its URL."""

    KEYS = (*_ALLOWED, *_EXCLUDED, _AMP_RULES, "enabledmcpjsonservers")  # the last leaves the others to the user

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._lists = {key: value for key, value in folded(settings).items() if key in self.KEYS}
        if not all(isinstance(items, list) for items in self._lists.values()):
            raise Invalid("its list of allowed or disabled servers is not one list of names")

    def check(self, written: str, server: Server) -> None:
        """Raise `Unusable` if the client wouldn't start the server that has this name in its file."""
        listed = {key: any(_names(item, written, server) for item in items) for key, items in self._lists.items()}
        rules = map(folded, self._lists.get(_AMP_RULES, ()))
        action = next((rule.get("action") for rule in rules if _fits(folded(rule.get("matches")), server)), "allow")
        if any(map(listed.get, _EXCLUDED)) or not all(listed.get(key, True) for key in _ALLOWED) or action != "allow":
            raise Unusable("it is disabled")


def _names(item: Any, written: str, server: Server) -> bool:
    fields = folded(item) if isinstance(item, dict) else {"servername": item}
    return (
        matches(written, str(fields.get("servername", "")))
        or (bool(server.url) and matches(server.url, str(fields.get("serverurl", ""))))
        or fields.get("servercommand") == list(server.command)
    )


def _fits(wanted: dict[str, Any], server: Server) -> bool:
    """Check whether one of Amp's rules is about the server. Its `command` may be the program, or the whole line."""
    has = {"url": [server.url]} if server.url else {}
    if server.command:
        has = {
            "command": [server.command[0], command_lines.join(server.command)],
            "args": [" ".join(server.command[1:])],
        }
    return all(any(matches(text, str(pattern)) for text in has.get(key, ())) for key, pattern in wanted.items())
