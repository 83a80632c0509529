"""A dataset's own pipeline and transform, which make each sample on the caller's thread."""

import collections
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from PIL import Image

from stoker import _core
from stoker._base.fields import BUILT_IN, NO_FIELDS, Field
from stoker._base.generators import draw_seed
from stoker._data.target import Target
from stoker._recipes.annotations import apply, require_boxes_untouched
from stoker._recipes.pipeline import Pipeline, step
from stoker._recipes.record import Record
from stoker._recipes.transforms import ending_of

_REMEDY = (
    "use torchvision's v2, give the geometry as pipeline=, or choose a target= without annotations"
)


def _as_pillow(pixels: Any) -> Any:
    """Samples that Pillow has no mode for stay an array."""
    if pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3):
        return pixels
    return Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])


def _as_in_a_record(name: str, batched: Any, is_flat: bool) -> Any:
    """A field of a batch of one, in the form that a dataset without a pipeline gives."""
    value = batched if is_flat and BUILT_IN[name].per_box else batched[0]
    if name == "masks":
        return list(value.astype(bool))
    return value.astype(np.int32) if name == "segmentation" else value


def _has_step(pipeline: Pipeline, name: str) -> bool:
    return any(one["step"] == name for one in pipeline.steps)


def check_pipeline(pipeline: Pipeline, fields: Sequence[str], path: str) -> None:
    """Refuses what cannot become a Pillow image."""
    if "image" not in fields:
        raise _core.UsageError(f"{path}: it has no images for a pipeline; leave pipeline= out")
    if ending := ending_of(pipeline.steps):
        raise _core.UsageError(
            f"{path}: a dataset's pipeline gives a Pillow image, which {ending!r} does not; give "
            "that part as the transform"
        )
    if pipeline._core.color() == "bgr":
        raise _core.UsageError(
            f'{path}: a Pillow image is never in BGR; leave color="bgr" out of the pipeline, '
            "and swap the channels in the transform"
        )
    if _has_step(pipeline, "normalize"):
        raise _core.UsageError(
            f"{path}: a dataset's pipeline gives a Pillow image, which cannot be normalised; give "
            'it stoker.Pipeline(...).without("normalize"), and normalise in the transform'
        )


def transformed(
    transforms: list[Any],
    image: Any,
    delivered: dict[str, Any],
    stored: list[dict[str, Any]],
    boxes_can_follow: bool,
    path: Callable[[], str],
) -> Any:
    """Runs the transforms in turn, and moves what is delivered."""
    fields = {
        one["name"]: Field(one["name"], one["type"], per_box=one.get("per_box", False))
        for one in stored
        if one["name"] in delivered
    }
    record = Record(delivered, fields)
    try:
        for transform in transforms:
            if "boxes" in record and not boxes_can_follow:
                require_boxes_untouched(transform, _REMEDY)
            image = apply(transform, image, record, _REMEDY)
    except _core.UsageError as error:
        raise _core.UsageError(f"{path()}: {error}") from None
    delivered.update(record)
    return image


def same_pipeline(one: Pipeline | None, other: Pipeline | None) -> bool:
    if one is None or other is None:
        return one is other
    return one is other or one.__getstate__() == other.__getstate__()


class Samples:
    """Runs a pipeline on the records of one dataset, with new draws on each call."""

    def __init__(
        self,
        dataset: _core.Dataset,
        pipeline: Pipeline,
        target: Target,
        layout: Literal["pillow", "interleaved", "planar"] = "pillow",
    ) -> None:
        """A planar image is an array [C, H, W], which is normalised if the steps say so."""
        self._as_image: Callable[[Any], Any] = _as_pillow if layout == "pillow" else np.asarray
        wanted, planar = target.names, layout == "planar"
        self._planar_layers = [layer["name"] for layer in target.layers if planar]
        keeps_records = tuple(wanted) != ("label",)
        if "masks" in wanted and not _has_step(pipeline, "format_masks"):
            pipeline = pipeline.with_steps(step("format_masks"))  # else a batch leaves them out
        self._pipeline = pipeline  # its Python steps live as long as it does
        self._per_epoch, self._made_in = max(len(dataset), 1), collections.Counter[int]()
        box_format, is_normalized, _, self._is_flat = _core.OutputFormat(pipeline._core).boxes
        has_column_rules = _has_step(pipeline, "angle_column") or _has_step(pipeline, "swap_column")
        # Whether they are corners in pixels, with no column that a move would change.
        self.boxes_can_follow = box_format == "xyxy" and not is_normalized and not has_column_rules
        self._fetch = _core.SampleFetcher(dataset, pipeline._core, keeps_records, planar).fetch

    def make(self, index: int) -> tuple[Any, dict[str, Any]]:
        """The image, or a list of its views, and the fields that the target is made of."""
        # A dataset is not told of epochs, but each has new workers or as many samples as records.
        if self._pipeline._source and self._made_in[os.getpid()] % self._per_epoch == 0:
            self._pipeline._source.require_unchanged("assign it to the dataset's pipeline")
        self._made_in[os.getpid()] += 1
        pixels, label, record, formatted = self._fetch(index, draw_seed())
        image = (
            list(map(self._as_image, pixels))
            if isinstance(pixels, list)
            else self._as_image(pixels)
        )
        if record is None:
            return image, {"label": label}
        fields = {
            name: _as_in_a_record(name, value, self._is_flat) for name, value in formatted.items()
        }
        for name in NO_FIELDS:
            del record[name]
        for name in self._planar_layers:
            record[name] = np.ascontiguousarray(record[name].transpose(1, 2, 0))
        return image, {**fields, **record}
