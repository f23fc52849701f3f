"""Logs on standard error: a JSON object a line, or plain text on a terminal.

Give a record its fields with `extra={"fields": {...}}`. Never log query text, arguments or tokens.
"""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

from turnout.secrets.text import without_credentials

_OURS = ("turnout", "turnout_base", "turnout_encoders", "turnout_bandit", "turnout_gate")

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Formatter(logging.Formatter):
    def __init__(self, *, as_text: bool, debug: bool) -> None:
        super().__init__()
        self._as_text = as_text
        self._debug = debug

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = dict(getattr(record, "fields", {}))
        if identifier := request_id.get():
            fields["request_id"] = identifier
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message can quote a request, so only the debug level shows it.
            fields["error"] = without_credentials(repr(error)) if self._debug else type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            fields["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        time = datetime.fromtimestamp(record.created, UTC)
        message = record.getMessage()
        if record.name.partition(".")[0] not in _OURS:  # a library's warning may quote a URL or a header
            message = without_credentials(message)
        if self._as_text:
            details = (f"{key}={value!r}" for key, value in fields.items())
            return " ".join([f"{time.astimezone():%H:%M:%S} {record.levelname:<7} {message}", *details])
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
        return orjson.dumps(line | fields, default=str).decode()


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_text=sys.stderr.isatty(), debug=level == "debug"))
    # Below a warning, other libraries log URLs and payloads.
    logging.basicConfig(handlers=[handler], level=logging.ERROR if level == "error" else logging.WARNING, force=True)
    for package in _OURS:
        logging.getLogger(package).setLevel(level.upper())
