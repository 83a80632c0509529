"""Weights for a Loader."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._data.dataset import Dataset


def class_balanced_weights(dataset: Dataset) -> NDArray[np.float64]:
    """Weights for a Loader that make every label equally likely."""
    dataset._require_stored_targets("class_balanced_weights()")
    return np.asarray(_core.class_balanced_weights(dataset._core))


def repeat_factor_weights(dataset: Dataset, threshold: float = 0.001) -> NDArray[np.float64]:
    """LVIS's repeat factors, for a Loader with `weights=factors, samples=round(factors.sum())`.

    A class that is in a share f of the records has the factor max(1, sqrt(threshold / f)), and a
    record has the largest of its classes'. With boxes, every record is read.
    """
    dataset._require_stored_targets("repeat_factor_weights()")
    return np.asarray(_core.repeat_factor_weights(dataset._core, threshold))


def mixing_weights(datasets: Sequence[Dataset], shares: Sequence[float]) -> NDArray[np.float64]:
    """Weights for a Loader of `Dataset(datasets)` that give each its share of the samples."""
    return np.asarray(_core.mixing_weights([dataset._core for dataset in datasets], list(shares)))
