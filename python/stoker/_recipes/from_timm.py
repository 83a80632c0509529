"""The steps for timm's own transforms."""

import math
from collections.abc import Callable
from typing import Any

from stoker._recipes.form import Form, Given, NoStep, Steps, interpolation, one, width_and_height
from stoker._recipes.geometry import padding_of

_POLICIES = ("original", "originalr", "v0", "v0r", "3a")


def _random_resized_crop(given: Given, form: Form) -> Steps:
    return one(
        "random_resized_crop",
        **width_and_height(given.size),
        scale=given.scale,
        ratio=given.ratio,
        interpolation=interpolation(given.interpolation),
    )


def _resize_keep_ratio(given: Given, form: Form) -> Steps:
    given.require("random_scale_prob", 0)
    given.require("random_aspect_prob", 0)
    given.require("longest", 0, 1)
    given.accept("random_scale_range", "random_scale_area", "random_aspect_range")
    how = {"cover": given.longest == 0, "interpolation": interpolation(given.interpolation)}
    return one("resize_to_fit", **width_and_height(given.size), **how)


def _resize_to_sequence(given: Given, form: Form) -> Steps:
    given.require("divisible_by_patch", True)
    given.require("max_ratio", None)
    size = {"patch": _side_of(given.patch_size), "lengths": [given.max_seq_len]}
    return one("resize_to_patches", **size, interpolation=interpolation(given.interpolation))


def _side_of(patch: Any) -> int:
    size = width_and_height(patch)
    if size["width"] != size["height"]:
        raise NoStep("its patches are not square")
    return size["width"]


def patchify(given: Given, before: Steps) -> tuple[Steps, dict[str, Any]]:
    """The steps of Patchify, and the nesting of its result."""
    given.require("flatten_patches", True)
    given.require("channels_last", True)
    patch = _side_of(given.patch_size)
    sized = [step for step in before if "width" in step or "patch" in step]
    if not sized or sized[-1].get("patch") != patch:
        raise NoStep("no ResizeToSequence of its patch_size comes before it")
    nesting = {"patches": 0, "patch_coord": "patch_coord", "patch_valid": "patch_valid"}
    return one("format_patches", patch=patch, lengths=sized[-1]["lengths"]), nesting


def _center_crop_or_pad(given: Given, form: Form) -> Steps:
    return one("center_crop", **width_and_height(given.size), **padding_of(given, form))


def _shared(operations: list[Any], name: str) -> Any:
    values = [getattr(operation, name) for operation in operations]
    if any(value != values[0] for value in values):
        raise NoStep(f"its operations differ in {name}")
    return values[0]


def _timm_augment(policy: str, operations: list[Any], form: Form, /, **more: Any) -> Steps:
    if form.kind != "pillow":
        raise NoStep("it needs a Pillow image")
    if _shared(operations, "hparams").get("translate_pct", 0.45) != 0.45:
        raise NoStep("its translate_pct is not 0.45")
    deviation = _shared(operations, "magnitude_std")
    if math.isinf(deviation) != (deviation > 100 and policy.startswith("rand")):
        raise NoStep(f"its magnitude_std is {deviation}")
    settings = _shared(operations, "kwargs")
    return one(
        "timm_augment",
        policy=f"{policy}-mstd{min(deviation, 101):g}" if deviation else policy,
        interpolation=interpolation(settings["resample"]),
        fill=form.as_bytes(settings["fillcolor"], "img_mean"),
        **more,
    )


def _rand_augment(given: Given, form: Form) -> Steps:
    operations = list(given.ops)
    magnitude, probability = _shared(operations, "magnitude"), _shared(operations, "prob")
    policy = f"rand-m{magnitude:g}-n{given.num_layers}-p{probability:g}"
    if highest := _shared(operations, "magnitude_max"):
        policy += f"-mmax{highest:g}"
    names = [operation.name for operation in operations]
    weights = [] if given.choice_weights is None else list(given.choice_weights)
    return _timm_augment(policy, operations, form, operations=names, weights=weights)


def _auto_augment(given: Given, form: Form) -> Steps:
    from timm.data.auto_augment import auto_augment_policy

    def table(policy: Any) -> Any:
        return [[(one.name, one.prob, one.magnitude) for one in choice] for choice in policy]

    operations = [operation for choice in given.policy for operation in choice]
    if _shared(operations, "magnitude_max"):
        raise NoStep("it has a magnitude_max")
    for name in _POLICIES:
        if table(auto_augment_policy(name)) == table(given.policy):
            return _timm_augment(name, operations, form)
    raise NoStep("its policy is none of timm's own")


def _random_erasing(given: Given, form: Form) -> Steps:
    given.require("min_count", 1)
    # The splits are those of a batch, and the mode says what the two flags do.
    given.accept("device", "num_splits", "rand_color", "per_pixel")
    if given.mode in ("pixel", "rand"):
        paint = {"mode": "pixel" if given.mode == "pixel" else "color", **form.noise()}
    else:
        paint = {"fill": form.as_bytes(0, "zero")}
    return one(
        "random_erasing",
        probability=given.probability,
        scale=(given.min_area, given.max_area),
        ratio=[math.exp(value) for value in given.log_aspect_ratio],
        max_count=given.max_count,
        **paint,
    )


TIMM: dict[str, Callable[[Given, Form], Steps]] = {
    "timm.RandomResizedCropAndInterpolation": _random_resized_crop,
    "timm.ResizeKeepRatio": _resize_keep_ratio,
    "timm.ResizeToSequence": _resize_to_sequence,
    "timm.CenterCropOrPad": _center_crop_or_pad,
    "timm.RandAugment": _rand_augment,
    "timm.AutoAugment": _auto_augment,
    "timm.RandomErasing": _random_erasing,
}
