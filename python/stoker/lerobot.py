"""A packed dataset of LeRobot's, as its policies take one. It needs PyTorch, and not LeRobot."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

import stoker
from stoker import _core
from stoker._base.origin import Path

__all__ = ["Dataset", "Metadata"]


@dataclass(frozen=True)
class Metadata:
    """What make_policy() and its kin read of LeRobot's own metadata."""

    info: dict[str, Any]
    """Holds the source's meta/info.json."""
    fps: float
    """The episodes have this many frames a second."""
    features: dict[str, dict[str, Any]]
    """Describes each feature as it was recorded."""
    camera_keys: list[str]
    """Names the features that are pictures."""
    stats: dict[str, dict[str, Any]]
    """Holds the statistics of each feature, as arrays."""
    tasks: list[str]
    """Holds the text of each task."""
    episodes: dict[str, list[int]]
    """Has each episode's "episode_index", "dataset_from_index" and "dataset_to_index"."""


def _metadata_of(dataset: stoker.Dataset) -> Metadata:
    if "info" not in (stored := dataset.metadata):
        raise stoker.UsageError(
            f"{dataset._path()}: it was not packed from LeRobot's; use stoker.Dataset"
        )
    info = stored["info"]
    features = {
        name: {**one, "shape": tuple(one["shape"])} for name, one in info["features"].items()
    }
    stats = {
        name: {kind: np.array(values, float) for kind, values in one.items()}
        for name, one in stored["stats"].items()
    }
    firsts = [sequence.start for sequence in dataset.sequences]
    episodes = {
        "episode_index": dataset.subset(firsts).column("episode_index").tolist(),
        "dataset_from_index": firsts,
        "dataset_to_index": [sequence.stop for sequence in dataset.sequences],
    }
    cameras = [name for name, one in features.items() if one["dtype"] in ("video", "image")]
    return Metadata(info, info["fps"], features, cameras, stats, stored["tasks"], episodes)


def _offsets(name: str, seconds: Sequence[float], fps: float) -> list[int]:
    offsets = [round(one * fps) for one in seconds]
    if not np.allclose(np.divide(offsets, fps), seconds, rtol=0, atol=1e-4):
        raise stoker.UsageError(f"the delta_timestamps of {name!r} must be multiples of 1/{fps} s")
    return offsets


class Dataset(torch.utils.data.Dataset[dict[str, Any]]):
    """Stands in for a LeRobotDataset, and gives the same dict for each frame.

    For the highest rate, give its `records` and its `window` to a stoker.Loader.

    path: A file, a folder of parts or a URL, as for stoker.Dataset.
    episodes: Only the episodes of these numbers are taken.
    image_transforms: Each camera's frames go through this together.
    delta_timestamps: A feature comes with its values at these offsets, in seconds.
    return_uint8: If True, the pixels are uint8, and else float32 from 0 to 1.
    """

    def __init__(
        self,
        path: Path,
        *,
        episodes: Sequence[int] | None = None,
        image_transforms: Callable[[Any], Any] | None = None,
        delta_timestamps: Mapping[str, Sequence[float]] | None = None,
        return_uint8: bool = False,
    ) -> None:
        self.records = stoker.Dataset(path)
        if episodes is not None:
            numbers = _metadata_of(self.records).episodes["episode_index"]
            if unknown := set(episodes) - set(numbers):
                raise stoker.UsageError(f"{self.records._path()}: it has no episode {min(unknown)}")
            wanted, pairs = set(episodes), zip(numbers, self.records.sequences, strict=True)
            taken = [index for number, frames in pairs if number in wanted for index in frames]
            self.records = self.records.subset(taken)
        self.meta = _metadata_of(self.records)
        self.episodes, self.image_transforms = episodes, image_transforms
        self.fps, self.features = self.meta.fps, self.meta.features
        self.num_frames, self.num_episodes = len(self.records), len(self.records.sequences)
        self.window = {
            name: _offsets(name, seconds, self.fps)
            for name, seconds in (delta_timestamps or {}).items()
        }
        self._steps = [] if return_uint8 else [stoker.steps.Normalize([0], [1])]

    @cached_property
    def _fetcher(self) -> _core.Fetcher:
        return _core.Fetcher(self.records._core, stoker.Pipeline(self._steps)._core, self.window)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_fetcher"}

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        arrays, texts = self._fetcher.fetch([self.records._checked(index) for index in indices])
        columns: dict[str, Any] = {
            name: torch.from_numpy(values.view(values.dtype.name))
            for name, values in arrays.items()
        }
        for name in self.meta.camera_keys:
            pixels = (
                columns[name].squeeze(1) if len(self.window.get(name, ())) == 1 else columns[name]
            )
            columns[name] = (
                list(map(self.image_transforms, pixels)) if self.image_transforms else pixels
            )
        columns.update(texts)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
