"""The steps for Hugging Face's image processors."""

import inspect
import re
from dataclasses import dataclass, field, replace
from typing import Any

from stoker._recipes.conversions import normalized
from stoker._recipes.form import Form, Given, NoStep, Steps, checked, interpolation, one

# Given only an image, these resize it, crop it, scale it and normalise it, and no more. So does any
# other that has no method of its own.
_PLAIN = (
    "Beit",
    "Bit",
    "Blip",
    "CLIP",
    "DeiT",
    "DINOv3ViT",
    "MobileNetV2",
    "Segformer",
    "Siglip",
    "ViT",
)
_BACKENDS = ("TorchvisionBackend", "PilBackend")
# These do not change the values that it gives for an RGB image.
_OF_NO_EFFECT = (
    "do_convert_rgb", "input_data_format", "device", "return_tensors", "disable_grouping",
    "image_seq_length", "image_processor_type", "feature_extractor_type", "processor_class",
    "default_to_square", "crop_size", "size", "resample", "pad_size", "rescale_factor",
    "image_mean", "image_std",
)  # fmt: skip


def is_processor(value: Any) -> bool:
    return any(kind.__name__ == "BaseImageProcessor" for kind in type(value).__mro__)


@dataclass
class PixelValues:
    """Takes one image's tensor from a processor's result."""

    processor: Any

    def __call__(self, image: Any) -> Any:
        return self.processor(image, return_tensors="pt")["pixel_values"][0]


@dataclass
class OneResult:
    """Gives a processor's result for one image, without the dimension of the batch."""

    processor: Any

    def __call__(self, image: Any) -> dict[str, Any]:
        result = {"pixel_values": None, **self.processor(image, return_tensors="np")}
        return {
            name: values.squeeze(0) if len(values) == 1 else values
            for name, values in result.items()
            if values is not None
        }

    @property
    def __name__(self) -> str:
        return type(self.processor).__name__


@dataclass
class Processing:
    """What a processor does."""

    geometry: Steps
    # The steps for the segmentation, if it is given that too.
    for_labels: Steps = field(default_factory=list)
    # The steps that shape its result, and the nesting of that.
    delivery: Steps = field(default_factory=list)
    nesting: dict[str, Any] = field(default_factory=lambda: {"pixel_values": 0})
    form: Form = field(default_factory=Form)


def _filter(given: Given) -> dict[str, str]:
    """With torchvision as its backend, the other filters depend on versions."""
    name = interpolation(given.resample)
    if name not in ("bilinear", "bicubic"):
        raise NoStep(f"its resample is {name}")
    return {"interpolation": name}


def _sides(size: Any) -> dict[str, int]:
    return {name: side for name, side in dict(size or {}).items() if side}


def _plain(given: Given, transform: Any) -> Processing:
    given.accept("do_center_crop", "do_reduce_labels")
    size, crop = _sides(given.size), {}
    given.require("do_resize", True)
    if size.keys() == {"shortest_edge"}:
        steps = one("resize_short_side", size=size["shortest_edge"], **_filter(given))
    elif size.keys() == {"height", "width"}:
        steps = one("resize", **size, **_filter(given))
    else:
        raise NoStep(f"its size is {size}")
    if getattr(transform, "do_center_crop", False):
        crop = _sides(given.crop_size)
        steps += one("aligned_crop", **crop)
    if any(side > size.get(name, min(size.values())) for name, side in crop.items()):
        raise NoStep("its crop_size is larger than its size")
    reduces = getattr(transform, "do_reduce_labels", False)
    return Processing(steps, one("map_segmentation", scheme="reduce_zero_label") if reduces else [])


def _convnext(given: Given) -> Processing:
    side, share = _sides(given.size)["shortest_edge"], given.crop_pct
    if side >= 384:
        return Processing(one("resize", width=side, height=side, **_filter(given)))
    resize = one("resize_short_side", size=int(side / share), **_filter(given))
    return Processing(resize + one("aligned_crop", width=side, height=side))


def _qwen(given: Given, transform: Any) -> Processing:
    given.accept("min_pixels", "max_pixels")
    size = _sides(given.size)
    budget = {
        "min_pixels": getattr(transform, "min_pixels", None) or size["shortest_edge"],
        "max_pixels": getattr(transform, "max_pixels", None) or size["longest_edge"],
    }
    if list(budget.values()) != [size.get("shortest_edge"), size.get("longest_edge")]:
        raise NoStep("its size disagrees with its min_pixels or max_pixels")
    patch = {"patch": given.patch_size, "merge": given.merge_size}
    return Processing(
        one(
            "resize_to_pixels", **budget, multiple=patch["patch"] * patch["merge"], **_filter(given)
        ),
        delivery=one("format_patches", **patch, packed=True, frames=given.temporal_patch_size),
        nesting={"pixel_values": 0, "image_grid_thw": "image_grid_thw"},
    )


def _siglip2(given: Given) -> Processing:
    patches = {"patch": given.patch_size, "lengths": [given.max_num_patches]}
    others = {name: name for name in ("pixel_attention_mask", "spatial_shapes")}
    return Processing(
        one("resize_to_patches", **patches, **_filter(given)),
        delivery=one("format_patches", **patches),
        nesting={"pixel_values": 0, **others},
    )


def _by_family(given: Given, processor: Any) -> Processing:
    kind = type(processor)
    if not kind.__module__.startswith("transformers.models."):
        raise NoStep("")
    family = re.sub("ImageProcessor(Fast|Pil)?$", "", kind.__name__)
    methods = [name for name, value in vars(kind).items() if inspect.isfunction(value)]
    if family in _PLAIN or (kind.__mro__[1].__name__ in _BACKENDS and set(methods) <= {"__init__"}):
        return _plain(given, processor)
    given.require("do_resize", True)
    given.require_unset("do_center_crop")
    if family == "ConvNext":
        return _convnext(given)
    if family == "Qwen2VL":
        return _qwen(given, processor)
    if family == "Siglip2":
        return _siglip2(given)
    raise NoStep("")


def processing_of(processor: Any, form: Form) -> Processing:
    if form.kind == "floats" or form.channels != 3:
        raise NoStep("it is given no RGB image of bytes")
    given = Given(processor)
    given.accept(*_OF_NO_EFFECT, "data_format")
    found = _by_family(given, processor)
    given.require_unset("do_pad")
    given.require("do_rescale", True)
    found.form = replace(
        form, kind="floats", std=(1 / (255 * given.rescale_factor),), is_image=False
    )
    if given.do_normalize:
        found.form = normalized(found.form, given.image_mean, given.image_std)
    given.require_all_read()
    checked(found.geometry + found.delivery)
    return found
