"""How a transform's result holds its views: in lists, tuples, dicts and stacks.

A nesting is such a result with each view's number in its place. A text there names a field.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# A dict with one of these keys stands for a stack of views, or for a view with its channels last.
STACKED = "stoker.stacked"
INTERLEAVED = "stoker.interleaved"


def is_one_tensor(nesting: Any) -> bool:
    return isinstance(nesting, dict) and (STACKED in nesting or INTERLEAVED in nesting)


def nested(nesting: Any, views: Sequence[Any], fields: Mapping[str, Any] | None = None) -> Any:
    """Puts the views in the place of their numbers. They are a batch's if there are `fields`."""
    if isinstance(nesting, int):
        return views[nesting]
    if isinstance(nesting, str):
        return (fields or {}).get(nesting)
    if not isinstance(nesting, dict):
        return type(nesting)(nested(inner, views, fields) for inner in nesting)
    found = {name: nested(inner, views, fields) for name, inner in nesting.items()}
    if INTERLEAVED in found:
        return found[INTERLEAVED].swapaxes(-3, -2).swapaxes(-2, -1)
    if STACKED not in found:
        return found
    if isinstance(views[0], np.ndarray):
        return np.stack(found[STACKED], int(fields is not None))
    import torch

    return torch.stack(found[STACKED], int(fields is not None))
