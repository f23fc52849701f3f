"""Users' text on a terminal."""

from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def plain(text: str) -> Text:
    """Make text that is read neither as markup nor as an escape sequence."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], numbers: Collection[str] = ()) -> None:
    """Print rows of plain text, cutting none of it. The columns named in `numbers` are aligned right."""
    columns = [Column(name, justify="right" if name in numbers else "left", overflow="fold") for name in headings]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    Console().print(table)
