"""What the operator has said of a database, once it is checked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from turnout_gate.databases.change_rules import ChangeRule


@dataclass(frozen=True)
class Options:
    timeout_s: float
    rules: Mapping[str, str] = field(default_factory=dict)
    changes: Mapping[str, ChangeRule] = field(default_factory=dict)
    max_rows: int | None = None
    approve_above: int | None = None
    functions: Collection[str] = ()
    triggers: bool = True
    setup_command: str = ""  # which prints the SQL that makes the gate's triggers
