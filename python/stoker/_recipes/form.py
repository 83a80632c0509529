"""What a translation knows at one point of a recipe, and how it reads a transform."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from stoker import _core
from stoker._recipes.effects import Effect, effect_of

Steps = list[dict[str, Any]]


class NoStep(Exception):
    """Says why the steps cannot do what a transform does."""


def for_type(values: Any, kind: str, name: str) -> Any:
    """Looks a dict up as torchvision does: by the exact type, and else under "others"."""
    if not isinstance(values, dict):
        return values
    from PIL import Image
    from torch import Tensor
    from torchvision import tv_tensors

    kinds = {"PIL.Image.Image": Image.Image, "torch.Tensor": Tensor}
    kinds.update({"tv_tensors.Image": tv_tensors.Image, "tv_tensors.Mask": tv_tensors.Mask})
    for key in (kinds[kind], "others"):
        if key in values:
            return values[key]
    if name == "fill":  # even a defaultdict then gives none
        return 0
    raise NoStep(f"its {name} has no entry for {kind}")


@dataclass(frozen=True)
class Form:
    """The form in which a transform gets its image. The steps themselves always work on bytes.

    It is Pillow's image, a uint8 array [H, W, C], a uint8 tensor [C, H, W], or a float32 tensor
    whose values are (byte / 255 - mean) / std.
    """

    kind: Literal["pillow", "array", "bytes", "floats"] = "pillow"
    channels: int = 3
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    # Whether a tensor is a tv_tensors.Image, by which a parameter that is a dict is looked up.
    is_image: bool = field(default=False, compare=False)
    # Whether floats are an array [H, W, C] instead.
    is_array: bool = False

    @property
    def color(self) -> Literal["rgb", "gray"]:
        return "gray" if self.channels == 1 else "rgb"

    @property
    def is_rescaled(self) -> bool:
        """Whether its values are anything but bytes, or floats from 0 to 1."""
        return set(self.mean) != {0} or set(self.std) != {1}

    def chosen(self, values: Any, name: str) -> Any:
        """The value for the image, of a parameter that may differ by type."""
        if self.kind == "pillow":
            return for_type(values, "PIL.Image.Image", name)
        return for_type(values, "tv_tensors.Image" if self.is_image else "torch.Tensor", name)

    def as_bytes(self, values: Any, name: str) -> list[int]:
        """A colour in this form's own values, as red, green and blue."""
        values = self.chosen(values, name)
        given = np.asarray(0 if values is None else values, float).reshape(-1)
        if len(given) not in (1, self.channels):
            raise NoStep(f"its {name} has {len(given)} values")
        if self.kind == "floats":
            given = (given * self.std + self.mean) * 255
        rounded = np.broadcast_to(np.rint(given), 3)
        if rounded.min() < 0 or rounded.max() > 255:
            raise NoStep(f"its {name} is no colour of an image")
        return [int(value) for value in rounded]

    def noise(self) -> dict[str, Any]:
        """The parameters of erasing with values that have mean 0 and deviation 1 in this form."""
        if not self.is_rescaled:
            raise NoStep("its noise comes before any Normalize")
        deviation = np.broadcast_to(np.multiply(self.std, 255), 3)
        return {"fill": self.as_bytes(0, "noise"), "deviation": deviation.tolist()}


@dataclass
class AsSteps:
    """Stands in a list of transforms for steps that are already known."""

    steps: Steps


class Given:
    """A transform's attributes. It notes which are read, so that none is passed over."""

    def __init__(self, transform: Any) -> None:
        self._transform = transform
        self._read = {"training"}

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self._transform, name):
            raise NoStep(f"this version of it has no {name}")
        self._read.add(name)
        return getattr(self._transform, name)

    def takes_masks(self) -> bool:
        return effect_of(self._transform)[0] is Effect.FOLLOWED

    def accept(self, *names: str) -> None:
        """For attributes that do not change the result."""
        self._read.update(names)

    def require(self, name: str, *values: Any) -> None:
        if getattr(self, name) not in values:
            raise NoStep(f"its {name} is {getattr(self, name)!r}")

    def require_unset(self, *names: str) -> None:
        """For attributes that some versions lack."""
        self.accept(*names)
        for name in names:
            if value := getattr(self._transform, name, None):
                raise NoStep(f"its {name} is {value!r}")

    def require_all_read(self) -> None:
        for name in getattr(self._transform, "__dict__", ()):
            if not name.startswith("_") and name not in self._read:
                raise NoStep(f"its parameter {name} is not known")


def one(name: str, **parameters: Any) -> Steps:
    return [{"step": name, **parameters}]


@functools.lru_cache(256)
def _check(description: str) -> None:
    try:
        _core.Pipeline.from_json(description)
    except _core.UsageError as error:
        raise NoStep(str(error)) from None


def checked(steps: Steps) -> Steps:
    """Values that the steps refuse are left to the transform itself."""
    _check(json.dumps(steps, default=lambda value: value.tolist()))
    return steps


def maybe(steps: Steps, probability: float) -> Steps:
    if not steps or probability >= 1:
        return steps
    return one("maybe", steps=steps, probability=probability)


def width_and_height(size: int | Sequence[int]) -> dict[str, int]:
    """From a side, or from a height and a width."""
    sides = [size] if isinstance(size, int) else size
    return {"width": sides[-1], "height": sides[0]}


def interpolation(mode: Any) -> str:
    """From torchvision's mode, Pillow's number, or timm's pair to draw from."""
    if isinstance(mode, tuple | list):
        if sorted(map(interpolation, mode)) != ["bicubic", "bilinear"]:
            raise NoStep(f"its interpolation is one of {mode}")
        return "random"
    by_number = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
    name = by_number.get(mode, mode) if isinstance(mode, int) else getattr(mode, "value", mode)
    if name not in (*by_number.values(), "nearest-exact"):
        raise NoStep(f"its interpolation is {name}")
    return str(name).removesuffix("-exact")
