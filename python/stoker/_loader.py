"""The loader."""

import importlib.util
import json
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from stoker import _core
from stoker._batch import Batch, convert_tensors
from stoker._dataset import Dataset, Path
from stoker._pipeline import Pipeline, Step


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


def _listed(values: Any, convert: Callable[[Any], Any], name: str) -> list[Any] | None:
    if values is None:
        return None
    if len(values) == 0:
        raise _core.UsageError(f"{name} is empty; leave it out for every record")
    return [convert(value) for value in (values.tolist() if hasattr(values, "tolist") else values)]


class Loader:
    """Delivers batches from a pool of threads, in place of a DataLoader.

    Each loop over it is the next epoch. The options are those of the C++ LoaderOptions, and these:

    iterations: a range of batch numbers to run across epochs, or how many from 0.
    distributed: True, or a process group, takes the rank and the world size from torch.distributed.
    device: for a GPU, batches are decoded into pinned memory and are ready on the current stream.
    tensors: "torch" or "numpy"; by default torch if it is installed.
    """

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
        distributed: Any = False,
        rank: int = 0,
        world_size: int = 1,
        tail: Literal["exact", "drop", "pad"] | None = None,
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
        self.dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        if self.dataset.transform or self.dataset.target_transform:
            raise _core.UsageError("a Loader runs no Python transform; give it a pipeline instead")
        self.pipeline = Pipeline(pipeline)
        self.batch_size = batch_size
        if distributed is not False:
            from stoker import _torch

            rank, world_size = _torch.ranks_of(distributed)
        dtype = _dtype_name(dtype, self.pipeline.steps)
        self._choose_tensors(tensors, device, dtype)

        options: dict[str, Any] = dict(
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            indices=_listed(indices, operator.index, "indices"),
            weights=_listed(weights, float, "weights"),
            samples=samples,
            repeats=repeats,
            aspect_buckets=aspect_buckets,
            rank=rank,
            world_size=world_size,
            tail=tail,
            workers=workers,
            prefetch=prefetch,
            read_ahead_bytes=read_ahead_bytes,
            epochs=epochs,
            on_error=on_error,
            max_skipped=max_skipped,
            dtype="uint8" if self._gpu else dtype,
            memory_format=_memory_format_name(memory_format),
            keep_records=keep_records,
            trace=trace,
            **(asdict(blocks) if blocks else {}),
        )
        if iterations is not None:
            run = iterations if isinstance(iterations, range) else range(iterations)
            if run.step != 1:
                raise _core.UsageError("iterations must be a range in steps of 1")
            options.update(start=run.start, max=run.stop)
        self._counts_iterations = iterations is not None
        allocate = self._gpu.allocate if self._gpu else None
        self._core = _core.Loader(self.dataset._core, self.pipeline._core, options, allocate)
        # A batch whose upload has begun, or its error, and the checkpoint from before it.
        self._ahead: tuple[Any, str] | None = None

    def _choose_tensors(self, tensors: str | None, device: Any, dtype: str) -> None:
        self._gpu: Any = None
        self._wrap: Callable[[Any], Any] = operator.itemgetter(0)
        tensors = tensors or ("torch" if importlib.util.find_spec("torch") else "numpy")
        if tensors == "torch":
            from stoker import _torch

            self._wrap = _torch.as_tensor
            if gpu := _torch.cuda_device(device):
                self._gpu = _torch.Uploader(gpu, self.pipeline.steps, dtype)
        elif tensors != "numpy":
            raise _core.UsageError(f"tensors cannot be {tensors!r}; it is torch or numpy")
        elif str(device) != "cpu" or dtype == "bfloat16":
            raise _core.UsageError("a GPU and bfloat16 need torch tensors; install PyTorch")

    def __len__(self) -> int:
        return self._core.size()

    def __iter__(self) -> Iterator[Batch]:
        if not self._counts_iterations:
            self._ahead = None
        self._core.start_epoch()
        return iter(self._next_on_gpu if self._gpu else self._next, None)

    def _next(self) -> Batch | None:
        parts = self._core.next()
        return None if parts is None else convert_tensors(Batch(*parts), self._wrap, self._wrap)

    def _upload_next(self) -> Any:
        batch = self._next()
        return None if batch is None else self._gpu.start(batch)

    def _next_on_gpu(self) -> Batch | None:
        upload = self._ahead[0] if self._ahead else self._upload_next()
        self._ahead = None
        if isinstance(upload, Exception):
            raise upload
        if upload is None:
            return None
        batch: Batch = self._gpu.finish(*upload)
        if self._core.ready():  # then its copy overlaps with the caller's work on this one
            before = self._core.checkpoint()
            try:
                self._ahead = self._upload_next(), before
            except Exception as error:
                self._ahead = error, before
        return batch

    @property
    def epoch(self) -> int:
        """The epoch last begun, set or restored."""
        return self._core.epoch()

    def set_epoch(self, epoch: int) -> None:
        """Abandons the epoch in progress and makes the next loop this one."""
        self._core.set_epoch(epoch)
        self._ahead = None

    def state_dict(self) -> dict[str, Any]:
        """How far it has delivered, in plain values. It is the same on all ranks."""
        return dict(json.loads(self._ahead[1] if self._ahead else self._core.checkpoint()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from there, also on another batch size or world size."""
        self._core.restore(json.dumps(dict(state)))
        self._ahead = None

    @property
    def workers(self) -> int:
        return self._core.workers()

    def stats(self) -> _core.LoaderStats:
        return self._core.stats()

    def __reduce__(self) -> Any:
        raise _core.UsageError("a Loader cannot be pickled or copied; save its state_dict()")
