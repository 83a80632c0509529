"""A record's fields, and the form in which the core takes their values."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stoker import _core


@dataclass(frozen=True)
class Field:
    """One named, typed field of every record. In a shape, -1 is a length that varies.

    A layer is a further image that follows the first one's geometry. Its shape is `(channels,)`,
    and its sides are the image's times `scale`. Without a shape, the first record settles those
    and its dtype.
    """

    name: str
    """Records and batches hold the field under this name."""
    type: Literal["image", "array", "text", "text_list", "masks", "bytes", "layer"] = "array"
    """It is "image", "array", "text", "text_list", "masks", "bytes" or "layer".

    An image with another name than "image" is a camera, which has a size and draws of its own.
    """
    dtype: str = "uint8"
    """An array's or a layer's elements have this type."""
    shape: tuple[int, ...] = ()
    """An array has this shape. One that is per box has (-1,) by default."""
    per_box: bool = False
    """If True, the first dimension runs over the record's boxes."""
    optional: bool = False
    """If True, a record may leave the field out."""
    scale: float = 1
    """A layer's sides are the image's times this: a whole number, or 1 over one."""

    def __post_init__(self) -> None:
        if self.per_box and self.type == "array" and not self.shape:
            object.__setattr__(self, "shape", (-1,))


# What a record has beside its fields.
NO_FIELDS = ("key", "width", "height")
_forms, _motions = _core.field_kinds()
# How each built-in field follows the pixels: "boxes", "points", "masks", "with_boxes" and so on.
MOTIONS: dict[str, str] = _motions
# In a shape, -1 past the first dimension is a length that each dataset chooses.
BUILT_IN = {
    one["name"]: Field(**{**one, "shape": tuple(one.get("shape", ()))})
    for one in json.loads(_forms)["fields"]
}


def moving_as(*motions: str) -> list[str]:
    """The names of the built-in fields that move in one of these ways."""
    return [name for name in BUILT_IN if MOTIONS[name] in motions]


def as_corners(value: Any) -> Any:
    """Gives torchvision's BoundingBoxes the form of corners, and anything else as it is."""
    if getattr(getattr(value, "format", None), "name", "XYXY") == "XYXY":
        return value
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    return convert_bounding_box_format(value, new_format="XYXY")


def _as_array(field: Field, value: Any) -> Any:
    given = np.asarray(as_corners(value))
    if given.size == 0 and given.ndim < len(field.shape):
        given = given.reshape([max(length, 0) for length in field.shape])
    array = given.astype(field.dtype)
    if array.dtype.kind != "f" and not np.array_equal(array, given):
        raise ValueError(f"its values are not all {field.dtype}")
    return array


def converted(field: Field, value: Any) -> Any:
    """For any field but the image. Raises TypeError or ValueError if the value does not fit."""
    if field.type == "array":
        return _as_array(field, value)
    if field.type == "layer":
        return np.atleast_3d(value)
    if field.type == "masks":
        return [np.asarray(mask) for mask in (value if field.per_box else [value])]
    wanted: type = bytes if field.type == "bytes" else str
    texts = list(value) if field.type == "text_list" and not isinstance(value, str) else [value]
    if not all(isinstance(text, wanted) for text in texts):
        raise TypeError(f"it must hold {wanted.__name__}")
    return texts if field.type == "text_list" else value
