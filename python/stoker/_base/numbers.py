"""Record numbers and labels, from whatever kind of list the user has them in."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core


def plain(value: Any) -> Any:
    """Python's own values for an array, a tensor or a scalar of either."""
    return value.tolist() if hasattr(value, "tolist") else value


def _as_array(given: Any) -> NDArray[Any] | None:
    """A row of numbers that is at hand as an array or a tensor."""
    if isinstance(given, range):
        return np.arange(given.start, given.stop, given.step)
    if hasattr(given, "detach"):
        given = given.detach().cpu()
        given = given.double() if given.is_floating_point() else given
    array = np.asarray(given) if hasattr(given, "__array__") else None
    return array if array is not None and array.ndim == 1 else None


def chosen_indices(given: Iterable[Any], records: int, name: str) -> NDArray[np.int64]:
    """The record numbers in a list of numbers, or those that a boolean mask selects."""
    booleans = 0

    def whole_numbers() -> Iterator[int]:
        nonlocal booleans
        for value in map(plain, given):
            booleans += isinstance(value, bool)
            yield max(-(1 << 62), min(operator.index(value), 1 << 62))

    values = _as_array(given)
    if values is None or values.dtype.kind not in "biu":
        values = np.fromiter(whole_numbers(), np.int64)
    elif values.dtype.kind == "b":
        booleans = len(values)
    if booleans == 0:
        return np.ascontiguousarray(values, np.int64)
    if not len(values) == booleans == records:
        raise _core.UsageError(
            f"{name} has {len(values)} entries with booleans among them; "
            f"give record numbers, or a mask of one boolean for each of the {records} records"
        )
    return np.flatnonzero(values)


def real_numbers(given: Iterable[Any]) -> NDArray[np.float64]:
    values = _as_array(given)
    if values is None:
        return np.fromiter(map(float, given), np.float64)
    return np.ascontiguousarray(values, np.float64)


def class_names(given: Iterable[Any], path: str) -> list[str]:
    names = [plain(name) for name in plain(given)]
    if isinstance(given, str | set) or not all(isinstance(name, str) for name in names):
        raise _core.UsageError(f"{path}: classes must be a list of names, in the labels' order")
    return names


def label_numbers(given: Iterable[Any], classes: Sequence[str], path: str) -> list[int]:
    """The labels in a list of whole numbers, or of the classes' names."""
    if isinstance(given, str | set | Mapping):
        raise _core.UsageError(
            f"{path}: labels must be a list in the records' order, not a {type(given).__name__}; "
            "for labels by key, give [labels[key] for key in dataset.keys]"
        )
    by_name = {name: label for label, name in enumerate(classes)}
    labels = []
    for index, value in enumerate(map(plain, plain(given))):
        label = by_name.get(value) if isinstance(value, str) else value
        if not isinstance(label, int) or abs(label) >= 1 << 63:
            raise _core.UsageError(
                f"{path}: the label for record {index} is {value!r}; give a whole number, or a "
                f"name from among the {len(classes)} classes, which classes= replaces"
            )
        labels.append(int(label))
    return labels


def kept_classes(classes: Sequence[str] | Mapping[str, str]) -> list[str]:
    """As the core takes them: names, and OLD=NEW for those that a mapping renames."""
    if isinstance(classes, Mapping):
        return [f"{old}={new}" for old, new in classes.items()]
    if isinstance(classes, str) or not all(isinstance(name, str) for name in classes):
        raise _core.UsageError(
            f"give the classes as a list or a dict of names, not {classes!r:.60}"
        )
    return list(classes)
