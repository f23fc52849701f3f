"""What an operator writes to define a system or a database, plug in a simulator, or be asked for approval."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

DAY_S = 86_400

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Closed(BaseModel):
    """A model that refuses unknown fields: ignoring a misspelt `dryrun` or `gate` would turn a safeguard off."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Rule(Closed):
    slack: Number = Field(0.0, ge=0, description="The share by which admitted actions may raise a violation, in total.")


class SystemDefinition(Closed):
    simulator: str = Field(min_length=1, max_length=200, description="An installed or configured simulator's name.")
    state: dict[str, Any]
    rule: Rule = Rule()
    max_age_s: Number | None = Field(None, gt=0, description="With no telemetry for this long, the system is stale.")
    lease_s: Number = Field(30.0, ge=0, le=DAY_S, description="With 0, an admission counts as executed at once.")
    approve: tuple[str, ...] | None = Field(None, description="The actions that need a person.")


class SimulatorConfig(Closed):
    factory: str = Field(min_length=1, description="An installed simulator's name, `module:name` or `file.py:name`.")
    options: dict[str, Any] = Field(default_factory=dict, description="The factory's keyword arguments.", repr=False)
    timeout_s: Number | None = Field(None, gt=0, le=DAY_S, description="Overrides `simulator_timeout_s`.")


class ChangeRuleConfig(Closed):
    table: str = Field(min_length=1, description="The rule is judged for each changed row of this table.")
    when: str = Field(min_length=1, description="SQL over `old`, null in an insert, and `new`, null in a delete.")
    then: Literal["refuse", "ask", "allow"] = Field(description="What becomes of the write if `when` is true.")


class DatabaseConfig(Closed):
    url: SecretStr = Field(description="postgresql://agent@db/shop, or sqlite:///shop.db")
    rules: dict[str, str] = Field(default_factory=dict, description="Each query returns a key, and by how much.")
    changes: dict[str, ChangeRuleConfig] = Field(default_factory=dict, description="The rules about changes.")
    max_rows: int = Field(1000, ge=0, description="A write that changes more is refused.")
    approve_above: int | None = Field(
        20, ge=0, description="One that changes more, or adds up to more, needs a person."
    )
    timeout_s: Number = Field(5.0, gt=0, le=15, description="For a statement, a rule, and the wait for a lock.")
    functions: tuple[str, ...] = Field((), description="Volatile PostgreSQL functions that a statement may call.")
    triggers: bool = Field(True, description="With false, PostgreSQL needs no triggers, and rows are only counted.")
    undo_days: Number = Field(7.0, ge=0, le=30, description="How long a write can be undone. With 0, no rows are kept.")
    undo_mib: Number = Field(16.0, gt=0, le=32, description="The most that is kept of one write's rows.")
    undo_total_mib: Number = Field(1024.0, gt=0, le=1e6, description="Of all writes' rows. Past it, the oldest go.")
    ask_without_undo: bool = Field(True, description="An update or a delete that can't be undone needs a person.")


class InPlaceConfig(Closed):
    factory: str = Field(
        min_length=1, description="`module:name` or `file.py:name`, which gives a `turnout_gate.InPlace`."
    )
    options: dict[str, Any] = Field(default_factory=dict, description="The factory's keyword arguments.", repr=False)


class ApprovalsConfig(Closed):
    expire_s: Number = Field(
        3600.0, gt=0, le=7 * DAY_S, description="How long a decision waits, and an approval lasts."
    )
    webhook: SecretStr | None = Field(None, description="A URL that gets a POST for each decision that waits.")

    @field_validator("webhook")
    @classmethod
    def _is_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().lower().startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        return url
