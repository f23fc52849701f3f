"""Text in a CSV cell that a spreadsheet would take for a formula, a number or a date. An apostrophe keeps it text."""

import re

# Apostrophes before such a text are marked too, so that taking one off gives back any text exactly.
_NOT_TEXT = re.compile(r"'*+(?:[=+\-@＝＋－＠]|[$.(]?\d[\d\s.,:/%$e+()-]*+\Z|(?:true|false)\Z)", re.IGNORECASE)


def marked(text: str) -> str:
    return f"'{text}" if _NOT_TEXT.match(text) else text


def unmarked(cell: str) -> str:
    return cell.removeprefix("'") if _NOT_TEXT.match(cell) else cell
