"""Writing a dataset record by record."""

import io
import json
import os
import pathlib
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from typing import Any, NoReturn

import numpy as np
from PIL import Image

from stoker import _core
from stoker._base.fields import BUILT_IN, MOTIONS, Field, converted
from stoker._base.origin import Path
from stoker._base.warnings import warn
from stoker._packing.pillow import (
    orientation_of,
    pixels_of,
    samples_of,
    turned_pixels,
    turned_points,
    was_a_jpeg,
)


def _is_box_column(name: str, record: dict[str, Any]) -> bool:
    """Whether it has a name such as "iscrowd", and a value for each of the record's boxes."""
    if "boxes" not in record or not _core.is_box_column_name(name):
        return False
    return list(np.shape(record[name])) == list(np.shape(record["boxes"])[:1])


def _empty_box_column(name: str) -> Field:
    """For a first record without boxes, whose empty list has no type to go by."""
    if name.lower() == "pose":
        return Field(name, "text_list", per_box=True)
    dtype = "float64" if name.lower().startswith("area") else "int64"
    return Field(name, dtype=dtype, per_box=True)


def _has_the_images_size(value: Any, image: Any) -> bool:
    shape = np.shape(value) if hasattr(value, "shape") or isinstance(value, Image.Image) else ()
    if (
        image is None
        or len(shape) not in (2, 3)
        or min(shape[:2]) < 2
        or max(shape[2:], default=1) > 16
    ):
        return False
    if isinstance(image, bytes | bytearray | memoryview):
        image = io.BytesIO(image)
    if not isinstance(image, io.BytesIO | str | os.PathLike):
        return bool(np.shape(image)[:2] == shape[:2])
    try:
        with Image.open(image) as file:
            return sorted(file.size) == sorted(shape[:2])  # EXIF may turn it
    except OSError:
        return False  # add() reports a file that Stoker cannot read either


def _is_a_segmentation(record: dict[str, Any]) -> bool:
    """Whether its "mask" has a class for each pixel, as pack() would take it."""
    mask: Any = record.get("mask")
    if "segmentation" in record or not _has_the_images_size(mask, record.get("image")):
        return False
    return np.ndim(mask) == 2 and np.asarray(mask).dtype.kind in "biu"


def _boxes_around(corners: Any) -> Any:
    return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)


def _turned(field: Field, value: Any, orientation: int, size: tuple[int, int]) -> Any:
    """What was made for a Pillow image lies on the pixels that Pillow shows, and follows them."""
    if field.type == "masks":
        return [turned_pixels(mask, orientation) for mask in value]
    if field.type == "layer" and not isinstance(value, bytes):
        return turned_pixels(value, orientation)
    if MOTIONS.get(field.name) == "boxes":
        return _boxes_around(turned_points(value.reshape(-1, 2, 2), orientation, size))
    if MOTIONS.get(field.name) == "corners":
        return turned_points(value, orientation, size)
    if MOTIONS.get(field.name) == "points":
        return np.where(value[..., 2:] > 0, turned_points(value, orientation, size), value)
    return value


def _upright_boxes(key: str, oriented: Any) -> Any:
    corners = np.asarray(oriented)
    if corners.size and corners.shape[1:] != (4, 2):
        raise _core.DataError(f"record {key!r}: its oriented_boxes must be [boxes, 4, 2]")
    return _boxes_around(corners.reshape(-1, 4, 2))


def _field_for(name: str, record: dict[str, Any]) -> Field:
    value = record[name]
    built_in = BUILT_IN.get(name)
    if built_in and -1 not in built_in.shape[1:]:
        return built_in
    if isinstance(value, str | bytes):
        return Field(name, "text" if isinstance(value, str) else "bytes")
    array = np.asarray(value)
    per_box = _is_box_column(name, record)
    if per_box and array.size == 0 and not hasattr(value, "dtype"):
        return _empty_box_column(name)
    if not per_box and array.ndim > 0 and array.size == 0:
        raise _core.UsageError(f"the first record's {name!r} is empty; declare it in fields")
    if built_in:
        return replace(built_in, shape=(-1, *array.shape[1:]))
    if array.dtype.kind in "biuf" and _has_the_images_size(value, record.get("image")):
        return Field(name, "layer")
    if array.dtype.kind == "U":
        return Field(name, "text_list", per_box=per_box)
    shape = (-1, *array.shape[1:])[: array.ndim]
    return Field(name, dtype=array.dtype.name, shape=shape, per_box=per_box)


def _file_or_samples(value: Any, is_layer: bool) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str | os.PathLike):
        path = pathlib.Path(value)
        return np.load(path) if path.suffix == ".npy" else path.read_bytes()
    if isinstance(value, Image.Image):
        return samples_of(value) if is_layer else pixels_of(value)
    samples = np.asarray(value)
    if is_layer and samples.dtype.name not in ("uint8", "uint16"):
        samples = samples.astype(np.uint8 if samples.dtype.kind == "b" else np.float32)
    if samples.dtype.name not in ("uint8", "uint16", "float32"):
        raise TypeError(f"pixels must be uint8, uint16 or float32, not {samples.dtype}")
    return np.atleast_3d(samples.astype(samples.dtype.name, copy=False))  # in the machine's order


class Writer:
    """Writes one dataset, which appears under `path` on commit(), or at the end of a `with`.

    An image is a file's bytes or its path, which are kept as they are, or pixels [height, width,
    channels] of uint8, uint16 or float32, which are stored as PNG or TIFF. Threads may share a
    Writer, but a forked child cannot use it. The options not listed here are those of pack().

    fields: These declare fields. The first record settles the others. There, an array of the
        image's size is a layer, or the segmentation if it is called "mask".
    layers: The fields of these names hold further images, which follow the first one's geometry.
    cameras: The fields of these names hold pictures that follow no other.
    sequence: If the records are frames, this names the field that tells their sequence. A field
        "timestamp", in seconds, gives its rate.
    classes: Holds the name of each class, in the order of the labels.
    class_ids: Holds the source's own id of each class, such as COCO's category ids.
    metadata: Holds what the source says of itself, in JSON's types.
    keypoint_names: Holds the name of each keypoint.
    keypoint_flip: For each keypoint, this gives the one whose place it takes in a mirror image.
        By default, keypoints are paired by the sides that their names have, such as "left_eye".
    """

    def __init__(
        self,
        path: Path,
        fields: Sequence[Field] = (),
        *,
        layers: Sequence[str] = (),
        cameras: Sequence[str] = (),
        sequence: str = "",
        classes: Sequence[str] = (),
        class_ids: Sequence[int] = (),
        metadata: Mapping[str, Any] | None = None,
        keypoint_names: Sequence[str] = (),
        keypoint_flip: Sequence[int] = (),
        overwrite: bool = False,
        index: bool = True,
        baseline: bool = False,
        fast: bool = False,
        max_side: int = 0,
        quality: int = 0,
    ) -> None:
        self._path = path
        names = [layers] if isinstance(layers, str) else layers
        self._fields = {name: Field(name, "layer") for name in names}
        names = [cameras] if isinstance(cameras, str) else cameras
        self._fields.update({name: Field(name, "image") for name in names})
        self._fields.update({field.name: field for field in fields})
        self._names = dict(
            sequence=sequence,
            classes=list(classes),
            class_ids=list(map(int, class_ids)),
            metadata=json.dumps(dict(metadata)) if metadata else "",
            keypoint_names=list(keypoint_names),
            keypoint_flip=list(keypoint_flip),
        )
        self._options = dict(
            overwrite=overwrite,
            index=index,
            baseline=baseline,
            max_side=max_side,
            quality=quality,
            fast=fast,
        )
        self._core: _core.Writer | None = None
        self._closed = False
        self._has_warned = False
        self._has_a_mask = False
        self._size = 0
        self._process = os.getpid()
        self._lock = threading.RLock()

    def _refuse(self, why: str) -> NoReturn:
        raise _core.UsageError(_core.printable(f"{self._path}: {why}"))

    def _turn(self) -> AbstractContextManager[bool]:
        if os.getpid() != self._process:
            self._refuse(
                "a Writer cannot be used after a fork, since its records would be lost; "
                "add them in the process that made it, or write one part in each process"
            )
        return self._lock

    def _opened(self, first: dict[str, Any]) -> _core.Writer:
        if self._closed:
            self._refuse("it was already committed, or abandoned")
        if self._core is None:
            found = {name: self._fields.get(name) or _field_for(name, first) for name in first}
            fields = {**found, **self._fields}
            schema = {"fields": [asdict(field) for field in fields.values()], **self._names}
            self._core = _core.Writer(self._path, json.dumps(schema), self._options)
            self._fields = fields
        return self._core

    def add(self, key: str | None = None, **values: Any) -> None:
        """Adds a record; the key is by default its number. After a DataError, writing can go on."""
        values = {name: value for name, value in values.items() if value is not None}
        with self._turn():
            key = str(self._size) if key is None else key
            if "oriented_boxes" in values and "boxes" not in values:
                values["boxes"] = _upright_boxes(key, values["oriented_boxes"])
            if self._core is None and "mask" not in self._fields:
                self._has_a_mask = _is_a_segmentation(values)
            if self._has_a_mask and "mask" in values:
                values["segmentation"] = values.pop("mask")
            core = self._opened(values)
            record = {name: self._value(key, name, value) for name, value in values.items()}
            if (orientation := orientation_of(values.get("image"))) != 1:
                for name in (name for name in record if orientation_of(values[name]) == 1):
                    record[name] = _turned(
                        self._fields[name], record[name], orientation, values["image"].size
                    )
            core.add(key, record)
            self._size += 1

    def _value(self, key: str, name: str, value: Any) -> Any:
        try:
            if name not in self._fields:
                raise ValueError("the first record lacks it; declare it in fields, as optional")
            field = self._fields[name]
            if field.type in ("image", "layer"):
                self._warn_if_decoded(name, value)
                return _file_or_samples(value, field.type == "layer")
            return converted(field, value)
        except (TypeError, ValueError, OSError) as error:
            raise _core.DataError(f"record {key!r}: field {name!r}: {error}") from error

    def _warn_if_decoded(self, name: str, picture: Any) -> None:
        if self._has_warned or self._options["quality"] or not was_a_jpeg(picture):
            return
        self._has_warned = True
        warn(
            f"{self._path}: {name!r} was decoded from a JPEG and is stored without loss, as a PNG "
            "would be, at about ten times the size and much slower to load; give the file's path "
            "or bytes, or give the whole dataset to stoker.pack(), which keeps them"
        )

    def commit(self) -> None:
        """Syncs the file and gives it its name."""
        with self._turn():
            self._opened({}).commit()
            self._core, self._closed = None, True

    def __len__(self) -> int:
        return self._size

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is not None and os.getpid() != self._process:
            return  # a forked child is leaving, and the file is still its parent's
        with self._turn():
            try:
                if failure is None and not self._closed:
                    self.commit()
            finally:
                if self._core is not None:
                    self._core.abandon()
                self._core, self._closed = None, True
