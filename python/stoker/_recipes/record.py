"""The record that a custom step works on, and what the step has changed in it."""

from collections import UserList
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from stoker import _core
from stoker._base.fields import NO_FIELDS, Field, converted


class Masks(UserList[Any]):
    """A list of instance masks, which stay run lengths until a step looks at their pixels."""

    runs: tuple[Any, ...]
    size: tuple[int, int]

    @classmethod
    def of(cls, runs: tuple[Any, ...], size: tuple[int, int]) -> "Masks":
        masks = cls.__new__(cls)
        masks.runs, masks.size = runs, size
        return masks

    @cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        columns = (np.repeat(np.arange(len(runs)) % 2 == 1, runs) for runs in self.runs)
        return [np.ascontiguousarray(one.reshape(self.size).T) for one in columns]

    def __len__(self) -> int:
        return len(self.runs if _is_unpainted(self) else self.data)

    def __copy__(self) -> "Masks":
        return self[:]


def _is_unpainted(value: Any) -> bool:
    return isinstance(value, Masks) and "data" not in vars(value)


def _rows_of(value: Any, rows: Any) -> Any:
    if _is_unpainted(value):
        return Masks.of(tuple(value.runs[row] for row in rows), value.size)
    return value[rows] if isinstance(value, np.ndarray) else [value[row] for row in rows]


class Record(dict[str, Any]):
    """What a custom step gets: a dict of the sample's key, present width and height, and fields."""

    def __init__(self, values: Mapping[str, Any], fields: Mapping[str, Field]) -> None:
        super().__init__(values)
        self._fields = fields
        if isinstance(self.get("masks"), tuple):
            self["masks"] = Masks.of(self["masks"], (self["width"], self["height"]))

    @property
    def layers(self) -> list[str]:
        """The names of the layers, which a step that moves the pixels must move too."""
        return [name for name, field in self._fields.items() if field.type == "layer"]

    def keep_boxes(self, chosen: Any) -> None:
        """Keeps the boxes with these numbers, or in this mask, with all that belongs to each."""
        rows = np.arange(len(self["boxes"]))[np.asarray(chosen) if len(chosen) else []]
        for name, value in self.items():
            if name in self._fields and self._fields[name].per_box:
                self[name] = _rows_of(value, rows)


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
    for name, final in zip(NO_FIELDS, (before["key"], *size), strict=True):
        if record.get(name, final) not in (before[name], final):
            raise _core.UsageError(f"a custom step cannot set the {name}; use another name")
    found: dict[str, Any] = {name: None for name in before if name not in record}
    for name, value in record.items():
        unchanged = isinstance(value, int | float | str | bytes) and value is before.get(name)
        if unchanged or name in NO_FIELDS:
            continue
        field = record._fields.get(name)
        try:
            if value is None:
                found[name] = None
            elif name == "masks" and _is_unpainted(value):
                found[name] = value.runs
            else:
                found[name] = converted(field, value) if field else _undeclared(value)
        except (TypeError, ValueError) as error:
            raise _core.UsageError(f"field {name!r} does not fit: {error}") from None
    return found
