"""Transforms that have no step, as the functions of custom steps."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from stoker import _core
from stoker._recipes.annotations import apply, size_of
from stoker._recipes.effects import TransformStep
from stoker._recipes.form import Form
from stoker._recipes.record import Record

# An Ending leaves its views in fields of this name with a number, and their nesting in this one.
RESULT = "stoker.result"
_REMEDY = "use Stoker's steps or stoker.custom(), or for boxes and masks torchvision's v2"
_LONGEST_SIDE = 65535


def in_form(image: Any, form: Form) -> Any:
    """From uint8 [H, W, C]."""
    if form.kind == "pillow":
        return Image.fromarray(image[..., 0] if form.channels == 1 else image)
    if form.kind == "array":
        return image
    if form.is_array:
        return ((image / 255 - form.mean) / form.std).astype(np.float32)
    import torch

    planes = np.ascontiguousarray(image.transpose(2, 0, 1))
    if form.kind == "floats":
        mean, std = (np.array(one, np.float32)[:, None, None] for one in (form.mean, form.std))
        planes = (planes / np.float32(255) - mean) / std
    if not form.is_image:
        return torch.from_numpy(planes)
    from torchvision import tv_tensors

    return tv_tensors.Image(torch.from_numpy(planes))


def form_of(result: Any, channels: int) -> Form | None:
    """None unless it is an image of bytes with these channels."""
    if isinstance(result, Image.Image):
        return (
            Form("pillow", channels) if result.mode == ("RGB" if channels == 3 else "L") else None
        )
    if not str(getattr(result, "dtype", "")).endswith("uint8") or result.ndim != 3:
        return None
    if isinstance(result, np.ndarray):
        return Form("array", channels) if result.shape[2] == channels else None
    is_image = type(result).__name__ == "Image"
    return Form("bytes", channels, is_image=is_image) if result.shape[0] == channels else None


def take_apart(result: Any, views: list[Any]) -> Any:
    """Adds the result's arrays to the views, and returns it with their numbers in their place."""
    if isinstance(result, list | tuple) and result:
        return [take_apart(inner, views) for inner in result]
    if isinstance(result, Mapping) and result:
        return {str(name): take_apart(inner, views) for name, inner in result.items()}
    if isinstance(result, Image.Image):
        views.append(np.atleast_3d(np.asarray(result)).transpose(2, 0, 1))
    elif hasattr(result, "shape"):
        views.append(np.asarray(result))
    else:
        raise _core.UsageError(
            f"it gave a {type(result).__name__}; a Loader takes an image, a tensor, or lists and "
            "dicts of them, so use stoker.custom(), or stoker.Dataset in a DataLoader"
        )
    return len(views) - 1


def _run_all(transforms: list[Any], image: Any, record: Record) -> Any:
    for transform in transforms:
        image = apply(transform, image, record, _REMEDY)
    return image


@dataclass(repr=False, eq=False)
class InPython(TransformStep):
    """Runs transforms that give an image of bytes, so that more steps can follow them."""

    transforms: list[Any]
    takes: Form
    gives: Form

    def __call__(self, image: Any, record: Record) -> Any:
        result = _run_all(self.transforms, in_form(image, self.takes), record)
        if form_of(result, self.gives.channels) != self.gives:
            raise _core.UsageError(
                f"it gave another kind of image than when it was tried, {result!r:.80}; make it "
                "give one kind, or use stoker.Dataset in a DataLoader"
            )
        return result.numpy().transpose(1, 2, 0) if self.gives.kind == "bytes" else result


@dataclass(repr=False, eq=False)
class Ending(TransformStep):
    """Runs all the remaining transforms. Their result takes the place of the batch's images."""

    transforms: list[Any]
    takes: Form
    # The nesting and the views of a batch without samples, unless the trial failed.
    empty: tuple[Any, list[Any]] | None

    def __call__(self, image: Any, record: Record) -> Any:
        result = _run_all(self.transforms, in_form(image, self.takes), record)
        views: list[Any] = []
        record[RESULT] = json.dumps(take_apart(result, views))
        record.update({f"{RESULT}.{number}": view for number, view in enumerate(views)})
        # A blank image of the result's size gives that size to the placement and the annotations.
        sides = [min(max(side, 1), _LONGEST_SIDE) for side in (1, 1, *size_of(result))[-2:]]
        return (
            None
            if sides == list(image.shape[:2])
            else np.zeros((*sides, self.takes.channels), np.uint8)
        )
