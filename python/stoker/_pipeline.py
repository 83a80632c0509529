"""Pipelines, from the values that their JSON description has."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker import _core

Color = Literal["rgb", "bgr", "gray"]
Step = Mapping[str, Any]


def step(name: str, /, **parameters: Any) -> dict[str, Any]:
    """One step, such as `step("resize", width=64, height=64)`."""
    return {"step": name, **parameters}


def presets() -> list[str]:
    """The names of the presets."""
    return _core.presets()


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise _core.UsageError(
        f"a pipeline holds steps as stoker.step() makes them, not {value!r}; "
        "for a Python transform, use stoker.Dataset in a DataLoader"
    )


class Pipeline:
    """What happens to each image: a preset's name, a JSON file's path, or a list of steps.

    A misspelt step or an impossible value raises UsageError here.
    """

    _core: _core.Pipeline

    def __init__(
        self,
        steps: "str | os.PathLike[str] | Sequence[Step] | Pipeline" = (),
        *,
        color: Color | None = None,
        apply_exif: bool | None = None,
    ) -> None:
        description: dict[str, Any] = {"steps": steps}
        if isinstance(steps, str | os.PathLike):
            description = json.loads(_core.Pipeline.open(os.fspath(steps)).to_json())
        elif isinstance(steps, Pipeline):
            description = json.loads(steps.to_json())
        given = {"color": color, "apply_exif": apply_exif}
        description.update({name: value for name, value in given.items() if value is not None})
        self.__setstate__(json.dumps(description, default=_plain))

    def with_steps(self, *steps: Step) -> "Pipeline":
        """A copy with more steps ahead of a closing normalize. Another normalize replaces it."""
        extended = Pipeline(self)
        for one in steps:
            extended._core = extended._core.with_steps(Pipeline([one])._core)
        return extended

    @property
    def steps(self) -> list[dict[str, Any]]:
        """A copy of its steps with every parameter. Changing the copy changes no pipeline."""
        return list(json.loads(self.to_json())["steps"])

    def to_json(self) -> str:
        return self._core.to_json()

    def __getstate__(self) -> str:
        return self.to_json()

    def __setstate__(self, text: str) -> None:
        self._core = _core.Pipeline.from_json(text)

    def __repr__(self) -> str:
        return f"<stoker.Pipeline {', '.join(one['step'] for one in self.steps) or 'decode'}>"


def decode_image(
    file: bytes, *, color: Color = "rgb", apply_exif: bool = True
) -> NDArray[np.uint8]:
    """An image file of any supported format as [height, width, channels]."""
    return _core.decode_image(bytes(file), {"color": color, "apply_exif": apply_exif})
