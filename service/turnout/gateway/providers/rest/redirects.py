"""Which redirects a call follows, and whether the page that they lead to is its result."""

import re

import httpx2

from turnout.gateway.providers.provider import Failure
from turnout.gateway.providers.rest.endpoints import Endpoint
from turnout.gateway.providers.rest.paths import Operations
from turnout.gateway.providers.rest.transfer import same_site
from turnout_bandit import Outcome

_READS = ("GET", "HEAD")
_MOVED = (301, 307, 308)  # these say that nothing was done. After a 302 or a 303 a write may have been.
_LOGIN = re.compile(
    r"(?i:(?<![a-z])(?:log|sign)[-_]?[io]n(?:[/.;]|$)|/(?:sso|saml2?|oauth2?)(?:/|$)"
    r"|/(?:auth|authorize|authenticate|sessions?/new)/?$)"
)


class Redirects:
    """Checks the redirects of one call."""

    def __init__(self, endpoint: Endpoint, operations: Operations, url: httpx2.URL) -> None:
        self._endpoint, self._operations, self._url = endpoint, operations, url
        self._last: httpx2.Response | None = None
        self._may_have_acted = False

    def check(self, response: httpx2.Response, moved: httpx2.Request) -> None:
        """Raise the call's Failure if this redirect must not be followed."""
        self._last, sent = response, response.request
        self._may_have_acted |= sent.method not in _READS and response.status_code not in _MOVED
        if _LOGIN.search(moved.url.path) and not _LOGIN.search(self._url.path):
            raise self._failure("that is a login page, so the entry's key is missing or has expired", "unauthorized")
        if not same_site(sent.url, moved.url):
            raise self._failure("a redirect is followed only on the API's own host")
        if sent.method not in _READS and response.status_code in (301, 302):
            raise self._failure(f"that would turn its {sent.method} into a GET. If the API has moved, set baseUrl")
        for other in self._operations.others_at(moved.url, moved.method, self._endpoint):
            if self._operations.is_guarded(other.tool.id):
                raise self._failure(f"that is {other.method} {other.path}, which is excluded or guarded")
        if sent.method != moved.method and not self._operations.may_be_result(moved.url, self._endpoint):
            raise self._failure("that is no address of the API's, so it says nothing of the result")

    def check_end(self, response: httpx2.Response) -> None:
        """Raises Failure if the last response is a redirect still, or a web page in place of the API's answer."""
        if httpx2.codes.is_redirect(response.status_code):
            if response.status_code != 304 or self._endpoint.method not in _READS:
                self._last = response
                self._may_have_acted |= response.request.method not in _READS and response.status_code not in _MOVED
                raise self._failure("only a few redirects are followed, and each must give an address")
        elif self._last and response.is_success and "html" in response.headers.get("content-type", "").lower():
            here, asked = response.request.url, self._url
            same_page = (here.path.rstrip("/"), here.query) == (asked.path.rstrip("/"), asked.query)
            if not (self._endpoint.answers_html or (same_page and not self._may_have_acted)):
                raise self._failure("that is a web page, perhaps for a login, and not the API's answer")

    def _failure(self, why: str, outcome: Outcome = "rejected") -> Failure:
        assert self._last
        code, place = self._last.status_code, self._last.headers.get("location", "nowhere")
        doubt = f". Its {self._endpoint.method} may or may not have acted: check before you send it again"
        said = f"HTTP {code} {httpx2.codes.get_reason_phrase(code)}, to {place}: {why}"
        return Failure(outcome, said + (doubt if self._may_have_acted else ""))
