"""What a dataset says of its records without decoding an image."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from stoker import _core


def _stacked(values: list[Any], field: dict[str, Any]) -> Any:
    """One array for a numeric field of one shape. Where it is optional, absences are masked."""
    # NumPy lacks bfloat16: a record has such a number as a float, and an array of them as bits.
    bfloat16 = "uint16" if field["shape"] else "float32"
    dtype = bfloat16 if field["dtype"] == "bfloat16" else field["dtype"]
    shape = (len(values), *field["shape"])
    if not field.get("optional"):
        return np.array(values, dtype).reshape(shape)
    column: Any = np.ma.MaskedArray(np.zeros(shape, dtype), mask=True)
    for index, value in enumerate(values):
        if value is not None:
            column[index] = value
    return column


class Columns:
    """Serves whole columns, or the records of one pass. `labels` is None if there are none."""

    def __init__(
        self,
        core: _core.Dataset,
        fields: list[dict[str, Any]],
        path: str,
        labels: Callable[[], list[int]] | None,
    ) -> None:
        self._core, self._path, self._read_labels = core, path, labels
        self._fields = {one["name"]: one for one in fields}
        self._size_names = ["width", "height"] if "image" in self._fields else []
        plain = [one["name"] for one in fields if one["type"] not in ("image", "layer")]
        self.names = ["key", *self._size_names, *plain]
        if labels and "label" not in self.names:
            self.names.append("label")
        self._readers: dict[str, _core.FieldReader] = {}

    def whole(self, name: str) -> Any:
        if name == "key":
            return self._keys
        if name == "label" and self._read_labels:
            return np.array(self._labels, None if len(self._core) else np.int64)
        if name in self._size_names:
            return self._core.sizes()[self._size_names.index(name)]
        values = self._core.column(name)  # this refuses an unknown name
        field = self._fields[name]
        has_one_shape = field["type"] == "array" and -1 not in field["shape"]
        return _stacked(values, field) if has_one_shape else values

    @cached_property
    def _keys(self) -> list[str]:
        return self._core.keys()

    @cached_property
    def _labels(self) -> list[int]:
        return self._read_labels() if self._read_labels else []

    @cached_property
    def _sizes(self) -> dict[str, list[int]]:
        return dict(zip(("width", "height"), self._core.sizes().tolist(), strict=True))

    def value(self, index: int, name: str) -> Any:
        if name not in self.names:
            raise KeyError(
                f"{self._path}: it has no column {name!r}; its columns are {', '.join(self.names)}"
            )
        if name == "key":
            return self._keys[index]
        if name == "label":
            return self._labels[index]
        if name in ("width", "height"):
            return self._sizes[name][index]
        if name not in self._readers:
            self._readers[name] = _core.FieldReader(self._core, name)
        return self._readers[name].value(index)


class LazyRecord(Mapping[str, Any]):
    """What the predicate of Dataset.filter() gets: a mapping of one record's columns by name.

    Each is read when it is first asked for. An optional field that the record lacks is None.
    """

    def __init__(self, columns: Columns, index: int) -> None:
        self._columns = columns
        self._values: dict[str, Any] = {}
        self._index = index

    @property
    def index(self) -> int:
        """The record's number in the dataset."""
        return self._index

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = self._columns.value(self.index, name)
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns.names)

    def __len__(self) -> int:
        return len(self._columns.names)

    def __repr__(self) -> str:
        return f"<record {self.index} with {', '.join(self)}>"
