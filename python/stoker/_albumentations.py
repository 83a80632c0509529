"""An Albumentations Compose as the function of a custom step."""

import copy
import random
from typing import Any

import numpy as np

from stoker import _core
from stoker._record import Record


def is_albumentations(value: Any) -> bool:
    return any(kind.__module__.startswith("albumentations.") for kind in type(value).__mro__)


def _moves_pixels(transform: Any) -> bool:
    if hasattr(transform, "transforms"):
        return any(_moves_pixels(inner) for inner in transform.transforms)
    return "bboxes" in transform.available_keys


class Albumentations:
    """Gives the Compose the image, the boxes and the masks, and takes back what it leaves."""

    def __init__(self, compose: Any) -> None:
        import albumentations

        if not isinstance(compose, albumentations.Compose):
            compose = albumentations.Compose([compose])
        self._compose = copy.deepcopy(compose)
        self._moves_pixels = _moves_pixels(compose)
        self._boxes = self._compose.processors.get("bboxes")
        if self._boxes:
            # The boxes come in Stoker's format, and their labels follow them by their numbers.
            self._boxes.params.format = "pascal_voc"
            self._boxes.params.label_fields = None
        if "keypoints" in self._compose.processors:
            raise _core.UsageError(
                "Albumentations is given no keypoints, since its flips do not swap left and right; "
                "leave keypoint_params out, and use Stoker's steps for their geometry"
            )
        # A Compose keeps its draws in itself, so each running call needs a copy of its own.
        self._idle: list[Any] = []

    def __call__(self, image: Any, record: Record, rng: np.random.Generator) -> Any:
        try:
            compose = self._idle.pop()
        except IndexError:
            compose = copy.deepcopy(self._compose)
        compose.set_random_state(rng, random.Random(int(rng.integers(1 << 63))))
        if self._moves_pixels:
            image = self._with_annotations(compose, image, record)
        else:
            image = compose(image=image, **({"bboxes": []} if self._boxes else {}))["image"]
        self._idle.append(compose)
        return image

    def _with_annotations(self, compose: Any, image: Any, record: Record) -> Any:
        if record.layers:
            raise _core.UsageError(
                f"the layer {record.layers[0]!r} would not follow this Compose; use Stoker's steps "
                "for the geometry"
            )
        if "keypoints" in record:
            raise _core.UsageError(
                "keypoints would not follow this Compose; use Stoker's steps for the geometry"
            )
        if "boxes" in record and not self._boxes:
            raise _core.UsageError("the boxes would not follow this Compose; give it bbox_params")
        given = {"image": image}
        if self._boxes:
            given["bboxes"] = _numbered_boxes(record)
        if record.get("masks"):
            given["masks"] = np.stack(record["masks"]).astype(np.uint8)
        if "segmentation" in record:
            given["mask"] = record["segmentation"]
        result = compose(**given)
        if "masks" in given:
            record["masks"] = list(result["masks"])
        if "mask" in given:
            record["segmentation"] = result["mask"]
        if "boxes" in record:
            boxes = np.reshape(result["bboxes"], (-1, 5))
            record.keep_boxes(boxes[:, 4].astype(int))
            record["boxes"] = boxes[:, :4]
        return result["image"]


def _numbered_boxes(record: Record) -> Any:
    """Albumentations refuses a box beyond the image, and one that a crop has left without area."""
    size = [record["width"], record["height"]] * 2
    boxes = np.clip(record.get("boxes", np.empty((0, 4))), 0, size)
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return np.column_stack([boxes, np.arange(len(boxes))])[has_area].astype(np.float32)
