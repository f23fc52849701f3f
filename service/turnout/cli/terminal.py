"""Users' text on a terminal."""

from rich.text import Text


def plain(text: str) -> Text:
    """Make text that is read neither as markup nor as an escape sequence."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text))
