"""`stoker stats` as a function."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker import _core
from stoker._dataset import Dataset
from stoker._origin import Path


@dataclass(frozen=True)
class Finding:
    """Lists the records of which one thing is true, such as that they have a reversed box."""

    # A name for programs, such as "duplicates". docs/stats.md lists them all.
    kind: str
    # Says what is true of each record, and what to do about it.
    message: str
    count: int
    # The "index", "key", "detail" and "box" of the first few records.
    examples: list[dict[str, Any]] = field(repr=False)
    # The number of every such record, in rising order.
    indices: list[int] = field(repr=False)
    # Where the records are copies, the number of each one's original.
    originals: list[int] = field(repr=False)


@dataclass(frozen=True, repr=False)
class DatasetStats:
    """What a dataset holds, as `stoker stats --json` gives it. It prints as its tables."""

    path: str
    records: int
    boxes: int
    # Counts the boxes of each class, or the records in a dataset without boxes.
    class_counts: dict[str, int]
    image_formats: dict[str, int]
    image_sizes: dict[str, int]
    # Each bin of these three has "low", "high" and "count".
    image_sides: list[dict[str, int]]
    box_sides: list[dict[str, int]]
    boxes_per_record: list[dict[str, int]]
    # Each entry has "value", "pixels" and "records".
    mask_values: list[dict[str, int]]
    # A problem is likely to be a mistake in the data. A note is often meant.
    problems: list[Finding]
    notes: list[Finding]
    _found: _core.FoundStats = field(compare=False)

    @property
    def text(self) -> str:
        return self._found.text()

    @property
    def html(self) -> str:
        """One page with charts and pictures of the records named, which loads nothing else."""
        return self._found.html()

    def __repr__(self) -> str:
        return self.text.rstrip()


def _stored(dataset: Dataset | Path | Sequence[Path | Dataset]) -> _core.Dataset:
    dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    dataset._require_stored_records("stoker.stats()", "give it the path")
    return dataset._core


def stats(
    dataset: Dataset | Path | Sequence[Path | Dataset],
    *,
    against: Dataset | Path | Sequence[Path | Dataset] | None = None,
    workers: int | None = None,
) -> DatasetStats:
    """Counts a dataset's classes, sizes and boxes, and finds the records that deserve a look.

    It describes the records as they are stored, before any transform or pipeline.

    against: records whose image is also in this dataset are a problem.
    workers: the threads that read; by default one for each CPU.
    """
    found = _core.stats(_stored(dataset), None if against is None else _stored(against), workers)
    figures = json.loads(found.json())
    for name in ("problems", "notes"):
        figures[name] = [Finding(**one) for one in figures[name]]
    return DatasetStats(**figures, _found=found)
