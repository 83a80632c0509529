"""What a transform does to the places of pixels. Only its exact class, or the user, can say."""

import enum
import inspect
from collections.abc import Callable
from typing import Any

from stoker import _core
from stoker._base.fields import moving_as
from stoker._base.released import upgraded_transform_step
from stoker._recipes.record import Record


class Effect(enum.IntEnum):
    # Every pixel stays in its place.
    NONE = 0
    # It moves pixels, and moves annotations alike if it is given them.
    FOLLOWED = 1
    # It may move pixels in any way.
    UNKNOWN = 2


CONTAINERS = ("Compose", "RandomApply", "RandomChoice", "RandomOrder")
_IN_PLACE = {
    "ClampBoundingBoxes", "ColorJitter", "ConvertImageDtype", "GaussianBlur", "GaussianNoise",
    "Grayscale", "Identity", "JPEG", "Normalize", "PILToTensor", "RGB", "RandomAdjustSharpness",
    "RandomAutocontrast", "RandomChannelPermutation", "RandomEqualize", "RandomErasing",
    "RandomGrayscale", "RandomInvert", "RandomPhotometricDistort", "RandomPosterize",
    "RandomSolarize", "SanitizeBoundingBoxes", "ToDtype", "ToImage", "ToPILImage", "ToPureTensor",
    "ToTensor", "timm.MaybePILToTensor", "timm.MaybeToTensor", "timm.RandomErasing", "timm.ToNumpy",
    "timm.ToTensor", "open_clip.MaybeConvertMode", "open_clip.MaybeToTensor",
}  # fmt: skip
_GEOMETRY_OF_V2 = {
    "CenterCrop", "ElasticTransform", "Pad", "RandomAffine", "RandomCrop", "RandomHorizontalFlip",
    "RandomIoUCrop", "RandomPerspective", "RandomResize", "RandomResizedCrop", "RandomRotation",
    "RandomShortestSize", "RandomVerticalFlip", "RandomZoomOut", "Resize", "ScaleJitter",
}  # fmt: skip
_CONVERTING_FUNCTIONS = (
    "clip.clip._convert_image_to_rgb",
    "open_clip.transform._convert_to_rgb",
    "numpy.array",
    "numpy.asarray",
    "PIL.Image.fromarray",
    "torchvision.transforms.functional.pil_to_tensor",
    "torchvision.transforms.functional.to_tensor",
)
_OF_OTHERS = {
    "open_clip.transform.MaybeConvertMode": "open_clip.MaybeConvertMode",
    "open_clip.transform.MaybeToTensor": "open_clip.MaybeToTensor",
    "torch.nn.modules.linear.Identity": "Identity",
    "torch.nn.modules.container.Sequential": "Compose",
}


class Photometric:
    """What photometric() returns."""

    def __init__(self, transform: Callable[..., Any]) -> None:
        self.transform = transform

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        # A Compose of v2 passes the target along, and Albumentations passes all by name.
        result = self.transform(*inputs[:1], **named)
        return (result, *inputs[1:]) if len(inputs) > 1 else result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "transform":
            raise AttributeError(name)
        return getattr(self.transform, name)

    def __repr__(self) -> str:
        return f"stoker.photometric({self.transform!r})"


class WithTarget:
    """A transform that the user's own code calls with an image and its target."""

    def __init__(self, transform: Callable[..., Any]) -> None:
        self.transform = transform

    def __call__(self, *inputs: Any) -> Any:
        return self.transform(*inputs)

    def takes_any_target(self) -> bool:
        """A transform of v2 finds the annotations by their types, wherever they are."""
        kinds = type(self.transform).__mro__
        return any(kind.__module__.startswith("torchvision.transforms.v2.") for kind in kinds)


def photometric(transform: Callable[..., Any]) -> Callable[..., Any]:
    """Says that a transform of your own leaves every pixel in its place, as a colour change does.

    Without that, it is refused where boxes, masks, keypoints or layers are delivered, and so is
    `Placement.to_source()` after it. The result can stand wherever the transform can, and is
    picklable if that is.
    """
    if not callable(transform) or isinstance(transform, type):
        raise _core.UsageError(f"stoker.photometric takes a transform, not {transform!r}")
    return Photometric(unwrapped(transform))


def unwrapped(transform: Any) -> Any:
    return transform.transform if isinstance(transform, Photometric | WithTarget) else transform


def name_of(transform: Any) -> str:
    transform = unwrapped(transform)
    return str(getattr(transform, "__name__", type(transform).__name__))


def is_albumentations(value: Any) -> bool:
    kinds = type(unwrapped(value)).__mro__
    return any(kind.__module__.startswith("albumentations.") for kind in kinds)


def is_of_v2(transform: Any) -> bool:
    return type(transform).__module__.startswith("torchvision.transforms.v2.")


def known_name(transform: Any) -> str:
    """Its name in the tables. A subclass has none, since it may do anything."""
    module, name = type(transform).__module__, type(transform).__name__
    if module.startswith("timm.data."):
        return f"timm.{name}"
    if module.startswith("torchvision.transforms."):
        return name
    return _OF_OTHERS.get(f"{module}.{name}", "")


def function_name(transform: Any) -> str:
    module = getattr(transform, "__module__", "")
    return f"{module}.{name_of(transform)}" if inspect.isroutine(transform) else ""


def _keeps_places(transform: Any) -> bool:
    name = known_name(transform)
    if name == "ConvertBoundingBoxFormat":  # the boxes are corners already
        return bool(getattr(transform.format, "value", transform.format) == "XYXY")
    return name in _IN_PLACE or function_name(transform) in _CONVERTING_FUNCTIONS


def parts_of(container: Any) -> list[Any]:
    return list(getattr(container, "transforms", container))


def lambda_targets(transform: Any) -> set[str]:
    """What a Lambda of Albumentations has a function for, such as "image" or "mask"."""
    functions = getattr(unwrapped(transform), "custom_apply_fns", {})
    return {name for name, function in functions.items() if name_of(function) != "noop"}


def _effect_in_albumentations(transform: Any) -> Effect:
    bases = [base.__name__ for base in type(transform).__mro__]
    if "Lambda" in bases:
        return Effect.NONE if lambda_targets(transform) <= {"mask"} else Effect.UNKNOWN
    if {"ImageOnlyTransform", "NoOp", "ToTensorV2"} & set(bases):
        return Effect.NONE
    return Effect.FOLLOWED if "DualTransform" in bases else Effect.UNKNOWN


def effect_of(transform: Any) -> tuple[Effect, Any]:
    """Also returns the transform that has this effect: itself, or one that it contains."""
    name = known_name(transform)
    is_of_albumentations = type(transform).__module__.startswith("albumentations.")
    if isinstance(transform, Photometric) or _keeps_places(transform):
        return Effect.NONE, transform
    if isinstance(transform, WithTarget):
        return Effect.FOLLOWED, transform
    if name in CONTAINERS or (is_of_albumentations and hasattr(transform, "transforms")):
        effects = map(effect_of, parts_of(transform))
        return max(effects, key=lambda found: found[0], default=(Effect.NONE, transform))
    if is_of_albumentations:
        return _effect_in_albumentations(transform), transform
    follows = is_of_v2(transform) and name in _GEOMETRY_OF_V2
    return Effect.FOLLOWED if follows else Effect.UNKNOWN, transform


def unfollowed(record: Record, effect: Effect) -> str:
    """Names the record's annotations that a transform which moves pixels would leave behind.

    No library swaps left and right keypoints as the dataset says, or knows how to resample a layer.
    """
    layers = [f"the layer {name!r}" for name in record.layers if name in record]
    names = moving_as("points", "corners")
    if effect is Effect.UNKNOWN:
        names = moving_as("boxes", "masks", "points", "corners")
    return " and ".join([f"the {name}" for name in names if name in record] + layers)


def left_behind(annotations: str, transform: Any, remedy: str) -> Exception:
    message = f"{annotations} would not follow {name_of(transform)}; {remedy}"
    if effect_of(transform)[0] is Effect.UNKNOWN:
        message += "; if it leaves every pixel in its place, wrap it in stoker.photometric()"
    return _core.UsageError(message)


class TransformStep:
    """The function of a custom step that runs transforms.

    Unlike a user's own function, it gets seeded global generators and a process for each worker.
    """

    transforms: list[Any]

    @property
    def moves_pixels(self) -> bool:
        return any(effect_of(transform)[0] for transform in self.transforms)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded_transform_step(state))

    def __repr__(self) -> str:
        return ", ".join(map(name_of, self.transforms))

    __name__ = property(repr)
