"""Descriptions that were written for a web page, as plain text."""

import html
import re

_BLOCKS = "p|div|h[1-6]|ul|ol|dl|table|pre|blockquote|details|section|aside|note|important|fullname"
_LINES = "br|hr|li|tr|dt|summary"
_CELLS = "td|th|dd"
_INLINE = "a|b|i|u|s|em|strong|code|tt|kbd|span|small|sub|sup|font|img|thead|tbody"
# Markdown's code comes first, and is kept: a tag inside it is what the text is about.
_MARKUP = re.compile(
    rf"(?P<code>```.*?(?:```|\Z)|`[^`\n]*`)|<!--.*?(?:-->|\Z)"
    rf"|<(?P<end>/?)(?P<tag>{_BLOCKS}|{_LINES}|{_CELLS}|{_INLINE})(?:\s[^<>]*)?/?>|(?P<entity>&#?\w{{1,32}};)",
    re.IGNORECASE | re.DOTALL,
)
_NEVER_CLOSED = ("br", "hr", "img", "p", "li")
_LAID_OUT = re.compile(r"\A\s*<(?:p|div|h[1-6])[ >]|\w[.:!]?<br ?/?>|<a href=\"http|</li>\s*<", re.IGNORECASE)


def is_html(text: str) -> bool:
    """Whether the text is laid out in HTML, and doesn't only mention a tag."""
    return "<" in text and bool(_LAID_OUT.search(text))


def plain(text: str) -> str:
    """Remove tags and decode entities. What only looks like a tag, such as `<name>` or `List<a>`, stays."""
    if "<" not in text and "&" not in text:
        return text
    tags = {found["tag"].lower() for found in _MARKUP.finditer(text) if found["end"]}.union(_NEVER_CLOSED)

    def replacement(found: re.Match[str]) -> str:
        if found["entity"]:
            return html.unescape(found[0]).replace("\xa0", " ")
        if not found["tag"]:
            return found["code"] or ""
        if (tag := found["tag"].lower()) not in tags:
            return found[0]
        if re.fullmatch(_BLOCKS, tag):
            return "\n\n"
        if re.fullmatch(_LINES, tag):
            return "" if found["end"] else "\n- " if tag == "li" else "\n"
        return " " if re.fullmatch(_CELLS, tag) else ""

    if (stripped := _MARKUP.sub(replacement, text)) == text:
        return text
    lines = "\n".join(" ".join(line.split()) for line in stripped.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^-\n+", "- ", lines)).strip()
