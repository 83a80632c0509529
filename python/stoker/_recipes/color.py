"""The steps for torchvision's transforms that change colours."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from stoker._recipes.form import Form, Given, NoStep, Steps, interpolation, maybe, one
from stoker._recipes.geometry import warp_of


def require_plain_colors(form: Form) -> None:
    if form.is_rescaled:
        raise NoStep("it comes after the values are rescaled")


def _four_changes(given: Given, form: Form) -> dict[str, Any]:
    require_plain_colors(form)
    factors = {
        name: getattr(given, name) or (1, 1) for name in ("brightness", "contrast", "saturation")
    }
    return {**factors, "hue": given.hue or (0, 0)}


def _color_jitter(given: Given, form: Form) -> Steps:
    return one("color_jitter", **_four_changes(given, form))


def _photometric_distort(given: Given, form: Form) -> Steps:
    return one("photometric_distort", **_four_changes(given, form), probability=given.p)


def _gaussian_blur(given: Given, form: Form) -> Steps:
    across, down = given.kernel_size
    if across != down:
        raise NoStep("its kernel_size is not square")
    return one("gaussian_blur", kernel_size=across, sigma=given.sigma)


def _solarize(given: Given, form: Form) -> Steps:
    threshold = given.threshold * (255 if form.kind == "floats" else 1)
    return _by_chance("solarize", given, form, threshold=math.ceil(threshold))


def _rand_augment(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    strength = {"magnitude": given.magnitude, "bins": given.num_magnitude_bins}
    return one("rand_augment", count=given.num_ops, **strength, **warp_of(given, form))


def _trivial_augment(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    return one("trivial_augment_wide", bins=given.num_magnitude_bins, **warp_of(given, form))


def _auto_augment(given: Given, form: Form, policies: Any) -> Steps:
    """Each of its operations is one of RandAugment's, at one of ten magnitudes."""
    require_plain_colors(form)
    given.accept("policy")
    warp = warp_of(given, form)

    def operation(name: str, magnitude: int | None) -> Steps:
        if name == "Invert":
            return one("solarize", threshold=0, probability=1)
        names = [re.sub("(?<=.)(?=[A-Z])", "_", name).lower()]
        return one(
            "rand_augment", count=1, magnitude=magnitude or 0, bins=10, operations=names, **warp
        )

    choices = [
        [step for name, chance, level in policy for step in maybe(operation(name, level), chance)]
        for policy in policies
    ]
    return one("one_of", choices=choices)


def _aug_mix(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    return one(
        "aug_mix",
        severity=given.severity,
        chains=given.mixture_width,
        depth=max(given.chain_depth, 0),
        alpha=given.alpha,
        all_operations=given.all_ops,
        interpolation=interpolation(given.interpolation),
        fill=form.as_bytes(given.fill, "fill"),
    )


def _by_chance(name: str, given: Given, form: Form, **parameters: Any) -> Steps:
    require_plain_colors(form)
    return one(name, **parameters, probability=given.p)


def _sharpness(given: Given, form: Form) -> Steps:
    return _by_chance("sharpen", given, form, factor=[given.sharpness_factor] * 2)


def _jpeg(given: Given, form: Form) -> Steps:
    if form.kind == "floats":
        raise NoStep("it is given floats")
    return one("jpeg", quality=given.quality)


def _random_erasing(given: Given, form: Form) -> Steps:
    if form.kind == "pillow":
        raise NoStep("it needs a tensor")
    given.accept("inplace")
    if given.value is None or isinstance(given.value, str):
        paint = {"mode": "pixel", **form.noise()}
    else:
        paint = {"fill": form.as_bytes(given.value, "value")}
    return one("random_erasing", probability=given.p, scale=given.scale, ratio=given.ratio, **paint)


COLOR: dict[str, Callable[[Given, Form], Steps]] = {
    "ColorJitter": _color_jitter,
    "RandomPhotometricDistort": _photometric_distort,
    "RandomGrayscale": partial(_by_chance, "grayscale"),
    "GaussianBlur": _gaussian_blur,
    "RandomSolarize": _solarize,
    "RandomInvert": partial(_by_chance, "solarize", threshold=0),
    "RandomAutocontrast": partial(_by_chance, "auto_contrast"),
    "RandomEqualize": partial(_by_chance, "equalize"),
    "RandomPosterize": lambda given, form: _by_chance("posterize", given, form, bits=given.bits),
    "RandomAdjustSharpness": _sharpness,
    "JPEG": _jpeg,
    "AutoAugment": lambda given, form: _auto_augment(given, form, given.policies),
    "v2.AutoAugment": lambda given, form: _auto_augment(given, form, given._policies),
    "AugMix": _aug_mix,
    "RandAugment": _rand_augment,
    "TrivialAugmentWide": _trivial_augment,
    "RandomErasing": _random_erasing,
}
