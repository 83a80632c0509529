"""Checks the records and the batches that a user chooses, for the core."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._base.numbers import chosen_indices
from stoker._core import UsageError

Batches = list[list[int]]


def _check_range(least: int, largest: int, records: int, name: str) -> None:
    for index in (least, largest):
        if not 0 <= index < records:
            raise UsageError(f"{name} names record {index}; the dataset has 0 to {records - 1}")


def selected_indices(given: Iterable[Any], records: int, name: str) -> NDArray[np.uint64]:
    """From record numbers or a boolean mask."""
    try:
        indices = chosen_indices(given, records, name)
    except TypeError as error:
        raise UsageError(
            f"{name} takes whole record numbers or a boolean mask ({error}); "
            "for lists of them, use set_batches"
        ) from None
    if len(indices) > 0:
        _check_range(indices.min(), indices.max(), records, name)
    return indices.view(np.uint64)


def _record_number(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    return operator.index(value)


def _one_batch(given: Any, records: int, name: str) -> list[int]:
    values = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(values, int):
        raise UsageError(
            f"{name} is a single index, not a list of them; wrap a sampler of single indices in "
            "torch.utils.data.BatchSampler"
        )
    try:
        batch = [_record_number(value) for value in values]
    except TypeError:
        raise UsageError(f"{name} is {values!r:.60}; a batch is a list of record numbers") from None
    if not batch:
        raise UsageError(f"{name} is empty; leave it out")
    _check_range(min(batch), max(batch), records, name)
    return batch


def listed_batches(given: Iterable[Any], records: int, name: str) -> Batches:
    """Each batch may be a list, an array, a tensor or any other iterable."""
    if not isinstance(given, Iterable):
        raise UsageError(f"{name} takes lists of record numbers, not {given!r:.60}")
    return [
        _one_batch(batch, records, f"batch {number} of {name}")
        for number, batch in enumerate(given)
    ]
