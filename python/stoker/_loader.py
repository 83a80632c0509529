"""The loader."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np

from stoker import _core
from stoker._batch import Batch
from stoker._dataset import Dataset, Path, chosen_indices, paths_in
from stoker._engine import NOT_SAID, Engine
from stoker._pipeline import Pipeline, Step
from stoker._sampler import Sampler
from stoker._warnings import warn

# The arguments of a Loader that are not among the C++ LoaderOptions.
_PYTHONS_OWN = ("dataset", "pipeline", "distributed", "device", "tensors")
# What a DataLoader or a dataset has, and the option that does the same here.
_COUNTERPARTS = {
    "num_workers": "workers",
    "drop_last": "tail",
    "pin_memory": "device",
    "prefetch_factor": "prefetch",
    "sampler": "indices, weights or distributed",
    "batch_sampler": "indices, weights or distributed",
    "collate_fn": "pipeline",
    "transform": "pipeline",
}


@dataclass(frozen=True)
class BlockOrder:
    """A shuffle for slow storage, which reads blocks of neighbouring records."""

    window_bytes: int = 1 << 30
    lanes: int = 64
    block_records: int = 0


def _dtype_name(dtype: Any, steps: list[dict[str, Any]]) -> str:
    if dtype is None:
        return "float32" if any(one["step"] == "normalize" for one in steps) else "uint8"
    name = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name not in ("uint8", "float32", "float16", "bfloat16"):
        raise _core.UsageError(f"dtype cannot be {name}; use uint8, float32, float16 or bfloat16")
    return name


def _memory_format_name(memory_format: Any) -> str:
    name = str(memory_format).removeprefix("torch.")
    return "channels_first" if name == "contiguous_format" else name


def _indices(given: Any, records: int) -> list[int] | None:
    indices = None if given is None else chosen_indices(given, records, "indices")
    if indices == []:
        raise _core.UsageError("indices is empty or selects nothing; leave it out for every record")
    return indices


def _weights(given: Any) -> list[float] | None:
    if given is None:
        return None
    if len(given) == 0:
        raise _core.UsageError("weights is empty; leave it out for every record")
    return [float(value) for value in (given.tolist() if hasattr(given, "tolist") else given)]


def _iterations(given: int | range | None) -> dict[str, int] | None:
    if given is None:
        return None
    run = given if isinstance(given, range) else range(given)
    if run.step != 1:
        raise _core.UsageError("iterations must be a range in steps of 1")
    return {"start": run.start, "max": run.stop}


def _is_same(value: Any, other: Any) -> bool:
    return value is other or (isinstance(value, Integral | str) and value == other)


class Loader:
    """Delivers batches from a pool of threads, in place of a DataLoader.

    Each loop over it is the next epoch. The options are those of the C++ LoaderOptions, and these:

    indices: record numbers, or a boolean mask.
    iterations: a range of batch numbers to run across epochs, or how many from 0.
    distributed: True, or a process group, takes the rank and the world size from torch.distributed.
        True may be given before the group exists. False says that each process takes all samples.
    device: for a GPU, batches are decoded into pinned memory and are ready on the current stream.
    tensors: "torch" or "numpy"; by default torch if it is installed.
    """

    sampler: Sampler
    # Lightning reads this of whatever has a sampler.
    batch_sampler = None

    def __init__(
        self,
        dataset: Dataset | Path | Sequence[Path | Dataset],
        pipeline: Pipeline | Path | Sequence[Step] = "decode",
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        seed: int = 0,
        blocks: BlockOrder | None = None,
        indices: Sequence[int] | None = None,
        weights: Sequence[float] | None = None,
        samples: int = 0,
        repeats: int = 1,
        aspect_buckets: int = 0,
        distributed: Any = NOT_SAID,
        rank: int = 0,
        world_size: int = 1,
        tail: Literal["exact", "drop", "pad", "even"] | None = None,
        workers: int | None = None,
        prefetch: int | None = None,
        read_ahead_bytes: int | None = None,
        epochs: int | None = None,
        iterations: int | range | None = None,
        on_error: Literal["fail", "skip"] = "fail",
        max_skipped: int | None = None,
        dtype: Any = None,
        memory_format: Any = "channels_first",
        keep_records: bool = False,
        device: Any = "cpu",
        tensors: Literal["torch", "numpy"] | None = None,
        trace: Path | None = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        self._given: dict[str, Any] = {}
        self.dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        if self.dataset.transform or self.dataset.target_transform:
            raise _core.UsageError("a Loader runs no Python transform; give it a pipeline instead")
        self.dataset._require_as_stored("a Loader", "use this dataset in a DataLoader")
        self.pipeline = Pipeline(pipeline)
        self.batch_size = batch_size
        if trace is not None:
            described = [pipeline] if isinstance(pipeline, str | os.PathLike) else []
            _core.check_output(trace, [*described, *paths_in(self.dataset._origin)])

        options = {name: value for name, value in given.items() if name not in _PYTHONS_OWN}
        options.update(
            blocks=asdict(blocks) if blocks else None,
            indices=_indices(indices, len(self.dataset)),
            weights=_weights(weights),
            iterations=_iterations(iterations),
            dtype=_dtype_name(dtype, self.pipeline.steps),
            memory_format=_memory_format_name(memory_format),
        )
        self._engine = Engine(self.dataset, self.pipeline, options, distributed, device, tensors)
        self._sampler = Sampler(self._engine)
        vars(self).setdefault("sampler", self._sampler)
        self._given = given

    def __setattr__(self, name: str, value: Any) -> None:
        given = vars(self).get("_given")
        if given and not _is_same(value, vars(self).get(name, given.get(name))):
            self._check_assignment(name, value)
        super().__setattr__(name, value)

    def _check_assignment(self, name: str, value: Any) -> None:
        advice = (
            f"a Loader's {name} cannot be changed; make a new Loader with the "
            f"{_COUNTERPARTS.get(name, name)} that you want, and give it this one's state_dict() "
            "or epoch"
        )
        if name in ("batch_size", "dataset", "pipeline") and not _is_same(value, self._given[name]):
            raise _core.UsageError(advice)
        # A subclass may have its own use for these names.
        if type(self) is Loader and (name in self._given or name in _COUNTERPARTS):
            warn(f"this assignment has no effect: {advice}")

    def __len__(self) -> int:
        return self._engine.size()

    def __iter__(self) -> Iterator[Batch]:
        self.dataset._require_stored_targets("a Loader", "use this dataset in a DataLoader")
        if self.dataset.transform or self.dataset.target_transform:
            warn("a Loader does not run its dataset's transform; make one with another pipeline")
        return self._engine.loop()

    @property
    def epoch(self) -> int:
        """The epoch last begun, set or restored."""
        return self._engine.core().epoch()

    def set_epoch(self, epoch: int) -> None:
        """Abandons the epoch in progress and makes the next loop this one.

        Just after load_state_dict() into this very epoch, it keeps that place.
        """
        self._engine.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """How far it has delivered, in plain values. It is the same on all ranks."""
        return dict(json.loads(self._engine.core().checkpoint()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from there, also on another batch size or world size."""
        self._engine.restore(json.dumps(dict(state)))
        self._sampler.note_restored(state)

    @property
    def workers(self) -> int:
        return self._engine.core().workers()

    def stats(self) -> _core.LoaderStats:
        return self._engine.core().stats()

    def __copy__(self) -> "Loader":
        raise _core.UsageError("a Loader cannot be copied; make another, and load its state_dict()")
