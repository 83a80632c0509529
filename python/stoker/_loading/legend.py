"""What a loader's tensors mean, and how to take a batch apart by that."""

from collections.abc import Sequence
from typing import Any

from stoker import _core
from stoker._base.fields import BUILT_IN, moving_as
from stoker._data.dataset import Dataset
from stoker._recipes.conversions import scale_after
from stoker._recipes.pipeline import Pipeline
from stoker._recipes.transforms import ending_of

_FOR_ANY_SIZES = ("format_padding", "pad_to_stride", "format_patches")


def as_corners(given: Any, format: str, scale: tuple[int, int]) -> Any:
    """Undoes format_boxes on a copy of an array or a tensor [..., 4]."""
    boxes = given * 1
    boxes[..., 0::2] *= scale[0]
    boxes[..., 1::2] *= scale[1]
    if format == "cxcywh":
        boxes[..., :2] -= boxes[..., 2:] / 2
    if format != "xyxy":
        boxes[..., 2:] += boxes[..., :2]
    return boxes


class Legend:
    """What a loader's tensors mean: the classes' names, and what to undo to get pixels and corners.

    It is no dataclass, since frameworks take a batch's dataclasses apart to look for tensors.
    """

    def __init__(self) -> None:
        self.path = ""
        self.classes: Sequence[str] = ()
        self.class_ids: Sequence[int] = ()
        self.keypoint_flip: Sequence[int] = ()
        self.per_box: Sequence[str] = ()
        self.cameras: Sequence[str] = ()
        self.color = "rgb"
        # A pixel is (value * std + mean) * 255. Without them, the values' range is stretched.
        self.mean: Sequence[float] | None = None
        self.std: Sequence[float] = ()
        self.box_format, self.boxes_are_normalized, self.label_offset = "xyxy", False, 0
        # Whether the mean and std hold, which code of the user's may have undone.
        self.is_scale_certain = True
        # Whether a batch's images may differ in size.
        self.pads = True
        # The numbers of a translated transform's views, as it nests them.
        self.nesting: Any = None
        # What an Ending gives for no samples.
        self.empty_result: tuple[Any, list[Any]] | None = None

    @classmethod
    def of(cls, dataset: Dataset, pipeline: Pipeline, dtype: str | None) -> "Legend":
        """For the batches that a loader delivers in this dtype."""
        legend = cls()
        legend.path = dataset._path()
        legend.classes = dataset.schema["classes"]
        legend.class_ids = dataset.schema.get("class_ids", ())
        legend.keypoint_flip = dataset.schema.get("keypoint_flip", ())
        legend.color, legend.nesting = pipeline._core.color(), pipeline._nesting
        legend.per_box = [one["name"] for one in dataset.schema["fields"] if one.get("per_box")]
        legend.cameras = dataset._cameras
        format = _core.OutputFormat(pipeline._core, dtype)
        legend.box_format, legend.boxes_are_normalized, legend.label_offset, _ = format.boxes
        legend.mean, legend.std = [0], [1 / 255]
        if format.dtype != "uint8":
            legend.mean, legend.std = pipeline._core.normalization() or ([0], [1])
        steps = pipeline.steps
        if pipeline.samples != "uint8":
            legend.mean = None
        if ending := ending_of(steps):
            if legend.cameras:
                raise _core.UsageError(
                    f"{legend.path}: its cameras take no transform that ends in Python; use steps"
                )
            scale, legend.is_scale_certain = scale_after(ending.transforms, ending.takes)
            legend.mean, legend.std, legend.empty_result = scale.mean, scale.std, ending.empty
        if ending or pipeline._is_translated:
            is_annotated = any(
                one["name"] in ("boxes", "segmentation") or one["type"] == "layer"
                for one in dataset.schema["fields"]
            )
            is_asked_for = any(one["step"] in _FOR_ANY_SIZES for one in steps)
            legend.pads = is_annotated or is_asked_for
        return legend

    def class_name(self, label: int) -> str:
        return self.classes[label] if 0 <= label < len(self.classes) else str(label)

    def box_fields(self, fields: dict[str, Any], samples: int) -> list[dict[str, Any]]:
        """Each sample's per-box fields, without the padding and as they are formatted."""
        names = dict.fromkeys(
            [*(name for name, one in BUILT_IN.items() if one.per_box), *self.per_box]
        )
        present = {name: fields[name] for name in names if name in fields}
        rows: Sequence[Any] = range(samples)
        if "box_offsets" in fields:
            offsets = fields["box_offsets"].tolist()
            rows = [slice(*offsets[sample : sample + 2]) for sample in rows]
        elif "box_counts" in fields:
            rows = list(enumerate(map(slice, fields["box_counts"].tolist())))
        return [{name: values[own] for name, values in present.items()} for own in rows]

    def unformatted(self, given: dict[str, Any], width: int, height: int) -> dict[str, Any]:
        """One sample's per-box fields with the conventions of a record of this size."""
        found = dict(given)
        scale = (width, height) if self.boxes_are_normalized else (1, 1)
        for name in given.keys() & moving_as("boxes"):
            found[name] = as_corners(given[name], self.box_format, scale)
        if "box_labels" in found:
            labels = given["box_labels"]
            found["box_labels"] = labels - (labels >= 0) * self.label_offset
        for name in given.keys() & moving_as("points"):
            points = found[name] = given[name] * 1
            points[..., 0] *= scale[0]
            points[..., 1] *= scale[1]
        if "masks" in found:
            found["masks"] = given["masks"][:, :height, :width]
        return found
