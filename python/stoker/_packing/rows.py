"""What the core is given in place of a path."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class Rereading(enum.Enum):
    """What it costs to go through the rows again."""

    CHEAP = 0
    COSTLY = 1
    IMPOSSIBLE = 2


@dataclass
class Rows:
    name: str
    open: Callable[..., Any]
    """Starts a pass. For Arrow it takes the names of the columns that may be left out, and returns
    a schema with its batches or a stream's capsule. Otherwise it takes the starts and the
    stops of the ranges of rows that are wanted, and returns an iterator of their pickles."""
    rereading: Rereading
    is_arrow: bool = False
    size: int = 0
    features: str = ""
    """Hugging Face's description of the columns, as JSON."""
    classes: list[str] = field(default_factory=list)
    other_splits: list[Callable[..., Any]] = field(default_factory=list)
    key_prefix: str = ""


def name_of(source: object) -> str:
    """What stands for the source in messages."""
    return f"<{type(source).__name__}>"
