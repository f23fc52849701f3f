"""What a tool's exception says about the tool. Only a fault of the tool's own should count against it."""

from turnout_client.exchange import retry_after_s
from turnout_client.replies import Outcome

_BY_STATUS: dict[int, Outcome] = {
    400: "bad_arguments",
    401: "unauthorized",
    403: "unauthorized",
    408: "timeout",
    422: "bad_arguments",
    429: "rate_limited",
    504: "timeout",
}


def outcome_of(error: BaseException) -> Outcome:
    if not isinstance(error, Exception):  # a cancelled task, Ctrl-C, an exit
        return "cancelled"
    if isinstance(error, ExceptionGroup):
        return outcome_of(error.exceptions[0])
    if status := _http_status(error):
        return _BY_STATUS.get(status, "rejected" if status < 500 else "error")
    # httpx, requests, subprocess and the model SDKs each have their own, unrelated to TimeoutError.
    if any("Timeout" in kind.__name__ for kind in type(error).__mro__):
        return "timeout"
    if isinstance(error, PermissionError):
        return "unauthorized"
    if isinstance(error, FileNotFoundError | FileExistsError | IsADirectoryError | NotADirectoryError):
        return "bad_arguments"  # however often one user mistypes a path, the tool stays available to the rest
    return "bad_arguments" if _is_failed_binding(error) else "error"


def wait_of(error: BaseException) -> float | None:
    """The seconds that the tool's own service asked its callers to wait."""
    return retry_after_s(getattr(getattr(error, "response", error), "headers", None))


def _http_status(error: Exception) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for attribute in ("status_code", "status"):
            if isinstance(status := getattr(holder, attribute, None), int) and 400 <= status < 600:
                return status
    return None


def _is_failed_binding(error: Exception) -> bool:
    """`tool(**arguments)` with the wrong names fails in the caller's own frame: the tool never starts."""
    in_caller = error.__traceback__ is not None and error.__traceback__.tb_next is None
    return isinstance(error, TypeError) and in_caller and "argument" in str(error)
