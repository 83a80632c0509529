"""Translates a transform of torchvision, timm, Albumentations or Hugging Face into steps.

A recipe changes the form of its image as it goes, from Pillow's to a tensor of normalised floats,
while the steps work on bytes throughout. So the translation follows that form, states each fill and
threshold in bytes, and ends with one normalize. A transform that has no step becomes a custom step.
If that takes or gives more than bytes, the rest of the recipe runs in Python with it, as an Ending.
"""

from dataclasses import dataclass
from typing import Any

from stoker import _core
from stoker._recipes.effects import (
    TransformStep,
    effect_of,
    is_albumentations,
    left_behind,
    name_of,
)
from stoker._recipes.form import Form, Steps
from stoker._recipes.in_python import Ending, InPython
from stoker._recipes.nesting import INTERLEAVED
from stoker._recipes.translation import Translation, flattened, keeps_values, summary_of

_SETTINGS_AFTER_AN_ENDING = (
    "format_boxes",
    "format_keypoints",
    "format_masks",
    "format_padding",
    "map_segmentation",
    "plain_column",
)


@dataclass(frozen=True)
class Source:
    """The transform that a pipeline was translated from, and what it was translated into."""

    transform: Any
    color: str | None
    outcome: str

    def require_unchanged(self, remedy: str) -> None:
        if translate(self.transform, self.color)[1].outcome != self.outcome:
            raise _core.UsageError(
                "the transform has changed since it was translated into a Pipeline; make that "
                f"again and {remedy}, or change a copy of the transform"
            )


def translate(transform: Any, color: str | None) -> tuple[dict[str, Any], Source, list[str]]:
    """Returns a pipeline's description, its source, and a warning for each part in Python."""
    if color == "bgr":
        raise _core.UsageError('a transform works on RGB; for color="bgr", write it as steps')
    done = Translation(Form(channels=1 if color == "gray" else 3))
    done.add_all(flattened(transform))
    if color == "rgb" and done.form.channels == 1:
        raise _core.UsageError('the transform gives grey images; leave color="rgb" out')
    if done.form.is_array and not (done.has_ending or is_albumentations(transform)):
        done.nesting = {INTERLEAVED: 0}  # as the user's own code would return it
    description = {
        "steps": done.finished_steps(),
        "color": done.form.color,
        "translated": True,
        "nesting": done.nesting,
    }
    return description, Source(transform, color, summary_of(description)), done.warnings


def _only_for_plain_images(transform: Any) -> Exception:
    return _core.UsageError(
        f"{name_of(transform)} is translated only for 8-bit RGB or grey; with other samples or "
        "channels, keep crops, resizes, flips and warps without a fill in the transform, and add "
        'with_steps(stoker.step("normalize", mean=..., std=...))'
    )


def require_geometry_alone(transform: Any) -> None:
    """The translation states all values in bytes, so with other samples none may change."""
    for inner in flattened(transform):
        if not keeps_values(inner):
            raise _only_for_plain_images(inner)


def check_transforms_in_python(functions: list[Any], steps: Steps, is_plain: bool) -> None:
    """`functions` are those of all the custom steps. A plain image is 8-bit RGB or grey."""
    layers = [step["layer"] for step in steps if step["step"] == "format_layer" and step["color"]]
    columns = [step["column"] for step in steps if step["step"] in ("angle_column", "swap_column")]
    for function in functions:
        if not is_plain and isinstance(function, InPython | Ending):
            raise _only_for_plain_images(function)
        if layers and isinstance(function, TransformStep):
            raise _core.UsageError(
                f"the layer {layers[0]!r} would not get the colours of {name_of(function)}, which "
                "runs in Python; use Stoker's steps, or stoker.custom()"
            )
        if columns and isinstance(function, TransformStep) and function.moves_pixels:
            mover = max(function.transforms, key=lambda transform: effect_of(transform)[0])
            remedy = "use Stoker's steps, or stoker.custom()"
            raise left_behind(f"the column {columns[0]!r}", effect_of(mover)[1], remedy)


def ending_of(steps: Steps) -> Ending | None:
    functions = [step.get("function") for step in steps]
    return next((function for function in functions if isinstance(function, Ending)), None)


def check_ending(steps: Steps) -> None:
    ending = ending_of(steps)
    for step in reversed(steps if ending else []):
        if step.get("function") is ending:
            return
        if step["step"] not in _SETTINGS_AFTER_AN_ENDING:
            raise _core.UsageError(
                f"{step['step']} cannot follow {ending!r}, whose result is no image of bytes; "
                "do that work on the batch, or replace the transform by steps"
            )
