"""Writing a dataset record by record."""

import json
import os
import pathlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from stoker import _core
from stoker._dataset import Path


@dataclass(frozen=True)
class Field:
    """One named, typed field of every record. In a shape, -1 is a length that varies."""

    name: str
    type: Literal["image", "array", "text", "text_list", "masks", "bytes"] = "array"
    dtype: str = "uint8"
    shape: tuple[int, ...] = ()
    per_box: bool = False
    optional: bool = False


_BUILT_IN = (
    Field("image", "image"),
    Field("label", dtype="int64"),
    Field("boxes", dtype="float32", shape=(-1, 4), per_box=True),
    Field("box_labels", dtype="int64", shape=(-1,), per_box=True),
    Field("masks", "masks", per_box=True),
    Field("segmentation", "masks"),
)


def _field_for(name: str, value: Any) -> Field:
    for field in _BUILT_IN:
        if field.name == name:
            return field
    if isinstance(value, str | bytes):
        return Field(name, "text" if isinstance(value, str) else "bytes")
    array = np.asarray(value)
    if array.ndim > 0 and array.size == 0:
        raise _core.UsageError(f"the first record's {name!r} is empty; declare it in fields")
    if name == "keypoints":
        return Field(name, dtype="float32", shape=(-1, *array.shape[1:]), per_box=True)
    if array.dtype.kind == "U":
        return Field(name, "text_list")
    return Field(name, dtype=array.dtype.name, shape=(-1, *array.shape[1:])[: array.ndim])


def _image_file(value: Any) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str | os.PathLike):
        return pathlib.Path(value).read_bytes()
    pixels = np.asarray(value.convert("RGB") if isinstance(value, Image.Image) else value)
    return _core.encode_png(np.atleast_3d(pixels))


def _as_array(field: Field, value: Any) -> Any:
    given = np.asarray(value)
    if given.size == 0 and given.ndim < len(field.shape):
        given = given.reshape([max(length, 0) for length in field.shape])
    array = given.astype(field.dtype)
    if array.dtype.kind != "f" and not np.array_equal(array, given):
        raise ValueError(f"its values are not all {field.dtype}")
    return array


def _converted(field: Field, value: Any) -> Any:
    if field.type == "image":
        return _image_file(value)
    if field.type == "array":
        return _as_array(field, value)
    if field.type == "masks":
        return [np.asarray(mask) for mask in (value if field.per_box else [value])]
    wanted: type = bytes if field.type == "bytes" else str
    texts = list(value) if field.type == "text_list" and not isinstance(value, str) else [value]
    if not all(isinstance(text, wanted) for text in texts):
        raise TypeError(f"it must hold {wanted.__name__}")
    return texts if field.type == "text_list" else value


class Writer:
    """Writes one dataset, which appears under `path` on commit(), or at the end of a `with`.

    The first record settles the fields that `fields` does not declare. An image is a file's bytes
    or its path, which are kept as they are, or pixels, which are stored as PNG.
    """

    def __init__(
        self,
        path: Path,
        fields: Sequence[Field] = (),
        *,
        classes: Sequence[str] = (),
        keypoint_names: Sequence[str] = (),
        keypoint_flip: Sequence[int] = (),
        overwrite: bool = False,
        index: bool = True,
        baseline: bool = False,
        max_side: int = 0,
        quality: int = 0,
    ) -> None:
        self._path = path
        self._fields = {field.name: field for field in fields}
        self._names = dict(
            classes=list(classes),
            keypoint_names=list(keypoint_names),
            keypoint_flip=list(keypoint_flip),
        )
        self._options = dict(
            overwrite=overwrite, index=index, baseline=baseline, max_side=max_side, quality=quality
        )
        self._core: _core.Writer | None = None
        self._closed = False
        self._size = 0

    def _opened(self, first: dict[str, Any]) -> _core.Writer:
        if self._closed:
            raise _core.UsageError(f"{self._path}: it was already committed, or abandoned")
        if self._core is None:
            found = {
                name: self._fields.get(name) or _field_for(name, value)
                for name, value in first.items()
            }
            fields = {**found, **self._fields}
            schema = {"fields": [asdict(field) for field in fields.values()], **self._names}
            self._core = _core.Writer(self._path, json.dumps(schema), self._options)
            self._fields = fields
        return self._core

    def add(self, key: str | None = None, **values: Any) -> None:
        """Adds a record; the key is by default its number. After a DataError, writing can go on."""
        key = str(self._size) if key is None else key
        values = {name: value for name, value in values.items() if value is not None}
        core = self._opened(values)
        for name, value in values.items():
            try:
                if name not in self._fields:
                    raise ValueError("the first record lacks it; declare it in fields, as optional")
                values[name] = _converted(self._fields[name], value)
            except (TypeError, ValueError, OSError) as error:
                raise _core.DataError(f"record {key!r}: field {name!r}: {error}") from error
        core.add(key, values)
        self._size += 1

    def commit(self) -> None:
        """Syncs the file and gives it its name."""
        self._opened({}).commit()
        self._core, self._closed = None, True

    def __len__(self) -> int:
        return self._size

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is None and not self._closed:
            self.commit()
        if self._core is not None:
            self._core.abandon()
        self._core, self._closed = None, True
