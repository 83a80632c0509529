"""The record that a custom step works on, and what the step has changed in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stoker import _core
from stoker._fields import Field, converted

_NOT_FIELDS = ("key", "width", "height")


class Record(dict[str, Any]):
    """What a custom step gets: a dict of the sample's key, present width and height, and fields."""

    def __init__(self, values: Mapping[str, Any], fields: Mapping[str, Field]) -> None:
        super().__init__(values)
        self._fields = fields

    @property
    def layers(self) -> list[str]:
        """The names of the layers, which a step that moves the pixels must move too."""
        return [name for name, field in self._fields.items() if field.type == "layer"]

    def keep_boxes(self, chosen: Any) -> None:
        """Keeps the boxes with these numbers, or in this mask, with all that belongs to each."""
        rows = np.arange(len(self["boxes"]))[np.asarray(chosen) if len(chosen) else []]
        for name, value in self.items():
            if name in self._fields and self._fields[name].per_box:
                is_array = isinstance(value, np.ndarray)
                self[name] = value[rows] if is_array else [value[row] for row in rows]


def _undeclared(value: Any) -> Any:
    if isinstance(value, str | bytes):
        return value
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return array.tolist()
    if array.dtype.kind not in "biuf":
        raise TypeError(f"it holds a {type(value).__name__}, not numbers or text")
    return array


def changes(before: Mapping[str, Any], record: Record, size: Sequence[int]) -> dict[str, Any]:
    """The values that may differ, as the core takes them, with None for those that are gone."""
    for name, final in zip(_NOT_FIELDS, (before["key"], *size), strict=True):
        if record.get(name, final) not in (before[name], final):
            raise _core.UsageError(f"a custom step cannot set the {name}; use another name")
    found: dict[str, Any] = {name: None for name in before if name not in record}
    for name, value in record.items():
        unchanged = isinstance(value, int | float | str | bytes) and value is before.get(name)
        if unchanged or name in _NOT_FIELDS:
            continue
        field = record._fields.get(name)
        try:
            if value is None:
                found[name] = None
            else:
                found[name] = converted(field, value) if field else _undeclared(value)
        except (TypeError, ValueError) as error:
            raise _core.UsageError(f"field {name!r} does not fit: {error}") from None
    return found
