"""Weights for a Loader."""

from collections.abc import Sequence

from stoker import _core
from stoker._dataset import Dataset


def class_balanced_weights(dataset: Dataset) -> list[float]:
    """Weights for a Loader that make every label equally likely."""
    dataset._require_stored_targets("class_balanced_weights()")
    return _core.class_balanced_weights(dataset._core)


def mixing_weights(datasets: Sequence[Dataset], shares: Sequence[float]) -> list[float]:
    """Weights for a Loader of `Dataset(datasets)` that give each its share of the samples."""
    return _core.mixing_weights([dataset._core for dataset in datasets], list(shares))
