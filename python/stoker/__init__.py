"""Stoker keeps a GPU fed: it packs images into LMDB, and loads them as augmented batches."""

import importlib
import sys
from types import ModuleType

from stoker import _core, steps
from stoker._base.fields import Field
from stoker._core import DataError, Error, LoaderStats, Placement, ReadError, UsageError
from stoker._data.columns import LazyRecord
from stoker._data.dataset import Dataset
from stoker._data.stats import DatasetStats, Finding, stats
from stoker._data.weights import class_balanced_weights, mixing_weights, repeat_factor_weights
from stoker._loading.batch import Batch
from stoker._loading.doctor import Diagnosis, doctor
from stoker._loading.loader import BlockOrder, Loader
from stoker._loading.step_timer import StepTimer
from stoker._packing.job import PackJob, write_manifest
from stoker._packing.pack import FileKind, PackSummary, pack, probe
from stoker._packing.writer import Writer
from stoker._recipes.custom import custom
from stoker._recipes.effects import photometric
from stoker._recipes.pipeline import Pipeline, decode_image, decode_samples, presets, step
from stoker._recipes.record import Record

# A run's checkpoint may hold its settings as pickles, in which 0.2.0 named these modules.
sys.modules.update(
    {
        f"stoker._{kind.__module__.rpartition('.')[2]}": sys.modules[kind.__module__]
        for kind in (Dataset, Field, Loader, Pipeline)
    }
)

__version__ = _core.version()

__all__ = [
    "Batch",
    "BlockOrder",
    "DataError",
    "Dataset",
    "DatasetStats",
    "Diagnosis",
    "Error",
    "Field",
    "FileKind",
    "Finding",
    "LazyRecord",
    "Loader",
    "LoaderStats",
    "PackJob",
    "PackSummary",
    "Pipeline",
    "Placement",
    "ReadError",
    "Record",
    "StepTimer",
    "UsageError",
    "Writer",
    "class_balanced_weights",
    "custom",
    "decode_image",
    "decode_samples",
    "doctor",
    "mixing_weights",
    "pack",
    "photometric",
    "presets",
    "probe",
    "repeat_factor_weights",
    "stats",
    "step",
    "steps",
    "write_manifest",
]


def __getattr__(name: str) -> ModuleType:
    """Ray is imported only when it is asked for."""
    if name == "ray":
        return importlib.import_module("stoker.ray")
    raise AttributeError(f"module 'stoker' has no attribute {name!r}")
