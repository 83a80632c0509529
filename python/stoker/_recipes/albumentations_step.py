"""An Albumentations Compose as the function of a custom step."""

import copy
from typing import Any

import numpy as np

from stoker import _core
from stoker._recipes.effects import (
    Effect,
    TransformStep,
    effect_of,
    lambda_targets,
    left_behind,
    unfollowed,
    unwrapped,
)
from stoker._recipes.record import Record


class Albumentations(TransformStep):
    """Gives the Compose the image, the boxes and the masks, and takes back what it leaves."""

    def __init__(self, given: Any) -> None:
        import albumentations

        self.transforms = [given]
        compose = unwrapped(given)
        if not isinstance(compose, albumentations.Compose):
            compose = albumentations.Compose([compose])
        self._compose = copy.deepcopy(compose)
        self._effect, self._mover = effect_of(given)
        self._changes_masks = _changes_masks(compose)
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

    def __call__(self, image: Any, record: Record) -> Any:
        if self._effect is Effect.NONE and self._changes_masks:
            return self._with_annotations(image, record)
        if self._effect is Effect.NONE:
            return self._compose(image=image, **({"bboxes": []} if self._boxes else {}))["image"]
        if behind := unfollowed(record, self._effect):
            raise left_behind(behind, self._mover, "use Stoker's steps for the geometry")
        if "boxes" in record and not self._boxes:
            raise left_behind("the boxes", self._mover, "give its Compose bbox_params")
        return self._with_annotations(image, record)

    def _with_annotations(self, image: Any, record: Record) -> Any:
        given = {"image": image}
        if self._boxes:
            given["bboxes"] = _numbered_boxes(record)
        if record.get("masks"):
            given["masks"] = np.stack(record["masks"]).astype(np.uint8)
        if "segmentation" in record:
            given["mask"] = record["segmentation"]
        result = self._compose(**given)
        if "masks" in given:
            record["masks"] = list(result["masks"])
        if "mask" in given:
            record["segmentation"] = result["mask"]
        if "boxes" in record and self._boxes:
            boxes = np.reshape(result["bboxes"], (-1, 5))
            record.keep_boxes(boxes[:, 4].astype(int))
            record["boxes"] = boxes[:, :4]
        return result["image"]


def _changes_masks(transform: Any) -> bool:
    inner = getattr(unwrapped(transform), "transforms", ())
    return "mask" in lambda_targets(transform) or any(map(_changes_masks, inner))


def _numbered_boxes(record: Record) -> Any:
    """Albumentations refuses a box beyond the image, and one that a crop has left without area."""
    size = [record["width"], record["height"]] * 2
    boxes = np.clip(record.get("boxes", np.empty((0, 4))), 0, size)
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return np.column_stack([boxes, np.arange(len(boxes))])[has_area].astype(np.float32)
