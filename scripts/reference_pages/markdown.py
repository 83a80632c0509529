"""Turns comments and rows into Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

Parts = Iterator[str]


def prose(text: str) -> str:
    """A comment as one line of Markdown, in which only backticks have a meaning."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [re.sub(r"([*<|])", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def paragraphs(text: str) -> list[str]:
    return [prose(one) for one in text.split("\n\n") if one.strip()]


def code(text: object) -> str:
    return "`" + " ".join(str(text).split()).replace("|", "\\|") + "`"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    head = ["| " + " | ".join(header) + " |", "|" + "---|" * len(header)]
    return "\n".join(head + lines) if lines else ""
