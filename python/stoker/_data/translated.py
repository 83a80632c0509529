"""Runs a dataset's transform as steps for as long as it has them, and the rest as it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker import _core
from stoker._data.samples import Samples
from stoker._data.target import Target
from stoker._recipes.form import Form
from stoker._recipes.nesting import nested
from stoker._recipes.pipeline import Pipeline
from stoker._recipes.translation import Translation, all_flattened, summary_of
from stoker._recipes.wrappers import see_through

_MOST_PIPELINES = 64
_LAYOUTS: dict[str, Any] = {"pillow": "pillow", "array": "interleaved"}


@dataclass
class _View:
    samples: Samples
    form: Form
    rest: list[Any]

    def make(self, index: int) -> tuple[Any, dict[str, Any]]:
        image, fields = self.samples.make(index)
        if self.form.is_array:
            return np.ascontiguousarray(image.transpose(1, 2, 0)), fields
        if self.form.kind in ("bytes", "floats"):
            import torch

            image = torch.from_numpy(image)
        if self.form.is_image:
            from torchvision import tv_tensors

            image = tv_tensors.Image(image)
        return image, fields


@dataclass
class Translated:
    """What a transform did at the moment of its translation."""

    views: list[_View]
    nesting: Any

    def make(self, index: int) -> tuple[list[Any], dict[str, Any]]:
        """The views after their steps, and the first one's fields."""
        made = [view.make(index) for view in self.views]
        return [image for image, _ in made], made[0][1]

    def finish(self, images: list[Any], with_target: Callable[[list[Any], Any, bool], Any]) -> Any:
        """The transform's result. `with_target` runs the rest of the first view's transforms."""
        for number, view in enumerate(self.views):
            if number == 0 and view.rest:
                images[0] = with_target(view.rest, images[0], view.samples.boxes_can_follow)
                continue
            for transform in view.rest:
                images[number] = transform(images[number])
        return nested(self.nesting, images)


def _leading_steps(transforms: list[Any]) -> Translation:
    done = Translation(Form(), only_steps=True)
    done.add_all(all_flattened(transforms))
    return done


class Translator:
    """Translates anew on each call, since scripts change their transforms in place."""

    def __init__(self, dataset: _core.Dataset, target: Target) -> None:
        self._dataset, self._target = dataset, target
        # None stands for steps that the dataset refuses.
        self._samples: dict[tuple[str, Form], Samples | None] = {}

    def translate(self, transform: Any) -> Translated | None:
        """None if steps would gain nothing, or cannot serve."""
        try:
            whole = _leading_steps([transform])
            parts, nesting = [whole], 0
            is_alone = not whole.steps and whole.form == Form() and len(whole.rest) == 1
            if is_alone and (seen := see_through(whole.rest[0], True)):
                parts, nesting = list(map(_leading_steps, seen.views)), seen.nesting
        except _core.UsageError:
            return None
        if not any(part.steps or part.form != Form() for part in parts):
            return None
        views = []
        for part in parts:
            samples = self._samples_of(part)
            if samples is None:
                return None
            views.append(_View(samples, part.form, part.rest))
        return Translated(views, nesting)

    def _samples_of(self, part: Translation) -> Samples | None:
        steps = part.finished_steps()
        key = summary_of(steps), part.form
        known = self._samples
        if key not in known:
            if len(known) >= _MOST_PIPELINES:
                known = self._samples = {}
            try:
                pipeline = Pipeline(steps, color=part.form.color, samples="uint8")
                known[key] = Samples(
                    self._dataset, pipeline, self._target, _LAYOUTS.get(part.form.kind, "planar")
                )
            except _core.UsageError:
                known[key] = None
        return known[key]
