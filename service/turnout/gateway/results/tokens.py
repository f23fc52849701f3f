"""Estimates a text's tokens. The agent's model is unknown, so text is split as byte-pair tokenizers tend to split it.

A count of characters would be off several times over between English prose, a log, base64 and Chinese.
"""

import re
from itertools import islice

LONGEST_TOKEN = 8  # characters

_TOKEN = re.compile(
    r"""[ ]?[A-Za-z][a-z]{1,6}(?![0-9A-Za-z])   # a short word
    | [ ]?[A-Za-z][a-z]{2,3} | [ ]?[A-Z]{1,2} | [ ]?[a-z]   # a part of a long word, a name or an id
    | [0-9]{1,2}
    | [ ]?[!-/:-@\[-`{-~]{1,2}                  # punctuation
    | [ \t\r\n]{1,8}
    | [ ]?[\u0370-\u06ff]{1,2}                  # Greek, Cyrillic, Armenian, Hebrew, Arabic
    | (?=[\U00010000-\U0010ffff])               # an emoji counts twice
    | .""",
    re.VERBOSE | re.DOTALL,
)


def count(text: str, most: int) -> int:
    """Count the tokens of a text, but stop once there are more than `most`."""
    return sum(1 for _ in islice(_TOKEN.finditer(text), most + 1))


def fits(text: str, most: int) -> bool:
    return 2 * len(text) <= most or count(text, most) <= most


def head(text: str, most: int) -> str:
    """Return the start of a text, with up to `most` tokens. It ends with a whole line if that loses little."""
    beyond = next(islice(_TOKEN.finditer(text), most, None), None)
    if beyond is None:
        return text
    end = beyond.start()
    line_end = text.rfind("\n", end - end // 10, end) + 1
    return text[: line_end or end]
