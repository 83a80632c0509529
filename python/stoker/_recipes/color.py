"""The steps for torchvision's transforms that change colours."""

import math
from collections.abc import Callable
from typing import Any

from stoker._recipes.form import Form, Given, NoStep, Steps, one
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


def _random_grayscale(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    return one("grayscale", probability=given.p)


def _gaussian_blur(given: Given, form: Form) -> Steps:
    across, down = given.kernel_size
    if across != down:
        raise NoStep("its kernel_size is not square")
    return one("gaussian_blur", kernel_size=across, sigma=given.sigma)


def _solarize(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    threshold = given.threshold * (255 if form.kind == "floats" else 1)
    return one("solarize", threshold=math.ceil(threshold), probability=given.p)


def _invert(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    return one("solarize", threshold=0, probability=given.p)


def _rand_augment(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    strength = {"magnitude": given.magnitude, "bins": given.num_magnitude_bins}
    return one("rand_augment", count=given.num_ops, **strength, **warp_of(given, form))


def _trivial_augment(given: Given, form: Form) -> Steps:
    require_plain_colors(form)
    return one("trivial_augment_wide", bins=given.num_magnitude_bins, **warp_of(given, form))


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
    "RandomGrayscale": _random_grayscale,
    "GaussianBlur": _gaussian_blur,
    "RandomSolarize": _solarize,
    "RandomInvert": _invert,
    "RandAugment": _rand_augment,
    "TrivialAugmentWide": _trivial_augment,
    "RandomErasing": _random_erasing,
}
