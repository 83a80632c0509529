"""Walks through a recipe, and finds each transform its steps or runs it in Python."""

import copy
import inspect
import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stoker import _core
from stoker._albumentations import is_albumentations
from stoker._custom import custom
from stoker._recipes.color import COLOR, require_plain_colors
from stoker._recipes.conversions import CONVERSIONS, normalized
from stoker._recipes.form import Form, Given, NoStep, Steps, one
from stoker._recipes.from_timm import TIMM
from stoker._recipes.geometry import GEOMETRY
from stoker._recipes.in_python import Ending, InPython, name_of, takes_annotations
from stoker._recipes.trial import Trial, first_to_move_pixels, try_out

_STEPS = {**GEOMETRY, **COLOR, **TIMM}
_RESIZES = (
    "resize",
    "resize_short_side",
    "random_short_side",
    "resize_to_fit",
    "scale_jitter",
    "random_resized_crop",
)
# Turning grey before these gives the same picture as after them.
_KEEP_COLORS = (
    *_RESIZES,
    "center_crop",
    "random_crop",
    "pad",
    "horizontal_flip",
    "vertical_flip",
    "random_affine",
)
# These turn a Pillow image into RGB, which a decoded one is already.
_TO_RGB = ("open_clip.transform._convert_to_rgb", "clip.clip._convert_image_to_rgb")
_TYPICAL_SIZE = (500, 375)


def _known_name(transform: Any) -> str:
    """Its name in the tables. A subclass has none, since it may do anything."""
    module, name = type(transform).__module__, type(transform).__name__
    if module.startswith("timm.data."):
        return f"timm.{name}"
    if module.startswith("torchvision.transforms.v2.") and f"v2.{name}" in _STEPS:
        return f"v2.{name}"
    if module.startswith("torchvision.transforms.") or (module, name) == (
        "torch.nn.modules.linear",
        "Identity",
    ):
        return name
    return "Compose" if (module, name) == ("torch.nn.modules.container", "Sequential") else ""


def flattened(transform: Any) -> list[Any]:
    name = _known_name(transform)
    if name == "Compose":
        return [
            leaf
            for inner in getattr(transform, "transforms", transform)
            for leaf in flattened(inner)
        ]
    if name == "ImageClassification":  # what a model's weights.transforms() gives
        from torchvision.transforms import v2

        return [
            v2.Resize(
                transform.resize_size, transform.interpolation, antialias=transform.antialias
            ),
            v2.CenterCrop(transform.crop_size),
            v2.ToImage(),
            v2.ConvertImageDtype(),
            v2.Normalize(transform.mean, transform.std),
        ]
    is_to_rgb = (
        inspect.isfunction(transform) and f"{transform.__module__}.{transform.__name__}" in _TO_RGB
    )
    return [] if is_to_rgb else [transform]


def keeps_values(transform: Any) -> bool:
    """Whether it only moves samples, and fills with nothing but 0."""
    name = _known_name(transform)
    if name in ("RandomApply", "RandomChoice"):
        return all(keeps_values(one) for inner in transform.transforms for one in flattened(inner))
    if name in GEOMETRY:
        return not np.any(getattr(transform, "fill", 0))
    return name in ("ToImage", "PILToTensor", "ToPureTensor", "Identity")


def _require_one_argument(transform: Any) -> None:
    if not callable(transform):
        raise _core.UsageError(
            f"{transform!r} is no transform; add Stoker's steps with with_steps()"
        )
    if inspect.isclass(transform):
        raise _core.UsageError(f"{name_of(transform)} is a class; call it to make the transform")
    if _known_name(transform) in ("MixUp", "CutMix"):
        raise _core.UsageError(
            f'{name_of(transform)} works on batches; add with_steps(stoker.step("mix")) instead'
        )
    if inspect.isfunction(transform):
        try:
            inspect.signature(transform).bind(None)
        except TypeError:
            raise _core.UsageError(
                f"{name_of(transform)} does not take an image alone; give a function of the image, "
                "the record and a generator to stoker.custom()"
            ) from None


def _checked(steps: Steps) -> Steps:
    """Values that the steps refuse are left to the transform itself."""
    try:
        _core.Pipeline.from_json(json.dumps(steps, default=lambda value: value.tolist()))
    except _core.UsageError as error:
        raise NoStep(str(error)) from None
    return steps


@dataclass
class Translation:
    form: Form
    steps: Steps = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    resizes: int = 0
    # The size that the steps so far give all images, if they give one.
    size: tuple[int, int] | None = None
    is_branch: bool = False
    has_ending: bool = False

    def add_all(self, transforms: list[Any]) -> None:
        for place, transform in enumerate(transforms):
            _require_one_argument(transform)
            if is_albumentations(transform):
                self._add_albumentations(transform)
                continue
            try:
                self._add_known(transform)
            except NoStep as reason:
                if not self._add_in_python(transform, str(reason)):
                    self._add_ending(transforms[place:], str(reason))
                    return

    def _add_known(self, transform: Any) -> None:
        name, given = _known_name(transform), Given(transform)
        if not name:
            raise NoStep("")
        if name in CONVERSIONS:
            form = CONVERSIONS[name](given, self.form)
            given.require_all_read()
            self.form = form
        elif self.form.kind == "array":
            raise NoStep("it is given a NumPy array")
        elif name in ("RandomApply", "RandomChoice"):
            self._add_branches(name, transform)
        elif name == "Grayscale":
            self._add_grayscale(transform.num_output_channels)
        elif name in _STEPS:
            steps = _checked(_STEPS[name](given, self.form))
            given.require_all_read()
            self.steps += steps
            self.resizes += steps[-1]["step"] in _RESIZES
            if "width" in steps[-1]:
                self.size = (steps[-1]["width"], steps[-1]["height"])
        else:
            raise NoStep("")

    def _add_grayscale(self, channels: int) -> None:
        require_plain_colors(self.form)
        if channels == self.form.channels:
            self.steps += one("grayscale", probability=1)
        elif (
            channels == 1
            and not self.is_branch
            and all(step["step"] in _KEEP_COLORS for step in self.steps)
        ):
            self.form = replace(self.form, channels=1)
        else:
            raise NoStep("it changes the number of channels after other work on the colours")

    def _add_branches(self, name: str, transform: Any) -> None:
        lists = [flattened(inner) for inner in transform.transforms]
        if name == "RandomApply":
            lists = [sum(lists, [])]
        branches = [Translation(self.form, size=self.size, is_branch=True) for _ in lists]
        for branch, transforms in zip(branches, lists, strict=True):
            branch.add_all(transforms)
            is_setting = any(step["step"] == "format_boxes" for step in branch.steps)
            if branch.has_ending or branch.form != self.form or is_setting:
                raise NoStep("a transform within it changes the kind of image")
        if name == "RandomChoice":
            choices = [branch.steps for branch in branches]
            self.steps += one("one_of", choices=choices, weights=list(transform.p or ()))
        elif branches[0].steps:
            self.steps += one("maybe", steps=branches[0].steps, probability=transform.p)
        self.warnings += [warning for branch in branches for warning in branch.warnings]
        self.resizes += max(branch.resizes for branch in branches)

    def _add_albumentations(self, compose: Any) -> None:
        """Its closing Normalize and ToTensorV2 are left to the loader."""
        if self.form.kind not in ("pillow", "array"):
            raise _core.UsageError("Albumentations takes no tensor; put it before ToTensor")
        self.form = replace(self.form, kind="array")
        inner = list(getattr(compose, "transforms", ()))
        if inner and name_of(inner[-1]) == "ToTensorV2":
            inner.pop()
            self.form = replace(self.form, kind="bytes")
        last = inner[-1] if inner else None
        if (
            last
            and name_of(last) == "Normalize"
            and (last.normalization, last.p, compose.p) == ("standard", 1, 1)
        ):
            inner.pop()
            floats = replace(self.form, kind="floats", std=(last.max_pixel_value / 255,))
            self.form = normalized(floats, last.mean, last.std)
        if hasattr(compose, "transforms"):
            compose = copy.copy(compose)
            compose.transforms = inner
        self.steps.append(custom(compose))
        self._warn(["Albumentations"], "", Trial(), True)

    def _add_in_python(self, transform: Any, reason: str) -> bool:
        """Returns False if steps cannot follow it, since it takes or gives more than bytes."""
        if self.form.kind == "floats":
            return False
        trial = try_out([transform], self.form, self.size or _TYPICAL_SIZE)
        if trial.gives is None:
            return False
        moves = first_to_move_pixels([transform], self.form, self.size or _TYPICAL_SIZE) is not None
        self.steps.append(custom(InPython(transform, self.form, trial.gives, moves)))
        self.form = trial.gives
        self._warn([name_of(transform)], reason, trial, takes_annotations(transform))
        return True

    def _add_ending(self, transforms: list[Any], reason: str) -> None:
        for transform in transforms:
            _require_one_argument(transform)
        mover = first_to_move_pixels(transforms, self.form, self.size or _TYPICAL_SIZE)
        self.steps.append(custom(Ending(transforms, self.form, mover)))
        self.has_ending = True
        trial = try_out(transforms, self.form, self.size or _TYPICAL_SIZE)
        self._warn(
            [name_of(one) for one in transforms], reason, trial, takes_annotations(transforms[0])
        )

    def _warn(self, names: list[str], reason: str, trial: Trial, moves_annotations: bool) -> None:
        words = (
            f"{names[0]} has no step"
            + (f" ({reason})" if reason else "")
            + ", so it runs in Python"
        )
        if len(names) > 1:
            words += f", and so does what follows it: {', '.join(names[1:])}"
        if trial.seconds is None:
            words += "; Python runs one thread at a time, so more workers may not help"
        else:
            words += (
                f"; that takes about {1000 * trial.seconds:.2f} ms a sample, which may limit this "
                f"process to {1 / trial.seconds:.0f} samples/s"
            )
        if self.size is None:
            words += "; no crop comes before it, so the whole image is decoded for it"
        if not moves_annotations:
            words += "; boxes and masks do not follow it"
        if trial.draws_globally:
            words += "; it draws from random or numpy.random, so the seed does not repeat it"
        self.warnings.append(words)
