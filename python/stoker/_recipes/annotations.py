"""Runs a transform on an image, so that the annotations follow it, or refuses it."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from stoker import _core
from stoker._recipes.effects import (
    CONTAINERS,
    Effect,
    effect_of,
    known_name,
    left_behind,
    name_of,
    parts_of,
    unfollowed,
)
from stoker._recipes.record import Record


def size_of(image: Any) -> tuple[int, ...]:
    """The height and the width, or those of the first view."""
    if isinstance(image, list | tuple) and image:
        return size_of(image[0])
    if isinstance(image, Mapping):
        return size_of(list(image.values()))
    if isinstance(image, Image.Image):
        return image.size[::-1]
    shape = tuple(getattr(image, "shape", ()))
    is_interleaved = isinstance(image, np.ndarray) and len(shape) == 3 and shape[2] <= 4
    return shape[:2] if is_interleaved else shape[-2:]


def _boxes(image: Any, record: Record) -> Any:
    from torchvision import tv_tensors

    return tv_tensors.BoundingBoxes(record["boxes"], format="XYXY", canvas_size=size_of(image))


def _move(transform: Any, image: Any, record: Record) -> Any:
    from torchvision import tv_tensors

    target: dict[str, Any] = {"boxes": _boxes(image, record)} if "boxes" in record else {}
    if record.get("masks"):
        target["masks"] = tv_tensors.Mask(np.stack(record["masks"]).astype(np.uint8))
    if "segmentation" in record:
        target["segmentation"] = tv_tensors.Mask(record["segmentation"])
    image, target = transform(image, target)
    record.update({name: value.numpy() for name, value in target.items()})
    if "masks" in target:
        record["masks"] = list(record["masks"].astype(bool))
    return image


def _sanitize(transform: Any, image: Any, record: Record) -> None:
    from torchvision.transforms.v2.functional import sanitize_bounding_boxes

    limits = {"min_size": transform.min_size, "min_area": transform.min_area}
    record.keep_boxes(sanitize_bounding_boxes(_boxes(image, record), **limits)[1].numpy())


def _run(transform: Any, record: Record, remedy: str, image: Any) -> Any:
    name = known_name(transform)
    if name == "Compose":
        for part in parts_of(transform):
            image = _run(part, record, remedy, image)
        return image
    if name in CONTAINERS:  # it draws which of its parts run, and each gets what it should
        chooser = copy.copy(transform)
        parts = [functools.partial(_run, part, record, remedy) for part in parts_of(transform)]
        vars(chooser)["transforms"] = parts
        return chooser(image)
    if name == "SanitizeBoundingBoxes" and "boxes" in record:
        _sanitize(transform, image, record)
        return image
    moves = effect_of(transform)[0] is Effect.FOLLOWED
    if moves and not (isinstance(image, Image.Image) or hasattr(image, "as_subclass")):
        raise _core.UsageError(
            f"{name_of(transform)} is given a {type(image).__name__}, so the annotations would not "
            "stay on the image; give it one Pillow image or tensor"
        )
    if moves or name == "ClampBoundingBoxes":
        return _move(transform, image, record)
    result = transform(image)
    if len(size_of(result)) == 2 and size_of(result) != size_of(image):
        raise _core.UsageError(
            f"{name_of(transform)} changes the image's size, so it is not photometric; {remedy}"
        )
    return result


def apply(transform: Any, image: Any, record: Record, remedy: str) -> Any:
    """Returns the transform's result. The record's annotations are moved with it."""
    if not unfollowed(record, Effect.UNKNOWN):
        return transform(image)
    effect, mover = effect_of(transform)
    if effect and (behind := unfollowed(record, effect)):
        raise left_behind(behind, mover, remedy)
    return _run(transform, record, remedy, image)


def leaves_of(transform: Any) -> list[Any]:
    """All the transforms that it may run, without their containers."""
    if known_name(transform) not in CONTAINERS:
        return [transform]
    return [leaf for part in parts_of(transform) for leaf in leaves_of(part)]


def require_boxes_untouched(transform: Any, remedy: str) -> None:
    """For boxes in a form that torchvision would misread."""
    for leaf in leaves_of(transform):
        if effect_of(leaf)[0] or known_name(leaf).endswith("BoundingBoxes"):
            raise left_behind("the boxes, as the pipeline leaves them,", leaf, remedy)
