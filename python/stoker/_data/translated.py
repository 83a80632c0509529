"""Runs a dataset's transform as steps for as long as it has them, and the rest as it is."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stoker import _core
from stoker._data.samples import Samples
from stoker._recipes.form import Form
from stoker._recipes.pipeline import Pipeline
from stoker._recipes.translation import Translation, all_flattened
from stoker._recipes.wrappers import nested, see_through

_MOST_PIPELINES = 64


@dataclass
class _View:
    samples: Samples
    form: Form
    rest: list[Any]

    def make(self, index: int) -> tuple[Any, dict[str, Any]]:
        image, fields = self.samples.make(index)
        if self.form.kind != "pillow":
            import torch

            image = torch.from_numpy(image)
        if self.form.is_image:
            from torchvision import tv_tensors

            image = tv_tensors.Image(image)
        for transform in self.rest:
            image = transform(image)
        return image, fields


@dataclass
class Translated:
    """What a transform did at the moment of its translation."""

    views: list[_View]
    nesting: Any

    def make(self, index: int) -> tuple[Any, dict[str, Any]]:
        """The transform's result, and the fields that the target is made of."""
        made = [view.make(index) for view in self.views]
        return nested(self.nesting, [image for image, _ in made]), made[0][1]


def _leading_steps(transforms: list[Any]) -> Translation:
    done = Translation(Form(), only_steps=True)
    done.add_all(all_flattened(transforms))
    return done


class Translator:
    """Translates anew on each call, since scripts change their transforms in place."""

    def __init__(self, dataset: _core.Dataset, wanted: Sequence[str]) -> None:
        self._dataset, self._wanted = dataset, wanted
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
        views = []
        for part in parts:
            samples = self._samples_of(part) if part.steps or part.form != Form() else None
            if samples is None:
                return None
            views.append(_View(samples, part.form, part.rest))
        return Translated(views, nesting)

    def _samples_of(self, part: Translation) -> Samples | None:
        steps = part.finished_steps()
        key = json.dumps(steps, default=lambda value: value.tolist()), part.form
        known = self._samples
        if key not in known:
            if len(known) >= _MOST_PIPELINES:
                known = self._samples = {}
            try:
                pipeline = Pipeline(steps, color=part.form.color, samples="uint8")
                known[key] = Samples(
                    self._dataset, pipeline, self._wanted, part.form.kind != "pillow"
                )
            except _core.UsageError:
                known[key] = None
        return known[key]
