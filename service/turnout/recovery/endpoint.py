"""An OpenAI-compatible chat endpoint. A passing fault costs a try; one that will stay is an error."""

import time
from collections.abc import Mapping, Sequence
from textwrap import shorten

import httpx

from turnout.errors import Invalid, Unavailable
from turnout.recovery.loop import NoProposal
from turnout.secrets.known import in_sentences
from turnout.secrets.settings import WORD
from turnout_gate.protocol.simulator import Json

PATH = "/chat/completions"
MOST_FAULTS = 3  # in a row
LONGEST_WAIT_S = 30  # that a Retry-After is granted
HINTS = {
    400: "check --model-name, and that the model takes tools",
    401: "set TURNOUT_MODEL_KEY",
    403: "check TURNOUT_MODEL_KEY",
    404: "check --model-url, which usually ends in /v1, and --model-name",
}


class ChatEndpoint:
    """A model's API. `url` is its base, or its chat completions. `options` are further fields of each request."""

    def __init__(
        self,
        url: str,
        model: str | None = None,
        key: str | None = None,
        options: Mapping[str, object] | None = None,
        timeout_s: float = 120.0,
    ) -> None:
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise Invalid("--model-url must be an address such as http://localhost:8080/v1")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise Invalid("the model's key holds a character that no key has")
        # A local server's key is often a word that its errors hold anyway, such as its own name.
        self._masked = in_sentences([], common=[key]) if key and WORD.fullmatch(key) else in_sentences({key} - {""})
        self._url = base.copy_with(path=(base.path.rstrip("/") or "/v1").removesuffix(PATH) + PATH)
        self._name = f"the model at {base.netloc.decode()}"  # the rest of an address may hold a secret
        self._fields = {**({"model": model} if model else {}), **(options or {})}
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout_s, connect=min(timeout_s, 10)),
        )
        self._faults, self._wait_s = 0, 0

    def close(self) -> None:
        self._client.close()

    def reply(self, messages: Sequence[Json], tools: Sequence[Json]) -> Json:
        """Fetch the model's next message. Raises NoProposal for a passing fault, and Unavailable for a lasting one."""
        time.sleep(self._wait_s)
        self._wait_s = 0
        try:
            response = self._client.post(self._url, json={**self._fields, "messages": messages, "tools": tools})
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unavailable(f"{self._name} can't be reached: {error}") from None
        except httpx.TimeoutException:
            raise self._fault(f"gave no answer in {self._client.timeout.read:g} s") from None
        except httpx.HTTPError as error:
            raise self._fault(f"broke off its answer ({type(error).__name__})") from None

        if not response.is_success:
            status, text = response.status_code, self._masked(response.text)
            complaint = f"answered {status}: {shorten(text[:2000], 300, placeholder='...') or response.reason_phrase}"
            # Some servers answer a tool call that they can't parse with a 500, and others with this 400.
            if status in (408, 429) or status >= 500 or "tool_use_failed" in text:
                asked = response.headers.get("Retry-After", "")
                self._wait_s = min(int(asked), LONGEST_WAIT_S) if asked.isdecimal() else int(status == 429)
                raise self._fault(complaint)
            raise Unavailable(f"{self._name} {complaint} ({HINTS.get(status, HINTS[404])})")
        try:
            message: Json = {**response.json()["choices"][0]["message"]}
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self._fault("answered with something that isn't a chat completion") from None
        self._faults = 0
        return message

    def _fault(self, what: str) -> Exception:
        self._faults += 1
        if self._faults >= MOST_FAULTS:
            return Unavailable(f"{self._name} failed {MOST_FAULTS} times in a row, and last {what}")
        return NoProposal(f"{self._name} {what}")
