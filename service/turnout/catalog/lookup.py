"""Finds tools by their words, for a person who looks through the list. Routes go by meaning instead."""

import re
from collections.abc import Iterable

from turnout.catalog.tool import Tool


def places(tools: Iterable[Tool], search: str) -> list[str]:
    """Return a sort key for each tool that has all the words, closest first. A key is one digit and then the id.

    The digit is 0 for the very id or name, 1 where those two hold the words, and 2 where the description is needed.
    """
    whole = search.strip().casefold()
    words = set(re.findall(r"[^\W_]+", whole) or whole.split())
    found = []
    for tool in tools:
        names = tool.id.casefold(), tool.name.casefold()
        if missing := [word for word in words if word not in names[0] and word not in names[1]]:
            description = tool.description.casefold()
            if all(word in description for word in missing):
                found.append(f"2{tool.id}")
        else:
            found.append(f"{0 if whole in names else 1}{tool.id}")
    return sorted(found)
