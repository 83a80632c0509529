"""A DataLoader's collate_fn, which works on the next batch while the loop has the present one.

It runs on a thread, where the samples are views of the batch and need no copy. A thread would share
the global generators with the training loop, so a function that draws from them moves to a process
after the loop's first batch, for which the loop waits.
"""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from stoker import _core
from stoker._base.fields import NO_FIELDS
from stoker._base.generators import global_state, seeded
from stoker._data.dataset import Dataset
from stoker._data.target import Target
from stoker._loading.batch import Batch
from stoker._recipes.nesting import nested
from stoker._recipes.pipeline import Pipeline
from stoker._recipes.processes import Processes

CollateFn = Callable[[list[Any]], Any]


class Collator:
    """The function, and how it gets a batch's samples: as the dataset would give them."""

    def __init__(
        self, function: CollateFn, dataset: Dataset, pipeline: Pipeline, target: str | None
    ) -> None:
        if not callable(function):
            raise _core.UsageError(f"collate_fn cannot be {function!r:.60}; it is a function")
        self.function, self._path = function, dataset._path()
        self._target = Target(dataset._core, dataset.schema["fields"], pipeline, target)
        self._is_one_dict = "image" not in dataset.fields and target is None
        self.needs_records = "image" not in dataset.fields or self._target.names != ("label",)

    def samples_of(self, batch: Batch) -> list[Any]:
        if not batch.indices:
            raise _core.UsageError(
                f'{self._path}: a batch has no sample for the collate_fn; tail="equal" fills it '
                "with a repeated one"
            )
        if "image_grid_thw" in batch.fields:
            raise _core.UsageError("patches come as a whole batch; leave collate_fn out")
        assert batch._legend is not None
        if batch._legend.cameras or any(name.endswith("_is_pad") for name in batch.fields):
            raise _core.UsageError("frames and cameras come as a whole batch; leave collate_fn out")
        if "heatmaps" in batch.fields and not any("heatmaps" in one for one in batch.records):
            raise _core.UsageError("heatmaps come as a whole batch; leave collate_fn out")
        boxes = batch._legend.box_fields(batch.fields, len(batch.indices))
        return [self._sample(batch, row, boxes[row]) for row in range(len(batch.indices))]

    def _sample(self, batch: Batch, row: int, formatted: dict[str, Any]) -> Any:
        record = batch.records[row] if batch.records else {}
        fields = {name: value for name, value in record.items() if name not in NO_FIELDS}
        if self._is_one_dict:
            return fields
        if batch.labels is not None:
            label = batch.labels[row]
            fields["label"] = label if label.ndim else int(label)
        for name in formatted.keys() & {"boxes", "box_labels", "keypoints", "oriented_boxes"}:
            fields[name] = np.asarray(formatted[name])
        for layer in self._target.layers:
            pixels = _unpadded(batch, row, batch.fields[layer["name"]])
            fields[layer["name"]] = np.asarray(pixels).transpose(1, 2, 0)
        delivered = self._target.delivered(fields, lambda: self._path)
        if batch.images is None:
            inputs = {name: value for name, value in fields.items() if name not in delivered}
            return inputs, self._target.of(delivered)
        views = [_unpadded(batch, row, batch.images), *(view[row] for view in batch.views[1:])]
        nesting = batch._nesting or (list(range(len(views))) if batch.views else 0)
        return nested(nesting, views), self._target.of(delivered)


def _unpadded(batch: Batch, row: int, pictures: Any) -> Any:
    """The sample's own part of a picture that has the image's shape, at any scale."""
    if len({(one.width, one.height) for one in batch.placements}) == 1:
        return pictures[row]
    own, (height, width) = batch.placements[row], batch.images.shape[-2:]
    down, across = pictures.shape[-2:]
    return pictures[row][..., : own.height * down // height, : own.width * across // width]


def _with_seed(function: CollateFn, samples: list[Any], entropy: list[int]) -> tuple[Any, bool]:
    """Also says whether it has drawn."""
    with seeded(np.random.SeedSequence(entropy)):
        before = global_state()
        return function(samples), global_state() != before


class Collation:
    """The work of one loop."""

    def __init__(self, collator: Collator, finish: Callable[[Any], Any]) -> None:
        self._collator, self._finish = collator, finish
        self._thread = ThreadPoolExecutor(1, "stoker-collate")
        self._seeded = functools.partial(_with_seed, collator.function)
        # None until the first batch has shown it.
        self._draws: bool | None = None
        self._processes: Processes | None = None

    def start(self, make_batch: Callable[[], Batch], seed: int) -> "Future[Any]":
        if self._draws and self._processes is None:
            self._processes = Processes(self._seeded)
        is_first = self._draws is None
        future = self._thread.submit(self._collate, make_batch, seed)
        if is_first:
            future.exception()
        return future

    def _collate(self, make_batch: Callable[[], Batch], seed: int) -> Any:
        batch = make_batch()
        samples = self._collator.samples_of(batch)
        if self._draws is False:
            return self._finish(self._collator.function(samples))
        run = self._processes or self._seeded
        result, has_drawn = run(samples, [seed, batch.epoch, *batch.indices])
        self._draws = self._draws or has_drawn
        return self._finish(result)
