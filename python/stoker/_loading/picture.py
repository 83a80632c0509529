"""A batch as a picture, drawn as `stoker show` draws a dataset."""

from typing import Any

import numpy as np

from stoker import _core
from stoker._data.dataset import PICTURES
from stoker._loading.contents import Contents
from stoker._loading.legend import Legend


def _numpy(tensor: Any) -> Any:
    if not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


def _pixels(image: Any, legend: Legend) -> Any:
    """uint8 [height, width, channels], from a batch's [channels, height, width]."""
    values = _numpy(image).transpose(1, 2, 0)
    if values.dtype != np.uint8:
        values = np.nan_to_num(values.astype(np.float32))
        if legend.mean is None:
            values = (values - values.min()) / max(np.ptp(values), 1e-12)
        else:
            values = values * legend.std + legend.mean
        values = np.rint(255 * values.clip(0, 1)).astype(np.uint8)
    return values[..., ::-1] if legend.color == "bgr" else values


def _annotations(batch: Contents, sample: int, size: list[int], legend: Legend) -> dict[str, Any]:
    """As a record has them, for an image of this width and height."""
    own = legend.box_fields(batch.fields, len(batch.images))[sample]
    drawn = ("boxes", "box_labels", "keypoints", "masks")
    found = legend.unformatted({name: _numpy(own[name]) for name in drawn if name in own}, *size)
    if "masks" in found:
        found["masks"] = list(found["masks"])
    if "segmentation" in batch.fields:
        classes = _numpy(batch.fields["segmentation"][sample])[: size[1], : size[0]]
        found["segmentation"] = [np.where(classes < 0, 255, classes)]
    return found


def _caption(batch: Contents, sample: int, legend: Legend) -> str:
    name = f"record {batch.indices[sample]}"
    if batch.records:
        name = batch.records[sample]["key"].rpartition("/")[2]
    if batch.labels is None:
        return name
    label = _numpy(batch.labels[sample])
    if label.ndim == 0:
        return f"{legend.class_name(int(label))}: {name}"
    largest = [int(one) for one in np.argsort(-label)[:2] if label[one] >= 0.005]
    shares = [f"{label[one]:.0%} {legend.class_name(one)}" for one in largest]
    return f"{', '.join(shares)}: {name}"


def draw_batch(batch: Contents) -> bytes | None:
    """A PNG of its first samples. A sample's views stand side by side."""
    if (
        getattr(batch.images, "ndim", 0) != 4
        or len(batch.images) == 0
        or "image_grid_thw" in batch.fields
    ):
        return None
    legend = batch._legend or Legend()
    views = [batch.images, *batch.views[1:]]
    samples = min(len(batch.images), max(PICTURES // len(views), 1))
    count = samples * len(views)
    columns = min(count, 4 if 4 % len(views) == 0 else min(len(views), 5))
    sheet = _core.ContactSheet(count, columns, legend.classes, legend.keypoint_flip)
    for sample in range(samples):
        pixels = _pixels(batch.images[sample], legend)
        if batch.placements:  # the rest is the batch's padding
            pixels = pixels[: batch.placements[sample].height, : batch.placements[sample].width]
        size = [pixels.shape[1], pixels.shape[0]]
        sheet.add(
            pixels, _annotations(batch, sample, size, legend), _caption(batch, sample, legend)
        )
        for number, view in enumerate(views[1:], 1):
            sheet.add(_pixels(view[sample], legend), {}, f"view {number}")
    return sheet.png()
