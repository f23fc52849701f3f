"""The requests and replies of routing, as HTTP, the gateway and the command line share them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WithJsonSchema, field_validator

from turnout.catalog.tool import Kind
from turnout.routing.conversation import Message
from turnout_bandit import Outcome
from turnout_encoders.types import Match

Moment = Annotated[
    datetime,
    PlainSerializer(lambda moment: moment.isoformat(timespec="seconds"), when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Names = Annotated[list[str], Field(max_length=10_000, fail_fast=True)]
Step = Annotated[str, Field(max_length=100_000, pattern=r"\S")]


def when_given(description: str) -> Any:
    """Declare a field that a reply leaves out, rather than give as null."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Filters(_Request):
    """A list matches on any of its entries. An empty one, and `read_only: false`, filter nothing."""

    sources: Names = Field(default_factory=list)
    tags: Names = Field(default_factory=list)
    exclude: Names = Field(default_factory=list, description="Tool ids")
    read_only: bool = False


class RouteRequest(_Request):
    query: str = Field(min_length=1, max_length=100_000, examples=["refund order 1182"])
    k: int = Field(default=5, ge=1, le=100)
    filters: Filters | None = None
    include: list[str] = Field(default_factory=list, max_length=100, description="Tool ids to add after the k")
    min_relevance: float = Field(default=0.0, ge=0, le=1)
    format: Literal["mcp", "openai", "openai-responses", "anthropic"] | None = None
    explain: bool = False
    context: list[Message] = Field(
        default_factory=list, max_length=10_000, fail_fast=True, description="The turns before `query`, oldest first"
    )
    steps: list[Step] = Field(
        default_factory=list, max_length=8, description="Parts of one task. Each one's best tool is among the k."
    )
    preview: bool = Field(default=False, description="Only rank: the route is neither saved nor counted, and has no id")

    @field_validator("query")
    @classmethod
    def _not_blank(cls, query: str) -> str:
        if query.isspace():
            raise ValueError("must not be blank")
        return query


class HttpOperation(BaseModel):
    method: str
    path: str


class RoutedTool(BaseModel):
    id: str
    name: str
    source: str
    kind: Kind = Field(description="A skill is read, with GET /tools/{id}, and not run")
    description: str
    input_schema: dict[str, Any]
    deprecated: bool
    read_only: bool
    annotations: dict[str, Any] | None
    http: HttpOperation | None = when_given("Of an OpenAPI operation")
    score: float = Field(description="Orders this reply, and no other")
    relevance: float = Field(description="From 0 to 1, comparable between queries and untouched by learning")
    definition: dict[str, Any] | None = when_given("With `format`")
    renamed: dict[str, str] | None = when_given("`{new: original}`, for the keys that the format's API refuses")
    explain: dict[str, float] | None = when_given("With `explain`: the score's terms")


class UnavailableTool(BaseModel):
    id: str
    rank: int
    retry_after_s: float


class RouteReply(BaseModel):
    route_id: str | None
    expires_at: Moment | None
    selected: str | None = Field(description="The first tool. Null if the best match is out, and none does its job.")
    match: Match = Field(description="The first tool is very likely right; look at them all; or probably none serves")
    substituted: bool
    degraded: bool
    catalog_version: int
    tools: list[RoutedTool]
    unavailable: list[UnavailableTool]
    note: str | None = when_given("For the agent, when its tool is out or its language can't be read: what to do")


class FeedbackRequest(_Request):
    route_id: str = Field(min_length=1, max_length=200)
    tool: str = Field(min_length=1, description="The tool that was run: its id, or the name in its definition")
    outcome: Outcome
    call_id: str | None = Field(default=None, max_length=200)
    latency_ms: float | None = Field(default=None, ge=0)
    retry_after_s: float | None = Field(default=None, ge=0, description="With `rate_limited`")
    output: Any = Field(default=None, description="Checked against the tool's output_schema, and never stored")
    message: str | None = Field(
        default=None, description="With `rejected`: the tool's own words, which may show an outage. Never stored."
    )
    arguments: dict[str, Any] | None = Field(
        default=None, description="With `message`: the call's, to see whether the answer depends on them. Never stored."
    )


class FeedbackReply(BaseModel):
    applied: bool
    outcome: Outcome
