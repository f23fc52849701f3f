"""Guesses which parts of a setting are credentials, by its name and its shape."""

import base64
import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from turnout.secrets.names import is_plain_setting, is_secret_setting

FILE_PATH = re.compile(r"(?:~|\.{1,2})?/[\w. -]+/[\w./ -]*|[A-Za-z]:[\\/].*")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?:[\w+-]{16,}=*|[\w+/.~-]*[A-Za-z\d]{20}[\w+/.~-]*=*)")
_URL = re.compile(r"[\w+.:-]+://(?:(?P<user>[^/?#]*)@)?[^/?#]*(?P<path>[^?#]*)(?P<query>.*)")
# A connection string with no scheme: app:pw@tcp(db)/shop, or Oracle's app/pw@db:1521. Not a package's or image's name.
_DSN = re.compile(
    r"(?:jdbc:\w+:\w+:)?(?!(?:npm|jsr|github|gitlab|mailto):)"
    r"(?P<user>[\w.-]*(?::|/(?=\S+@(?:[/(]|[\w.-]+:\d))))(?P<password>\S+)@(?!sha256:)[^@?\s]+(?P<query>\?\S*)?"
)
_ASSIGNMENT = re.compile(r"([\w.-]+)\s*[=:]\s*(.+)")
WORD = re.compile(r"[A-Za-z]{,8}|.{,5}")  # "postgres" as a password is also a word that results need


def credentials_in(name: str, value: str) -> Iterator[str]:
    """Find the credentials in one value: a URL, JSON, a header, a connection string or a command line."""
    if url := _URL.fullmatch(value):
        yield from _in_url(url)
        return
    if dsn := _DSN.fullmatch(value):
        yield from (*_password(dsn["user"], dsn["password"]), *_in_query(dsn["query"] or ""))
    if is_plain_setting(name) or value.lower() in ("true", "false", "none") or _is_file(value):
        return
    if is_secret_setting(name) and not re.match(r"--\w", value):  # the next flag
        yield from (value, *value.splitlines())
        if scheme := re.fullmatch(r"[A-Za-z]+ +(\S+)", value):  # "Bearer ..."
            yield scheme[1]
        if "cookie" in name.lower():
            yield from re.findall(r"=([^;]+)", value)
    elif _OPAQUE.fullmatch(value):
        if not name.lower().endswith("id") and not FILE_PATH.fullmatch(value):
            yield value
    elif value.startswith("{"):
        for key, text in re.findall(r'"([^"]+)"\s*:\s*"((?:[^"\\]|\\.)*)"', value):
            yield from credentials_in(key, text.replace("\\n", "\n"))
    else:
        words = [word.strip("'\"") for word in re.split(r"[;\s]+", value)]
        for flag, word in zip(["", *words], words if len(words) > 1 else (), strict=False):
            yield from credentials_in(flag if flag.startswith("-") else "", word)
        if (assignment := _ASSIGNMENT.fullmatch(value)) and (len(words) == 1 or ":" in words[0]):
            yield from credentials_in(*assignment.groups())


def _is_file(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)  # noqa: PTH110  (Path.exists raises on a long name)


def _in_url(url: re.Match[str]) -> Iterator[str]:
    if url["user"]:
        user, _, password = url["user"].partition(":")
        yield from _password(f"{user}:", password) if password else credentials_in("", user)
        yield base64.b64encode(unquote(url["user"]).encode()).decode()  # as it goes out, in a Basic header
    for segment in url["path"].split("/"):
        yield from credentials_in("", segment)
    yield from _in_query(url["query"])


def _password(before: str, password: str) -> Iterator[str]:
    yield from (password, unquote(password))
    if WORD.fullmatch(password):  # too common to mask everywhere, but not in its own place
        yield f"{before}{password}@"


def _in_query(query: str) -> Iterator[str]:
    for name, value in re.findall(r"([^?&#=]+)=([^&#]*)", query):
        yield from (*credentials_in(name, value), *credentials_in(name, unquote(value)))
