"""The steps for the transforms of Albumentations 2."""

import copy
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from stoker._recipes.conversions import normalized
from stoker._recipes.custom import custom
from stoker._recipes.effects import (
    Effect,
    effect_of,
    lambda_targets,
    name_of,
    photometric,
    unwrapped,
)
from stoker._recipes.form import Form, Given, NoStep, Steps, checked, maybe, one

# These go by OpenCV's numbers. Its plain nearest picks other pixels than Stoker's does.
_RESIZE_FILTERS = {1: "bilinear_aliased", 2: "bicubic_aliased", 6: "nearest"}
_WARP_FILTERS = {0: "nearest", 1: "bilinear"}
_BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 4: "reflect"}
_POSITIONS = {
    "center": {},
    "top_left": {"x": (0, 0), "y": (0, 0)},
    "top_right": {"x": (1, 1), "y": (0, 0)},
    "bottom_left": {"x": (0, 0), "y": (1, 1)},
    "bottom_right": {"x": (1, 1), "y": (1, 1)},
    "random": {"x": (0, 1), "y": (0, 1)},
}
_BOOKKEEPING = (
    "p",
    "params",
    "processors",
    "seed",
    "random_generator",
    "py_random",
    "invalid_args",
)


def _filter(given: Given, names: dict[int, str] = _RESIZE_FILTERS) -> dict[str, str]:
    given.require("interpolation", *names)
    given.require("mask_interpolation", 0, 6)
    given.require_unset("area_for_downscale")
    return {"interpolation": names[given.interpolation]}


def _fills(given: Given, form: Form) -> dict[str, Any]:
    for_masks = np.unique(given.fill_mask or 0)
    if len(for_masks) > 1:
        raise NoStep("its fill_mask has several values")
    return {"fill": form.as_bytes(given.fill, "fill"), "segmentation_fill": int(for_masks[0])}


def _padding(given: Given, form: Form) -> dict[str, Any]:
    """Albumentations mirrors boxes and keypoints into a border, too."""
    given.require("border_mode", *([0, 1] if given.processors else _BORDERS))
    return {"padding_mode": _BORDERS[given.border_mode], **_fills(given, form)}


def _size(given: Given) -> dict[str, int]:
    return {"width": given.width, "height": given.height}


def _any_of(choices: list[Steps]) -> Steps:
    return choices[0] if len(choices) == 1 else one("one_of", choices=choices)


def _max_size(given: Given, cover: bool) -> Steps:
    sizes = [(side, side) for side in np.ravel(given.max_size).tolist()]
    sizes = [given.max_size_hw] if given.max_size_hw else sizes
    if None in sizes[0]:
        raise NoStep("its max_size_hw has only one side")
    how = {"cover": cover, **_filter(given)}
    choices = [one("resize_to_fit", width=width, height=height, **how) for height, width in sizes]
    return _any_of(choices)


def _random_scale(given: Given, form: Form) -> Steps:
    scale = [1 + limit for limit in given.scale_limit]
    return one("random_scale", scale=scale, round_down=True, **_filter(given))


def _random_resized_crop(given: Given, form: Form) -> Steps:
    shape = {"height": given.size[0], "width": given.size[1], "scale": given.scale}
    return one("random_resized_crop", **shape, ratio=given.ratio, **_filter(given))


def _crop(given: Given, form: Form, name: str, **more: Any) -> Steps:
    given.accept("border_mode", "fill", "fill_mask", "pad_position")
    crop = one(name, **_size(given), **more)
    if not given.pad_if_needed:
        return crop
    padding = {**_POSITIONS[given.pad_position], **_padding(given, form)}
    return one("pad_to_size", **_size(given), **padding) + crop


def _pad_if_needed(given: Given, form: Form) -> Steps:
    given.accept("padding")
    least = {"width": given.min_width, "height": given.min_height}
    multiples = {"width": given.pad_width_divisor, "height": given.pad_height_divisor}
    size = {**multiples, "to_multiple": True} if None in least.values() else least
    if None in size.values():
        raise NoStep("it pads one side to a length and the other to a multiple")
    return one("pad_to_size", **size, **_POSITIONS[given.position], **_padding(given, form))


def _warp(given: Given, form: Form, anticlockwise: Any, **more: Any) -> Steps:
    given.require("border_mode", 0)
    given.require("rotate_method", "largest_box")
    how = {**_filter(given, _WARP_FILTERS), **_fills(given, form)}
    return one("random_affine", degrees=(-anticlockwise[1], -anticlockwise[0]), **how, **more)


def _rotate(given: Given, form: Form) -> Steps:
    given.require_unset("crop_border")
    return _warp(given, form, given.limit)


def _affine(given: Given, form: Form) -> Steps:
    given.require_unset("fit_output", "balanced_scale")
    # ShiftScaleRotate keeps its own arguments beside those that it has made of them.
    given.accept("shift_limit_x", "shift_limit_y", "scale_limit", "rotate_limit")
    if np.any(list(given.shear.values())) or np.any(list((given.translate_px or {}).values())):
        raise NoStep("it has a shear or a translate_px")
    if given.scale["x"] != given.scale["y"]:
        raise NoStep("its scale has a range for each axis")
    shifts = {f"translate_{axis}": one for axis, one in (given.translate_percent or {}).items()}
    return _warp(
        given, form, given.rotate, scale=given.scale["x"], keep_ratio=given.keep_ratio, **shifts
    )


def _brightness_contrast(given: Given, form: Form) -> Steps:
    given.require("brightness_by_max", True)
    given.require_unset("ensure_safe_range")
    gain = [1 + limit for limit in given.contrast_limit]
    return one("levels", gain=gain, offset=[255 * limit for limit in given.brightness_limit])


def _rgb_shift(given: Given, form: Form) -> Steps:
    given.accept("noise_type", "spatial_mode", "noise_params", "approximation")
    given.accept("r_shift_limit", "g_shift_limit", "b_shift_limit")
    shares, *others = set(map(tuple, given.noise_params["ranges"]))
    if others:
        raise NoStep("its channels have different limits")
    return one("levels", offset=[255 * share for share in shares], per_channel=True)


def _hue_saturation_value(given: Given, form: Form) -> Steps:
    turns = [limit / 180 for limit in given.hue_shift_limit]
    return one(
        "hsv_shift", hue=turns, saturation=given.sat_shift_limit, value=given.val_shift_limit
    )


def _color_jitter(given: Given, form: Form) -> Steps:
    given.accept("transforms")
    names = ("brightness", "contrast", "saturation", "hue")
    return one("color_jitter", **{name: getattr(given, name) for name in names})


def _to_gray(given: Given, form: Form) -> Steps:
    given.require("method", "weighted_average")
    given.require("num_output_channels", form.channels)
    return one("grayscale", probability=1)


def _gaussian_blur(given: Given, form: Form) -> Steps:
    """A size of 0 stands for one that is wide enough, and an even size for the next odd one."""
    sizes = [
        size | 1 if size else 999 for size in range(given.blur_limit[0], given.blur_limit[1] + 1)
    ]
    choices = [one("gaussian_blur", kernel_size=size, sigma=given.sigma_limit) for size in sizes]
    return _any_of(choices)


_FLIP = one("horizontal_flip", probability=1)
_STEPS: dict[str, Callable[[Given, Form], Steps]] = {
    "NoOp": lambda given, form: [],
    "Resize": lambda given, form: one("resize", **_size(given), **_filter(given)),
    "LongestMaxSize": lambda given, form: _max_size(given, cover=False),
    "SmallestMaxSize": lambda given, form: _max_size(given, cover=True),
    "RandomScale": _random_scale,
    "RandomResizedCrop": _random_resized_crop,
    "RandomCrop": lambda given, form: _crop(given, form, "random_crop", pad_if_needed=False),
    "CenterCrop": lambda given, form: _crop(given, form, "aligned_crop"),
    "PadIfNeeded": _pad_if_needed,
    "HorizontalFlip": lambda given, form: _FLIP,
    "VerticalFlip": lambda given, form: one("vertical_flip", probability=1),
    "RandomRotate90": lambda given, form: one("random_quarter_turn"),
    "Transpose": lambda given, form: one("random_quarter_turn", quarters=[1]) + _FLIP,
    "D4": lambda given, form: one("horizontal_flip") + one("random_quarter_turn"),
    "SquareSymmetry": lambda given, form: one("horizontal_flip") + one("random_quarter_turn"),
    "Rotate": _rotate,
    "Affine": _affine,
    "ShiftScaleRotate": _affine,
    "RandomBrightnessContrast": _brightness_contrast,
    "RandomGamma": lambda given, form: one("levels", gamma=np.divide(given.gamma_limit, 100)),
    "RGBShift": _rgb_shift,
    "HueSaturationValue": _hue_saturation_value,
    "ColorJitter": _color_jitter,
    "ToGray": _to_gray,
    "InvertImg": lambda given, form: one("solarize", threshold=0, probability=1),
    "GaussianBlur": _gaussian_blur,
}


def _known_name(transform: Any) -> str:
    """A subclass has none, since it may do anything. Version 1 has other rules for its draws."""
    is_theirs = type(transform).__module__.startswith("albumentations.")
    is_known = is_theirs and sys.modules["albumentations"].__version__.startswith("2.")
    return name_of(transform) if is_known else ""


def _probability(transform: Any) -> float:
    return 1 if getattr(transform, "always_apply", False) else getattr(transform, "p", 1)


def _always(transform: Any) -> Any:
    forced = copy.copy(transform)
    forced.p = 1
    return forced


class FromAlbumentations:
    """The steps of a Compose, or of a single transform. What has none becomes a custom step."""

    def __init__(self, given: Any, form: Form) -> None:
        self._is_photometric = given is not unwrapped(given)
        self._form = self.form = replace(form, kind="array")
        # The name of each transform that runs in Python, and why.
        self.in_python: dict[str, str] = {}
        self._has_filter_step = True
        whole = unwrapped(given)
        self._compose = whole if name_of(whole) == "Compose" else None
        if self._compose is None:
            self._filter: Steps = []
            self.steps = self._in_turn(self._without_ending([whole]))
            return
        self._filter = self._box_filter()
        inner = self._without_ending(whole.transforms) if whole.p == 1 else whole.transforms
        self.steps = maybe(self._in_turn(inner), whole.p)
        points = whole.processors.get("keypoints")
        if points and not points.params.remove_invisible:
            self.steps += one("format_keypoints", keep_outside=True)

    def _without_ending(self, transforms: list[Any]) -> list[Any]:
        """A closing Normalize and ToTensorV2 change only the form."""
        inner = list(transforms)
        if inner and name_of(inner[-1]) == "ToTensorV2":
            inner.pop()
            self.form = replace(self.form, kind="bytes")
        last = inner[-1] if inner else None
        if (
            last
            and name_of(last) == "Normalize"
            and (last.normalization, last.p) == ("standard", 1)
        ):
            inner.pop()
            is_array = self.form.kind == "array"
            floats = replace(
                self.form, kind="floats", std=(last.max_pixel_value / 255,), is_array=is_array
            )
            self.form = normalized(floats, last.mean, last.std)
        return inner

    def _box_filter(self) -> Steps:
        """What bbox_params does after each transform."""
        boxes = self._compose and self._compose.processors.get("bboxes")
        if not boxes:
            return []
        limits = boxes.params
        self._has_filter_step = (
            limits.min_width == limits.min_height and limits.check_each_transform
        )
        return one(
            "drop_boxes",
            min_size=min(limits.min_width, limits.min_height),
            min_area=max(limits.min_area, 1e-6),
            min_visible=limits.min_visibility,
            max_aspect=getattr(limits, "max_accept_ratio", None) or 0,
            restart_visible=True,
            needs_boxes=False,
        )

    def _in_turn(self, transforms: list[Any]) -> Steps:
        steps: Steps = []
        waiting: list[Any] = []
        for transform in transforms:
            try:
                own = maybe(self._forced(transform), _probability(transform))
            except NoStep as error:
                self.in_python[name_of(transform)] = str(error)
                waiting.append(transform)
                continue
            steps += self._custom(waiting) + own + self._filter
            waiting = []
        return steps + self._custom(waiting)

    def _forced(self, transform: Any) -> Steps:
        """Its steps for when it is drawn."""
        name = _known_name(transform)
        if not self._has_filter_step:
            raise NoStep("its bbox_params have none")
        if name == "Sequential" or (name == "Compose" and not transform.processors):
            return self._in_turn(transform.transforms)
        if name == "OneOf":
            choices = [self._in_turn([_always(inner)]) for inner in transform.transforms]
            return one("one_of", choices=choices, weights=list(transform.transforms_ps))
        if name == "Lambda" and not lambda_targets(transform):
            return []
        if name not in _STEPS:
            raise NoStep("")
        given = Given(transform)
        given.accept(*_BOOKKEEPING)
        steps = checked(_STEPS[name](given, self._form))
        given.require_all_read()
        return steps

    def _custom(self, transforms: list[Any]) -> Steps:
        """Python is entered once for them all, or for each that is drawn if that is rarer."""
        if sum(map(_probability, transforms)) >= 1:
            return [self._run_together(transforms)]
        return [
            step
            for transform in transforms
            for step in maybe([self._run_together([_always(transform)])], _probability(transform))
        ]

    def _run_together(self, transforms: list[Any]) -> dict[str, Any]:
        import albumentations

        compose = _always(self._compose or albumentations.Compose([]))
        compose.transforms = transforms
        compose.processors = {
            name: one for name, one in compose.processors.items() if name == "bboxes"
        }
        is_declared = self._is_photometric and effect_of(compose)[0] is not Effect.NONE
        return custom(photometric(compose) if is_declared else compose)
