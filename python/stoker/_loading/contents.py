"""The data of a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from stoker import _core
from stoker._loading.legend import Legend


@dataclass(repr=False)
class Contents:
    images: Any
    """The images are [N, C, H, W], or [N, T, C, H, W] for frames. Smaller ones are padded."""
    labels: Any
    """The labels are int64 [N], with -1 for none. After a mix step they are [N, classes]."""
    views: list[Any]
    """Holds the images of each view, the first included, if the pipeline has a views step."""
    fields: dict[str, Any]
    """Holds the other tensors by name, such as "boxes", "segmentation" and each layer."""
    texts: dict[str, list[str]]
    """Holds the text fields, each with one string per sample, or per frame of its window."""
    epoch: int
    """The batch belongs to this epoch."""
    indices: list[int]
    """Holds each sample's record number in the dataset. It is a list on any device."""
    placements: list[_core.Placement]
    """Says where each sample's pixels came from, so that predictions can be mapped back."""
    records: list[dict[str, Any]]
    """With keep_records, this holds each sample's key and fields, without the pictures."""
    target_name: str = ""
    """Names the field that is the target. It is empty if there is none."""
    # The camera or "", the view, the row, the width and the height of each picture that was padded.
    _padded: Sequence[tuple[str, int, int, int, int]] = field(
        default=(), compare=False, kw_only=True
    )
    # The views' numbers, nested as a transform gave the views. None stands for a flat list.
    _nesting: Any = field(default=None, compare=False, kw_only=True)
    # What its tensors mean, for a notebook and for to_torchvision().
    _legend: Legend | None = field(default=None, compare=False, kw_only=True)


Some = TypeVar("Some", bound=Contents)


def convert_tensors(
    batch: Some, for_images: Callable[[Any], Any], for_others: Callable[[Any], Any]
) -> Some:
    """Each tensor is converted once: `images` is also the first view."""
    images = None if batch.images is None else for_images(batch.images)
    cameras = batch._legend.cameras if batch._legend else ()
    return replace(
        batch,
        images=images,
        labels=None if batch.labels is None else for_others(batch.labels),
        views=[for_images(view) if number else images for number, view in enumerate(batch.views)],
        fields={
            name: (for_images if name in cameras else for_others)(value)
            for name, value in batch.fields.items()
        },
    )
