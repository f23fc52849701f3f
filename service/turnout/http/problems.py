"""Errors as RFC 9457 problem documents."""

import logging
import math
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from turnout.errors import Problem, RateLimited, describe
from turnout_bandit.stores.contract import StoreError
from turnout_encoders.types import EncoderError
from turnout_gate import Conflict, GateError, InvalidState, NotFound, NotOwner, UnknownSimulator

log = logging.getLogger(__name__)
CALLER_GONE = 499  # nginx's status for it; only metrics and logs see it
MEDIA_TYPE = "application/problem+json"
_GATE_STATUSES: dict[type, int] = {
    NotOwner: 403,
    NotFound: 404,
    Conflict: 409,
    InvalidState: 422,
    UnknownSimulator: 422,
}


class ProblemDocument(BaseModel):
    type: str
    title: str
    status: int
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": ProblemDocument.model_json_schema()}}}
    for status, meaning in {"4XX": "Refused; nothing changed", "503": "Not now; try again after Retry-After"}.items()
}


def problem_reply(error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=CALLER_GONE)
    headers: dict[str, str] = {}
    detail = str(error)
    if isinstance(error, Problem):
        status = error.status
    elif isinstance(error, StoreError | EncoderError | GateError):
        status = _GATE_STATUSES.get(type(error), 503)
    elif isinstance(error, RequestValidationError):
        # A location starts with where the field is: "body", "query" or "path".
        status, detail = 422, describe([item | {"loc": item["loc"][1:] or item["loc"]} for item in error.errors()])
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
        headers.update(error.headers or {})
    else:
        log.error("A request failed", exc_info=error)
        status, detail = 500, "an internal error, which the server's log has under this reply's X-Request-ID"
    if status in (429, 503):
        headers["Retry-After"] = str(math.ceil(error.retry_after_s) if isinstance(error, RateLimited) else 1)
    elif status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    detail = detail.encode(errors="replace").decode()
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(orjson.dumps(body), status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> Response:
        return problem_reply(error)

    ours = Problem, StoreError, EncoderError, GateError
    for kind in (*ours, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)
