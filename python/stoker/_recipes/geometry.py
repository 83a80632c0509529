"""The steps for torchvision's transforms that move pixels. v1 and v2 share their parameters."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from stoker._recipes.form import (
    AsSteps,
    Form,
    Given,
    NoStep,
    Steps,
    for_type,
    interpolation,
    one,
    width_and_height,
)


def _filter(given: Given, form: Form) -> str:
    """Pillow always antialiases, and finds the nearest pixel otherwise than a tensor's resize."""
    name = interpolation(given.interpolation)
    given.accept("antialias")
    if form.kind == "pillow":
        return name
    if name in ("bilinear", "bicubic") and not given.antialias:
        return f"{name}_aliased"
    if name != "nearest":
        given.require("antialias", True)
    elif getattr(given.interpolation, "value", given.interpolation) != "nearest-exact":
        raise NoStep("its interpolation is NEAREST on a tensor; NEAREST_EXACT has a step")
    return name


def _resize(given: Given, form: Form) -> Steps:
    size, chosen = given.size, _filter(given, form)
    if size is None:
        raise NoStep("its size is None")
    if not isinstance(size, int) and len(size) == 2:
        given.require("max_size", None)
        return one("resize", **width_and_height(size), interpolation=chosen)
    side = width_and_height(size)["width"]
    return one("resize_short_side", size=side, max_size=given.max_size or 0, interpolation=chosen)


def _random_resized_crop(given: Given, form: Form) -> Steps:
    return one(
        "random_resized_crop",
        **width_and_height(given.size),
        scale=given.scale,
        ratio=given.ratio,
        interpolation=_filter(given, form),
    )


def _random_shortest_size(given: Given, form: Form) -> Steps:
    sizes = {"sizes": given.min_size, "max_size": given.max_size or 0}
    return one("random_short_side", **sizes, interpolation=_filter(given, form))


def _random_resize(given: Given, form: Form) -> Steps:
    sizes = list(range(given.min_size, given.max_size))
    return one("random_short_side", sizes=sizes, max_size=0, interpolation=_filter(given, form))


def _scale_jitter(given: Given, form: Form) -> Steps:
    size = width_and_height(given.target_size[::-1])
    return one("scale_jitter", **size, scale=given.scale_range, interpolation=_filter(given, form))


def _center_crop(given: Given, form: Form) -> Steps:
    fills = {"fill": form.as_bytes(0, "padding"), "segmentation_fill": 0}
    return one("center_crop", **width_and_height(given.size), **fills)


def _fills(given: Given, form: Form) -> dict[str, Any]:
    """A transform that takes masks fills them too. For the others, only black means class 0."""
    for_masks = None
    with contextlib.suppress(NoStep):
        values = np.ravel(for_type(given.fill, "tv_tensors.Mask", "fill") or 0)
        if not values.any() or (given.takes_masks() and len(values) == 1):
            for_masks = int(values[0])
    return {"fill": form.as_bytes(given.fill, "fill"), "segmentation_fill": for_masks}


def padding_of(given: Given, form: Form) -> dict[str, Any]:
    given.accept("fill")
    if given.padding_mode != "constant":
        return {"padding_mode": given.padding_mode}
    return _fills(given, form)


def _sides(padding: Any) -> dict[str, int]:
    values = [padding] if isinstance(padding, int) else list(padding)
    return dict(zip(("left", "top", "right", "bottom"), values * 4, strict=False))


def _pad(given: Given, form: Form) -> Steps:
    return one("pad", **_sides(given.padding), **padding_of(given, form))


def _random_crop(given: Given, form: Form, padding: Any) -> Steps:
    sides, beyond = _sides(padding or 0), padding_of(given, form)
    crop = {**width_and_height(given.size), **beyond, "pad_if_needed": given.pad_if_needed}
    if len(set(sides.values())) == 1:
        return one("random_crop", **crop, padding=sides["left"])
    return one("pad", **sides, **beyond) + one("random_crop", **crop)


def _random_crop_v1(given: Given, form: Form) -> Steps:
    return _random_crop(given, form, given.padding)


def _random_crop_v2(given: Given, form: Form) -> Steps:
    left, right, top, bottom = given.padding or (0, 0, 0, 0)
    return _random_crop(given, form, (left, top, right, bottom))


def warp_of(given: Given, form: Form) -> dict[str, Any]:
    return {"interpolation": interpolation(given.interpolation), **_fills(given, form)}


def _random_rotation(given: Given, form: Form) -> Steps:
    given.require("expand", False)
    given.require("center", None)
    low, high = given.degrees  # anticlockwise, unlike RandomAffine's
    return one("random_affine", degrees=(-high, -low), **warp_of(given, form))


def _random_affine(given: Given, form: Form) -> Steps:
    given.require("center", None)
    across, down = given.translate or (0, 0)
    shear = [*(given.shear or ()), 0, 0, 0, 0]
    return one(
        "random_affine",
        degrees=given.degrees,
        translate_x=(-across, across),
        translate_y=(-down, down),
        scale=given.scale or (1, 1),
        shear_x=shear[:2],
        shear_y=shear[2:4],
        **warp_of(given, form),
    )


def _perspective(given: Given, form: Form) -> Steps:
    strength = {"distortion": given.distortion_scale, "probability": given.p}
    return one("corner_perspective", **strength, **warp_of(given, form))


def _elastic(given: Given, form: Form) -> Steps:
    if len(set(given.alpha)) > 1 or len(set(given.sigma)) > 1:
        raise NoStep("its alpha or its sigma differs between the axes")
    return one("elastic", alpha=given.alpha[0], sigma=given.sigma[0], **warp_of(given, form))


def five_or_ten_crops(transform: Any) -> list[AsSteps]:
    size = width_and_height(transform.size)
    crops = [one("aligned_crop", **size, x=x, y=y) for y in (0, 1) for x in (0, 1)]
    crops.append(one("center_crop", **size))
    if hasattr(transform, "vertical_flip"):
        flip = "vertical_flip" if transform.vertical_flip else "horizontal_flip"
        crops += [one(flip, probability=1) + crop for crop in crops]
    return list(map(AsSteps, crops))


def _zoom_out(given: Given, form: Form) -> Steps:
    return one("zoom_out", scale=given.side_range, probability=given.p, **_fills(given, form))


def _iou_crop(given: Given, form: Form) -> Steps:
    return one(
        "iou_crop",
        scale=(given.min_scale, given.max_scale),
        ratio=(given.min_aspect_ratio, given.max_aspect_ratio),
        overlaps=[min(overlap, 1) for overlap in given.options],
        trials=given.trials,
    )


def _sanitize_boxes(given: Given, form: Form) -> Steps:
    given.accept("labels_getter")  # every per-box field follows the boxes
    return one("drop_boxes", min_size=given.min_size, min_area=given.min_area)


def _clamp_boxes(given: Given, form: Form) -> Steps:
    given.require("clamping_mode", "auto", "soft", "hard")
    return one("drop_boxes", min_size=0, min_area=0)


def _box_format(given: Given, form: Form) -> Steps:
    return one("format_boxes", format=getattr(given.format, "value", given.format).lower())


GEOMETRY: dict[str, Callable[[Given, Form], Steps]] = {
    "Resize": _resize,
    "RandomResizedCrop": _random_resized_crop,
    "RandomShortestSize": _random_shortest_size,
    "RandomResize": _random_resize,
    "ScaleJitter": _scale_jitter,
    "CenterCrop": _center_crop,
    "RandomCrop": _random_crop_v1,
    "v2.RandomCrop": _random_crop_v2,
    "Pad": _pad,
    "RandomHorizontalFlip": lambda given, form: one("horizontal_flip", probability=given.p),
    "RandomVerticalFlip": lambda given, form: one("vertical_flip", probability=given.p),
    "RandomRotation": _random_rotation,
    "RandomAffine": _random_affine,
    "RandomPerspective": _perspective,
    "ElasticTransform": _elastic,
    "RandomZoomOut": _zoom_out,
    "RandomIoUCrop": _iou_crop,
    "SanitizeBoundingBoxes": _sanitize_boxes,
    "ClampBoundingBoxes": _clamp_boxes,
    "ConvertBoundingBoxFormat": _box_format,
}
