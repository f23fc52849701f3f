"""A tool, whatever format it came in."""

from dataclasses import dataclass
from typing import Any, Literal

from turnout.schemas.values import mapping, text

Kind = Literal["tool", "skill"]


@dataclass(frozen=True, slots=True)
class Tool:
    id: str
    name: str
    source: str
    description: str = ""
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    tags: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    read_only: bool = False
    annotations: dict[str, Any] | None = None
    deprecated: bool = False
    kind: Kind = "tool"
    instructions: str = ""  # a skill's: searched, but shown only to whoever asks for the skill

    @property
    def http(self) -> dict[str, str] | None:
        """The method and path of an OpenAPI operation."""
        if not self.annotations:
            return None
        given = mapping(self.annotations.get("http"))
        method, path = text(given.get("method")), text(given.get("path"))
        return {"method": method, "path": path} if method and path else None
