"""Takes credentials out of free text, by their shape or by the words before them. Every pattern is linear."""

import re

from turnout.secrets import MASK
from turnout.secrets.names import CREDENTIAL, is_secret_argument

_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{0,30}-----)?"
    r"|(?<![\w-])(?:"
    r"(?:[sprt]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|npm_|pypi-|whsec_|AIza|ya29\.|SG\.|eyJ)"
    r"(?=[\w.-]{0,60}[\dA-Z])[\w.-]{12,}+"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}\b"
    r")",
    re.ASCII,
)
_SHORTEST_SHAPE = 15
_CUES = (
    "://",
    "=",
    "bearer",
    "basic",
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "auth",
    "cred",
    "cookie",
    "identified",
    "@tcp(",
    " -",
)
# The group is what stays.
_AFTER_A_CUE = re.compile(
    r"(://[^\s/:@]{0,200}+:)[^\s/]{1,200}(?=@)"
    r"|(\b(?:bearer|basic) )(?!(?-i:[A-Za-z][a-z-]*+)\.?(?![\w.~+/=-]))[\w.~+/=-]{8,}+"  # unless it is a plain word
    rf"|({CREDENTIAL} (?:is |was |to )?)(?=\S{{0,60}}[\d!#$%*@^]\S|\S{{3,60}}\d)\S{{4,}}+"
    r"|([?&](?:key|signature|code)=)[^\s&]++"
    r"|(\b(?:password|identified by) ')(?:[^']|'')++"  # SQL
    rf"|(<[\w:.-]{{0,60}}?{CREDENTIAL}>)[^<]++"
    r"|((?<![\w.-])[\w.-]{1,100}+:)[^\s@]{1,200}+(?=@tcp\()"
    r"""|( (?-i:-u|--user)[ =]?["']?[\w.@-]{1,100}+:)(?!\d+\b)[^\s"']++"""  # curl's login, and not docker's id
    r"|(\b(?:sshpass -p ?|mysql\w{0,10}+ (?:\S{1,100}+ ){0,12}?(?-i:-p)))\S++",
    re.IGNORECASE,
)
# `name: `, `name=` or `--name `. Quotes have backslashes before them where JSON stands in a string.
_NAMED = re.compile(
    rf"""(?<![\w.-])(?:((?:{CREDENTIAL}|[\w.-]{{1,100}}+))\\*+["']?\]?\s{{0,3}}(?:=>|[:=])\s{{0,3}}"""
    r"|(--[\w-]{1,100}+) (?!-))",
    re.IGNORECASE,
)
# A quotation. Each further level of quoting puts more backslashes, the `escape`, before every quote and backslash.
_QUOTED = (
    r"""(?<!\\)(?P<quote>(?P<escape>\\{0,7}+)["'])"""
    r"""(?:(?!(?P=quote))(?:(?P=escape)\\(?:(?P=escape)[\\"]|.)|.))*+(?:(?P=quote))?"""
)
_SCALAR = re.compile(rf"{_QUOTED}|(?:bearer |basic )?[^\s&]++", re.IGNORECASE)
_HEADER = re.compile(r"[\w-]*(?:authorization|cookie)", re.IGNORECASE)
_REST_OF_HEADER = re.compile(r"""(?:[A-Za-z]{1,20}+ )?[^\s"'\\]++(?:(?<=[;,]) [^\s"'\\]++)*+""")  # a scheme, or a list
_DEEPEST = 40  # spaces before a YAML key
_BRACKET = re.compile(rf"{_QUOTED}|[][{{}}()]")
_LONG_WORD = re.compile(r"(?<![\w+/-])[\w+/-]{20,}+=*", re.ASCII)
_RANDOM_RUN = re.compile(r"(?<![^\W_])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z\d]{20}", re.ASCII)
_CARD = re.compile(r"[2-6](?<![\w-].)(?:[ -]?\d){14,15}(?![\w-])", re.ASCII)


def masked(text: str) -> str:
    """Mask what is named or shaped like a credential, long random words and card numbers."""
    text = without_credentials(text)
    if _has_long_word(text):
        text = _LONG_WORD.sub(lambda found: MASK if _RANDOM_RUN.search(found[0]) else found[0], text)
    return _CARD.sub(lambda found: MASK if _passes_luhn(found[0]) else found[0], text)


def without_credentials(text: str) -> str:
    """Mask what is named or shaped like a credential. Ids and digests stay."""
    # Few texts have a long word or a cue, and looking for those takes a tenth of the time.
    if _has_long_word(text) or "-----" in text:
        text = _SHAPES.sub(MASK, text)
    if ":" in text or "=" in text or "--" in text:
        text = _without_named(text)
    if any(map(text.casefold().__contains__, _CUES)):
        text = _AFTER_A_CUE.sub(lambda found: found[found.lastindex or 0] + MASK, text)
    return text


def _has_long_word(text: str) -> bool:
    return max(map(len, text.split()), default=0) >= _SHORTEST_SHAPE


def _without_named(text: str) -> str:
    kept, start = [], 0
    for found in _NAMED.finditer(text):
        if found.start() >= start and is_secret_argument(found[1] or found[2]):
            end = _end_of_line(text, found) or _end_of_value(text, found.end())
            if end > found.end() and text[found.end() : end].strip("\\\"'") != MASK:
                kept.append(text[start : found.end()])
                start = end
    return MASK.join([*kept, text[start:]])


def _end_of_line(text: str, name: re.Match[str]) -> int | None:
    """Find the end of a header's or a YAML key's value, which may hold spaces or go on in deeper lines."""
    if not name[0].rstrip().endswith(":") or text.startswith(("{", "[", "(", '"', "'", "\\"), name.end()):
        return None
    if _HEADER.fullmatch(name[1]) and name[0].startswith(f"{name[1]}:"):
        return _ending(_REST_OF_HEADER, text, name.end())
    indent = text[max(0, name.start() - _DEEPEST) : name.start()].rpartition("\n")[2]
    if indent.strip(" -"):
        return None
    return _ending(re.compile(rf"[^\n]*+(?:\n {{{len(indent) + 1},}}+[^\n]*+)*+"), text, name.end())


def _ending(pattern: re.Pattern[str], text: str, start: int) -> int | None:
    found = pattern.match(text, start)
    return found.end() if found else None


def _end_of_value(text: str, start: int) -> int:
    """Find the end of the word, the quotation or the brackets at `start`. Unclosed brackets take all the rest."""
    if not text.startswith(("{", "[", "("), start):
        scalar = _SCALAR.match(text, start)
        return scalar.end() if scalar else start
    depth = 0
    for found in _BRACKET.finditer(text, start):
        if not found["quote"]:
            depth += 1 if found[0] in "{[(" else -1
        if not depth:
            return found.end()
    return len(text)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
