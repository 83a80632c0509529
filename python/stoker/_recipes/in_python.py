"""Transforms that have no step, as the functions of custom steps."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from stoker import _core
from stoker._recipes.form import Form
from stoker._record import Record

# An Ending leaves its results in fields of this name, numbered if there are several.
RESULT = "stoker.result"
_GEOMETRY = ("boxes", "masks", "keypoints", "segmentation")


def name_of(transform: Any) -> str:
    return str(getattr(transform, "__name__", type(transform).__name__))


def in_form(image: Any, form: Form) -> Any:
    """From uint8 [H, W, C]."""
    if form.kind == "pillow":
        return Image.fromarray(image[..., 0] if form.channels == 1 else image)
    if form.kind == "array":
        return image
    import torch

    planes = np.ascontiguousarray(image.transpose(2, 0, 1))
    if form.kind == "bytes":
        return torch.from_numpy(planes)
    mean, std = (np.array(values, np.float32)[:, None, None] for values in (form.mean, form.std))
    return torch.from_numpy((planes / np.float32(255) - mean) / std)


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
    return Form("bytes", channels) if result.shape[0] == channels else None


def seeded(rng: np.random.Generator) -> contextlib.AbstractContextManager[Any]:
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    from stoker._recipes.seeded import SeededTorch

    return SeededTorch(int(rng.integers(1 << 63)))


def takes_annotations(transform: Any) -> bool:
    modules = [kind.__module__ for kind in type(transform).__mro__]
    return any(module.startswith("torchvision.transforms.v2") for module in modules)


def _size(image: Any) -> tuple[int, ...]:
    if isinstance(image, Image.Image):
        return image.size[::-1]
    return tuple(image.shape[:2] if isinstance(image, np.ndarray) else image.shape[-2:])


def _with_annotations(transform: Any, image: Any, record: Record) -> Any:
    import torch
    from torchvision import tv_tensors

    target: dict[str, Any] = {}
    if "boxes" in record:
        target["boxes"] = tv_tensors.BoundingBoxes(
            record["boxes"], format="XYXY", canvas_size=_size(image)
        )
        target["labels"] = torch.arange(len(record["boxes"]))
    if record.get("masks"):
        target["masks"] = tv_tensors.Mask(np.stack(record["masks"]).astype(np.uint8))
    if "segmentation" in record:
        target["segmentation"] = tv_tensors.Mask(record["segmentation"])
    image, target = transform(image, target)
    if "boxes" in record:
        record.keep_boxes(target.pop("labels").numpy())
    record.update({name: value.numpy() for name, value in target.items()})
    if "masks" in target:
        record["masks"] = list(record["masks"])
    return image


def _moves_pixels(transform: Any) -> bool:
    """As far as its name tells."""
    inner = getattr(transform, "transforms", ())
    words = (
        "Crop",
        "Resize",
        "Pad",
        "Flip",
        "Rotat",
        "Affine",
        "Perspective",
        "Elastic",
        "Aug",
        "Trim",
    )
    return any(word in name_of(transform) for word in words) or any(map(_moves_pixels, inner))


def _apply(transform: Any, image: Any, record: Record, was_seen_to_move: bool) -> Any:
    present = [name for name in _GEOMETRY if name in record] + record.layers
    if not present:
        return transform(image)
    # The automatic augmentations of v2 take nothing but an image.
    follows = takes_annotations(transform) and "Aug" not in name_of(transform)
    moves = was_seen_to_move or _moves_pixels(transform)
    leaves_layers_behind = record.layers and moves
    if follows and "keypoints" not in present and not leaves_layers_behind:
        return _with_annotations(transform, image, record)
    result = transform(image)
    if moves or isinstance(result, list | tuple) or _size(result) != _size(image):
        if record.layers:
            raise _core.UsageError(
                f"the layer {record.layers[0]!r} would not follow {name_of(transform)}; use "
                "Stoker's steps, or stoker.custom()"
            )
        raise _core.UsageError(
            f"the {' and '.join(present)} would not follow {name_of(transform)}; use Stoker's "
            "steps, a transform of torchvision's v2, or stoker.custom()"
        )
    return result


@dataclass(repr=False, eq=False)
class InPython:
    """Runs one transform that gives an image of bytes, so that more steps can follow it."""

    transform: Callable[[Any], Any]
    takes: Form
    gives: Form
    moves_pixels: bool

    def __call__(self, image: Any, record: Record, rng: np.random.Generator) -> Any:
        with seeded(rng):
            result = _apply(self.transform, in_form(image, self.takes), record, self.moves_pixels)
        if form_of(result, self.gives.channels) != self.gives:
            raise _core.UsageError(
                f"it gave another kind of image than when it was tried, {result!r:.80}; make it "
                "give one kind, or use stoker.Dataset in a DataLoader"
            )
        return result.numpy().transpose(1, 2, 0) if self.gives.kind == "bytes" else result

    def __repr__(self) -> str:
        return name_of(self.transform)

    __name__ = property(repr)


@dataclass(repr=False, eq=False)
class Ending:
    """Runs all the remaining transforms. Their result takes the place of the batch's images."""

    transforms: list[Callable[[Any], Any]]
    takes: Form
    # The place of the first transform that was seen to move pixels.
    mover: int | None

    def __call__(self, image: Any, record: Record, rng: np.random.Generator) -> None:
        result = in_form(image, self.takes)
        with seeded(rng):
            for place, transform in enumerate(self.transforms):
                result = _apply(transform, result, record, place == self.mover)
        if isinstance(result, list | tuple):
            record.update(
                {f"{RESULT}.{number}": planes_of(view) for number, view in enumerate(result)}
            )
        else:
            record[RESULT] = planes_of(result)

    def __repr__(self) -> str:
        return ", ".join(map(name_of, self.transforms))

    __name__ = property(repr)


def planes_of(result: Any) -> Any:
    if isinstance(result, Image.Image):
        return np.atleast_3d(np.asarray(result)).transpose(2, 0, 1)
    if not hasattr(result, "shape"):
        raise _core.UsageError(
            f"it gave a {type(result).__name__}; a Loader takes an image, a tensor or a list of "
            "them, so use stoker.custom(), or stoker.Dataset in a DataLoader"
        )
    return np.asarray(result)
