"""Splits and joins command lines by this system's rules."""

import shlex
import subprocess
import sys


def split(line: str) -> list[str]:
    """Split a line into words. Raises ValueError if a quote is not closed."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":  # a backslash or an apostrophe is part of a path
        lexer.escape, lexer.quotes = "", '"'
    return list(lexer)


join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
