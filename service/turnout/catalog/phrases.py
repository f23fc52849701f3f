"""What a REST operation's method and path say that it does, in the words that one would ask for it.

An operation's name and description often hold its parents' names too, so `POST /refunds/{id}/cancel` matches a request
about refunds at least as well as `POST /refunds` does. The end of the path tells them apart.
"""

import re

from turnout_encoders.search.texts import spell

_MAX_PATH = 400  # characters, from its end
_PREFIX = re.compile(r"api|v\d\w*")
_OTHER_WORDS = {"create": "add a new", "list": "show all", "get": "show", "update": "change", "delete": "remove"}


def phrases(name: str, method: str, path: str) -> tuple[str, ...]:
    """Put an operation in words, such as `create a refund` and `add a new refund` for `POST /refunds`."""
    segments = [segment for segment in path[-_MAX_PATH:].split("/") if segment and not _PREFIX.fullmatch(segment)]
    nouns = [spell(segment.removesuffix(".json")) for segment in segments if "{" not in segment]
    if not nouns:
        return ()
    is_item, is_plural = "{" in segments[-1], nouns[-1].endswith("s") and not nouns[-1].endswith(("ss", "us"))
    verb = _verb(name, method, is_item, is_plural)
    if is_plural and verb != "list":
        thing = f"a {re.sub('ies$', 'ys', nouns[-1])[:-1]}"
    elif is_item or is_plural:
        thing = nouns[-1]
    else:  # a part of the thing before it, as in /sites/{id}/metadata, or an action on it, as in /orders/{id}/cancel
        thing = " ".join(nouns[-2:] if verb else reversed(nouns[-2:]))
    if verb not in _OTHER_WORDS:
        return (f"{verb} {thing}".strip(),)
    return f"{verb} {thing}", f"{_OTHER_WORDS[verb]} {thing.removeprefix('a ') if verb == 'create' else thing}"


def _verb(name: str, method: str, is_item: bool, is_plural: bool) -> str:
    if method in ("GET", "HEAD"):
        return "list" if is_plural and not is_item else "get"
    if method not in ("POST", "PUT", "PATCH"):
        return method.lower()
    if method == "POST" and not (is_item or is_plural):
        return ""
    # These methods are used for anything. A name that its author chose knows better.
    first = spell(name).partition(" ")[0].lower()
    if first not in (method.lower(), "patch"):
        return first
    return "create" if method == "POST" and not is_item else "update"
