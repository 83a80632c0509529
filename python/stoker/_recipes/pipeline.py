"""Pipelines, from the values that their JSON description has."""

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Union

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._base.released import upgraded_steps
from stoker._base.warnings import warn
from stoker._recipes import transforms
from stoker._recipes.custom import PythonStep, start_processes
from stoker.steps import Step, TypedStep

Color = Literal["rgb", "bgr", "gray"]
SampleType = Literal["uint8", "uint16", "float32"]
# All that a Pipeline can be made from.
Recipe = Union[str, os.PathLike[str], Sequence[Step], "Pipeline", Callable[[Any], Any]]


def step(name: str, /, **parameters: Any) -> dict[str, Any]:
    """One step, such as `step("resize", width=64, height=64)`. stoker.steps has them as classes."""
    return {"step": name, **parameters}


def presets() -> list[str]:
    """The names of the presets."""
    return _core.presets()


def _plain(value: Any, python_steps: dict[int, PythonStep]) -> Any:
    """The value in JSON's types. A custom step is replaced by its number in `python_steps`."""
    if isinstance(value, TypedStep):
        value = upgraded_steps(step(value.step, **vars(value)))
    if isinstance(value, Mapping) and value.get("step") == "custom":
        made = PythonStep(value)
        python_steps[made.number] = made
        return step("custom", number=made.number)
    if isinstance(value, Mapping):
        return {name: _plain(inner, python_steps) for name, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(inner, python_steps) for inner in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        raise _core.UsageError(f"a step cannot take {value}; give a finite number")
    if value is None or isinstance(value, str | int | float):
        return value
    raise _core.UsageError(
        f"a pipeline holds steps as stoker.step() makes them, not {value!r}; give a function to "
        "stoker.custom(), and torchvision's transforms as one Compose"
    )


class Pipeline:
    """What happens to each image: a preset's name, a JSON file's path, a list of steps, or a
    transform of torchvision, timm, Albumentations or Hugging Face.

    A misspelt step or an impossible value raises UsageError here. An option that is None keeps the
    value that `steps` has, or else takes the first value named below.

    color: The image has the channels "rgb", "bgr" or "gray".
    apply_exif: If True, the image is turned upright as its EXIF orientation says.
    size: A preset with a fixed size makes images with this side instead.
    exact: If True, resizes give Pillow's very bytes, for more time.
    samples: The image's samples are "uint8", "uint16" or "float32". Floats are not scaled. None is
        "uint8", but a loader then refuses 16-bit images that use at most 14 of their bits.
    channels: The image has this many of its file's first bands, from 1 to 16, alpha included. With
        None, a loader refuses images that have more than a picture and its alpha.
    """

    _core: _core.Pipeline
    _python_steps: dict[int, PythonStep]
    # Whether it stands for a transform, which unlike steps does not have its images padded.
    _is_translated: bool
    # The numbers of that transform's views, as it nests them.
    _nesting: Any = None
    _source: transforms.Source | None = None

    def __init__(
        self,
        steps: Recipe = (),
        *,
        color: Color | None = None,
        apply_exif: bool | None = None,
        size: int | None = None,
        exact: bool | None = None,
        samples: SampleType | None = None,
        channels: int | None = None,
    ) -> None:
        description: dict[str, Any] = {"steps": steps}
        if size is not None and isinstance(steps, str):
            description = {"preset": steps}
        elif isinstance(steps, str | os.PathLike):
            description = json.loads(_core.Pipeline.open(os.fspath(steps)).to_json())
        elif isinstance(steps, Pipeline):
            description, self._source = steps._description(), steps._source
        elif callable(steps):
            description, self._source, warnings = transforms.translate(steps, color)
            if samples not in (None, "uint8") or channels not in (None, 3):
                transforms.require_geometry_alone(steps)
            for warning in warnings:
                warn(warning)
        given: dict[str, Any] = {
            "color": color,
            "apply_exif": apply_exif,
            "size": size,
            "exact": exact,
        }
        given.update(samples=samples, channels=channels)
        description.update({name: value for name, value in given.items() if value is not None})
        self._describe(description)

    def with_steps(self, *steps: Step) -> "Pipeline":
        """A copy with more steps ahead of a closing normalize. Another normalize replaces it."""
        extended = Pipeline(self)
        for one in steps:
            more = Pipeline([one], samples=self.samples, channels=self._channels())
            extended._core = extended._core.with_steps(more._core)
            extended._python_steps.update(more._python_steps)
        extended._check_python_steps()
        return extended

    def with_changes(self, name: str, /, **parameters: Any) -> "Pipeline":
        """A copy in which each step of this name has these parameters.

        An example is `with_changes("mosaic", until_epoch=90)`. It does not look into steps that
        hold others.
        """
        description = self._description_with(name, "change")
        for one in description["steps"]:
            one.update(parameters if one["step"] == name else {})
        return _described(description, self._source)

    def without(self, name: str, /) -> "Pipeline":
        """A copy without the steps of this name, as in `without("normalize")`.

        It does not look into steps that hold others.
        """
        description = self._description_with(name, "leave out")
        description["steps"] = [one for one in description["steps"] if one["step"] != name]
        return _described(description, self._source)

    def _description_with(self, name: str, purpose: str) -> dict[str, Any]:
        description = self._description()
        names = [one["step"] for one in description["steps"]]
        if name not in names:
            raise _core.UsageError(
                f"the pipeline has no {name} to {purpose}; it has {', '.join(names)}"
            )
        return description

    def _start_processes(self) -> None:
        """Must be called before workers run it."""
        start_processes(self._python_steps.values())

    def _renewed(self, recipe: Recipe) -> "Pipeline | None":
        """The pipeline for a loop that begins, if not this one, which was made from the recipe.

        As in a DataLoader, changes to a transform, or to anything that it uses, then take effect.
        """
        before = self._source
        if callable(recipe):
            description, now, _ = transforms.translate(recipe, None)
            if self._python_steps or before is None or now.outcome != before.outcome:
                return _described(description, now)
        elif before:
            before.require_unchanged("give it to set_pipeline()")
        runs_transforms = any(one.is_transform for one in self._python_steps.values())
        return Pipeline(self) if runs_transforms else None

    @property
    def steps(self) -> list[dict[str, Any]]:
        """A copy of its steps with their parameters. Changing the copy changes no pipeline."""
        return list(self._description()["steps"])

    @property
    def samples(self) -> SampleType:
        """The type of the image's samples, before any normalize."""
        name: SampleType = self._description()["samples"] or "uint8"
        return name

    def _channels(self) -> int | None:
        return self._description().get("channels")

    def _converts_on_gpu(self) -> bool:
        return _core.OutputFormat(self._core).converts_on_gpu

    def _description(self) -> dict[str, Any]:
        def with_function(entry: dict[str, Any]) -> dict[str, Any]:
            is_custom = entry.get("step") == "custom"
            return dict(self._python_steps[entry["number"]].entry) if is_custom else entry

        description = dict(json.loads(self._core.to_json(), object_hook=with_function))
        if self._is_translated:
            description.update(translated=True, nesting=self._nesting)
        return description

    def to_json(self) -> str:
        """Its description as JSON. Raises UsageError if a step runs in Python."""
        if self._python_steps:
            raise _core.UsageError("a Python step has no JSON form; pickle the pipeline instead")
        return self._core.to_json()

    def __getstate__(self) -> str | dict[str, Any]:
        return self._description() if self._python_steps or self._is_translated else self.to_json()

    def __setstate__(self, state: str | dict[str, Any]) -> None:
        self._describe(upgraded_steps(json.loads(state) if isinstance(state, str) else state))

    def _describe(self, description: dict[str, Any]) -> None:
        self._python_steps = {}
        description = _plain(description, self._python_steps)
        self._is_translated = description.pop("translated", False)
        self._nesting = description.pop("nesting", None)
        self._core = _core.Pipeline.from_json(json.dumps(description))
        if self._python_steps:
            self._check_python_steps()

    def _check_python_steps(self) -> None:
        transforms.check_ending(self.steps)
        functions = [one.function for one in self._python_steps.values()]
        is_plain = self.samples == "uint8" and self._channels() in (None, 3)
        transforms.check_transforms_in_python(functions, self.steps, is_plain)

    def __repr__(self) -> str:
        return f"<stoker.Pipeline {', '.join(one['step'] for one in self.steps) or 'decode'}>"

    def __str__(self) -> str:
        """A line for each step, with its parameters."""
        return "\n".join(_lines(self.steps, "")) or "decode"


def _described(description: dict[str, Any], source: transforms.Source | None) -> Pipeline:
    pipeline = object.__new__(Pipeline)
    pipeline._describe(description)
    pipeline._source = source
    return pipeline


def _lines(steps: list[dict[str, Any]], indent: str) -> Iterator[str]:
    for one in steps:
        name = one.pop("step")
        lists = [one.pop("steps")] if "steps" in one else one.pop("views", one.pop("choices", []))
        yield f"{indent}{name}({', '.join(f'{key}={value!r}' for key, value in one.items())})"
        for number, inner in enumerate(lists):
            if len(lists) > 1:
                yield f"{indent}  {number}:"
            yield from _lines(inner, indent + "    ")


def decode_image(
    file: bytes,
    *,
    color: Color = "rgb",
    apply_exif: bool = True,
    samples: SampleType = "uint8",
    channels: int | None = None,
) -> NDArray[Any]:
    """An image file of any supported format as [height, width, channels].

    The options are those of a Pipeline.
    """
    options = {"color": color, "apply_exif": apply_exif, "samples": samples, "channels": channels}
    return np.asarray(_core.decode_image(bytes(file), options))


def decode_samples(file: bytes) -> NDArray[Any]:
    """All the bands of an image file as [height, width, bands], upright and in their own type."""
    return np.asarray(_core.decode_samples(bytes(file)))
