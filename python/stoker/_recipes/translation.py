"""Walks through a recipe, and finds each transform its steps or runs it in Python."""

import contextlib
import functools
import inspect
import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stoker import _core
from stoker._recipes.color import COLOR, require_plain_colors
from stoker._recipes.conversions import CONVERSIONS
from stoker._recipes.effects import (
    Effect,
    Photometric,
    WithTarget,
    effect_of,
    function_name,
    is_albumentations,
    is_of_v2,
    known_name,
    name_of,
    parts_of,
    photometric,
    unwrapped,
)
from stoker._recipes.form import AsSteps, Form, Given, NoStep, Steps, checked, one
from stoker._recipes.from_albumentations import FromAlbumentations
from stoker._recipes.from_timm import TIMM, patchify
from stoker._recipes.from_transformers import OneResult, PixelValues, is_processor, processing_of
from stoker._recipes.geometry import GEOMETRY, five_or_ten_crops
from stoker._recipes.in_python import Ending, InPython
from stoker._recipes.trial import Trial, try_out
from stoker._recipes.wrappers import Seen, see_through, see_through_crops, takes_target

_STEPS = {**GEOMETRY, **COLOR, **TIMM}
_RESIZES = (
    "resize",
    "resize_short_side",
    "random_short_side",
    "resize_to_fit",
    "scale_jitter",
    "random_resized_crop",
    "resize_to_pixels",
    "resize_to_patches",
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
_CHOOSERS = ("RandomApply", "RandomChoice", "RandomOrder")
_TYPICAL_SIZE = (500, 375)


def _is_translatable(transform: Any) -> bool:
    return known_name(transform) in _STEPS or effect_of(transform)[0] is not Effect.UNKNOWN


def _with_target(transform: Any) -> Any:
    if known_name(transform) or isinstance(transform, Photometric):
        return transform
    if WithTarget(transform).takes_any_target():
        return WithTarget(transform)
    return transform


def flattened(transform: Any) -> list[Any]:
    if isinstance(transform, Photometric):  # what is known needs no declaration, and may have steps
        leaves = flattened(transform.transform)
        return [leaf if _is_translatable(leaf) else photometric(leaf) for leaf in leaves]
    if isinstance(transform, WithTarget):
        return [_with_target(leaf) for leaf in flattened(transform.transform)]
    name = known_name(transform)
    if name == "Compose":
        return all_flattened(parts_of(transform))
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
            v2.ToPureTensor(),
        ]
    return [transform]


def all_flattened(transforms: list[Any]) -> list[Any]:
    return [leaf for transform in transforms for leaf in flattened(transform)]


def keeps_values(transform: Any) -> bool:
    """Whether it only moves samples, and fills with nothing but 0."""
    name = known_name(transform)
    if name in _CHOOSERS:
        return all(map(keeps_values, all_flattened(transform.transforms)))
    if name in GEOMETRY:
        fill = getattr(transform, "fill", 0)
        if isinstance(fill, dict):
            return not any(np.any(one) for kind, one in fill.items() if name_of(kind) != "Mask")
        return not np.any(fill)
    return name in ("ToImage", "PILToTensor", "ToPureTensor", "Identity")


def _require_one_argument(transform: Any) -> None:
    transform = unwrapped(transform)
    if not callable(transform):
        raise _core.UsageError(
            f"{transform!r} is no transform; add Stoker's steps with with_steps()"
        )
    if inspect.isclass(transform):
        raise _core.UsageError(f"{name_of(transform)} is a class; call it to make the transform")
    if known_name(transform) in ("MixUp", "CutMix"):
        raise _core.UsageError(
            f'{name_of(transform)} works on batches; add with_steps(stoker.step("mix")) instead'
        )
    try:
        if inspect.isfunction(transform) or takes_target(transform):
            inspect.signature(getattr(transform, "forward", transform)).bind(None)
    except TypeError:
        raise _core.UsageError(
            f"{name_of(transform)} does not take an image alone; use torchvision's v2, call it in "
            "a Dataset of your own, or give a function of the image, the record and a generator to "
            "stoker.custom()"
        ) from None


def _summary(value: Any) -> Any:
    """Tells apart what JSON cannot hold. Code of the user's goes by its identity."""
    if isinstance(value, InPython | Ending):
        return [repr(value.takes), *map(_summary, value.transforms)]
    if isinstance(value, OneResult | PixelValues):
        return repr(value.processor)
    if is_albumentations(value) or known_name(value) not in ("", "Lambda"):
        with contextlib.suppress(ValueError):  # Albumentations cannot print an unnamed Lambda
            return repr(value)
    return value.tolist() if hasattr(value, "tolist") else id(unwrapped(value))


def summary_of(description: Any) -> str:
    """A text that differs if the steps do."""
    return json.dumps(description, default=_summary)


def _call_by_name(compose: Any, image: Any) -> Any:
    return compose(image=image)["image"]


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
    # The numbers of its views, as the transform nests them.
    nesting: Any = None
    # If set, it stops at the first transform that has no step, and leaves the rest here.
    only_steps: bool = False
    rest: list[Any] = field(default_factory=list)

    def add_all(self, transforms: list[Any]) -> None:
        for place, transform in enumerate(transforms):
            following = transforms[place + 1 :]
            try:
                self._add_known(transform, is_last=not following and not self.is_branch)
                continue
            except NoStep as error:
                reason = str(error)
            seen = see_through(transform, self.form == Form())
            if seen and seen.nesting == 0:
                return self.add_all([*all_flattened(seen.views[0]), *following])
            _require_one_argument(transform)
            if self.only_steps:
                return self._leave_rest(transform, following)
            if known_name(transform) in ("FiveCrop", "TenCrop"):
                seen, following = see_through_crops(five_or_ten_crops(transform), following), []
            if seen and not following and not self.is_branch and self._add_views(seen):
                return None
            if is_processor(transform):
                return self._add_ending([OneResult(transform), *following], reason)
            if not self._add_in_python(transform, reason):
                return self._add_ending(transforms[place:], reason)
        return None

    def _leave_rest(self, transform: Any, following: list[Any]) -> None:
        if is_albumentations(transform) and self.form.kind in ("pillow", "array"):
            self.form = replace(self.form, kind="array")
            by_name = functools.partial(_call_by_name, unwrapped(transform))
            transform = photometric(by_name) if isinstance(transform, Photometric) else by_name
        self.rest = [transform, *following]

    def finished_steps(self) -> Steps:
        steps = (one("separate_resizes") if self.resizes > 1 else []) + self.steps
        if self.form.kind == "floats" and not self.has_ending:
            steps += one("normalize", mean=self.form.mean, std=self.form.std)
        return steps

    def _branch(self, transforms: list[Any]) -> "Translation":
        branch = Translation(self.form, size=self.size, is_branch=True, only_steps=self.only_steps)
        branch.add_all(all_flattened(transforms))
        return branch

    def _fits_within_a_step(self, form: Form) -> bool:
        is_setting = any(step["step"].startswith(("format_", "map_")) for step in self.steps)
        return not (self.has_ending or self.rest or is_setting) and self.form == form

    def _take_notes_of(self, branches: list["Translation"]) -> None:
        self.warnings += [warning for branch in branches for warning in branch.warnings]
        self.resizes += max(branch.resizes for branch in branches)

    def _add_views(self, seen: Seen) -> bool:
        """Returns False unless each view has a fixed size, and all end in the same form."""
        keys = [tuple(map(id, transforms)) for transforms in seen.views]
        distinct = dict(zip(keys, seen.views, strict=True))
        branches = {key: self._branch(transforms) for key, transforms in distinct.items()}
        form = branches[keys[0]].form
        fit = [view.size and view._fits_within_a_step(form) for view in branches.values()]
        if form.is_array or not all(fit):
            return False
        self.steps += one("views", views=[branches[key].steps for key in keys])
        self.form, self.nesting = form, seen.nesting
        self._take_notes_of(list(branches.values()))
        return True

    def _add_steps(self, steps: Steps) -> None:
        self.steps += steps
        for step in steps:
            self.resizes += step["step"] in _RESIZES
            self.size = (step["width"], step["height"]) if "width" in step else self.size

    def _add_known(self, transform: Any, is_last: bool) -> None:
        if self.form.is_array:
            raise NoStep("it is given a NumPy array")
        if isinstance(transform, AsSteps):
            self._add_steps(transform.steps)
        elif is_albumentations(transform) and not isinstance(transform, type):
            self._add_albumentations(transform)
        elif isinstance(transform, PixelValues) or (is_processor(transform) and is_last):
            self._add_processor(transform)
        elif known_name(transform) == "timm.Patchify" and is_last and not self.only_steps:
            self._add_patchify(transform)
        else:
            self._add_by_name(transform)

    def _add_by_name(self, transform: Any) -> None:
        name, given = known_name(transform) or function_name(transform), Given(transform)
        if name in CONVERSIONS:
            form = CONVERSIONS[name](given, self.form)
            given.require_all_read()
            self.form = form
        elif not known_name(transform):
            raise NoStep("")
        elif self.form.kind == "array":
            raise NoStep("it is given a NumPy array")
        elif name in _CHOOSERS:
            self._add_branches(name, transform)
        elif name == "Grayscale":
            self._add_grayscale(transform.num_output_channels)
        elif name in _STEPS:
            translate = _STEPS.get(f"v2.{name}") if is_of_v2(transform) else None
            steps = checked((translate or _STEPS[name])(given, self.form))
            given.require_all_read()
            self._add_steps(steps)
        else:
            raise NoStep("")
        if not is_of_v2(transform) and name != "Identity":  # it gives a plain tensor
            self.form = replace(self.form, is_image=False)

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
        parts = list(transform.transforms)
        lists = [parts] if name == "RandomApply" else [[part] for part in parts]
        branches = list(map(self._branch, lists))
        if not all(branch._fits_within_a_step(self.form) for branch in branches):
            raise NoStep("a transform within it changes the kind of image")
        if name == "RandomChoice":
            choices = [branch.steps for branch in branches]
            self.steps += one("one_of", choices=choices, weights=list(transform.p or ()))
        elif name == "RandomOrder":
            self.steps += one("random_order", choices=[branch.steps for branch in branches])
        elif branches[0].steps:
            self.steps += one("maybe", steps=branches[0].steps, probability=transform.p)
        self._take_notes_of(branches)

    def _add_albumentations(self, transform: Any) -> None:
        if self.form.kind not in ("pillow", "array"):
            raise _core.UsageError("Albumentations takes no tensor; put it before ToTensor")
        if self.only_steps and effect_of(unwrapped(transform))[0] is Effect.UNKNOWN:
            raise NoStep("")  # a custom step would run a copy of the user's code
        found = FromAlbumentations(transform, self.form)
        self._add_steps(found.steps)
        self.form = found.form
        for name, reason in found.in_python.items():
            self._warn([name], reason, Trial())

    def _add_processor(self, transform: Any) -> None:
        gives_dict = not isinstance(transform, PixelValues)
        found = processing_of(transform if gives_dict else transform.processor, self.form)
        if found.delivery and not gives_dict:
            raise NoStep("only a part of its patches is taken")
        self._add_steps(found.geometry + (found.for_labels if gives_dict else []))
        if gives_dict and self.only_steps:  # it gives its result in its own type
            unresized = functools.partial(transform, do_resize=False)
            self.rest = [photometric(unresized)]
            return
        self.steps += found.delivery
        self.form, self.nesting = found.form, found.nesting if gives_dict else None

    def _add_patchify(self, transform: Any) -> None:
        if self.form.kind == "array":
            raise NoStep("it is given a NumPy array")
        steps, self.nesting = patchify(Given(transform), self.steps)
        self.steps += steps
        self.form = replace(self.form, kind="floats") if self.form.kind == "pillow" else self.form

    def _add_in_python(self, transform: Any, reason: str) -> bool:
        """Returns False if steps cannot follow it, since it takes or gives more than bytes."""
        if self.form.kind == "floats":
            return False
        trial = try_out([transform], self.form, self.size or _TYPICAL_SIZE)
        if trial.gives is None:
            return False
        last = self.steps[-1].get("function") if self.steps else None
        if isinstance(last, InPython) and repr(last.gives) == repr(self.form):
            last.transforms.append(transform)
            last.gives = trial.gives
        else:
            self.steps += one("custom", function=InPython([transform], self.form, trial.gives))
        self.form = trial.gives
        self._warn([name_of(transform)], reason, trial)
        return True

    def _add_ending(self, transforms: list[Any], reason: str) -> None:
        rest = []
        for transform in transforms:
            _require_one_argument(transform)
            if known_name(transform) == "ConvertBoundingBoxFormat":  # a setting holds anywhere
                self.steps += _STEPS[known_name(transform)](Given(transform), self.form)
            else:
                rest.append(transform)
        trial = try_out(rest, self.form, self.size or _TYPICAL_SIZE)
        self.steps += one("custom", function=Ending(rest, self.form, trial.empty_batch()))
        self.has_ending = True
        self._warn(list(map(name_of, transforms)), reason, trial)

    def _warn(self, names: list[str], reason: str, trial: Trial) -> None:
        words = (
            f"{names[0]} has no step"
            + (f" ({reason})" if reason else "")
            + ", so it runs in Python"
        )
        if len(names) > 1:
            words += f", and so does what follows it: {', '.join(names[1:])}"
        if trial.seconds is not None:
            words += f"; that takes about {1000 * trial.seconds:.2f} ms a sample"
        if self.size is None:
            words += (
                "; no crop comes before it, so the whole image is decoded for it, which a "
                "stoker.Dataset in a DataLoader can avoid"
            )
        self.warnings.append(words)
