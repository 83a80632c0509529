"""The loader."""

import json
import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np

from stoker import _core
from stoker._base.numbers import real_numbers
from stoker._base.origin import Path, paths_in
from stoker._data.dataset import Dataset
from stoker._loading.batch import Batch
from stoker._loading.batch_sampler import BatchSource
from stoker._loading.collation import Collator
from stoker._loading.data_loader_arguments import Batched, as_own, refuse_others
from stoker._loading.engine import LISTS, Engine
from stoker._loading.sampler import Sampler
from stoker._loading.selection import listed_batches, selected_indices
from stoker._recipes.pipeline import Pipeline, Recipe

# The core must not be left with another pipeline than the one whose Python steps are kept alive.
_CHANGING_PIPELINE = threading.RLock()
os.register_at_fork(after_in_child=_CHANGING_PIPELINE._at_fork_reinit)  # type: ignore[attr-defined]
# The arguments of a Loader that are not among the C++ LoaderOptions.
_PYTHONS_OWN = (
    "dataset",
    "pipeline",
    "batch_sampler",
    "distributed",
    "device",
    "tensors",
    "pin_memory",
)
# What a DataLoader or a dataset has, and the option that does the same here.
_COUNTERPARTS = {
    "num_workers": "workers",
    "drop_last": "tail",
    "pin_memory": "device",
    "prefetch_factor": "prefetch",
    "sampler": "indices, weights, batch_sampler or distributed",
    "timeout": "read_timeout",
}
# What can change while a loader lives, and the method that changes it.
_SETTERS = {"pipeline": "set_pipeline", "transform": "set_pipeline", "indices": "set_indices"}
# The options whose work a batch sampler does, each with the value that leaves it unused.
_SAMPLERS_OWN = {
    "batch_size": 1,
    "shuffle": False,
    "blocks": None,
    "indices": None,
    "weights": None,
    "samples": 0,
    "repeats": 1,
    "aspect_buckets": 0,
    "bucket_sizes": None,
    "iterations": None,
}


@dataclass(frozen=True)
class BlockOrder:
    """A shuffle for slow storage, which reads blocks of neighbouring records."""

    window_bytes: int = 1 << 30
    """The blocks that all ranks are reading at one time take this many bytes together."""
    lanes: int = 64
    """This many blocks are read at a time. Make it a multiple of the world size."""
    block_records: int = 0
    """A block holds this many records. With 0, the number follows from `window_bytes`."""
    allow_sorted: bool = False
    """Records that are sorted by class give batches of few classes, and are refused without it."""


def _dtype_name(dtype: Any) -> str | None:
    if dtype is None:
        return None
    name = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name not in ("uint8", "uint16", "float32", "float16", "bfloat16"):
        raise _core.UsageError(
            f"dtype cannot be {name}; use uint8, uint16, float32, float16 or bfloat16"
        )
    return name


def _memory_format_name(memory_format: Any) -> str:
    name = str(memory_format).removeprefix("torch.")
    return "channels_first" if name == "contiguous_format" else name


def _bucket_sizes(given: Any) -> list[tuple[int, int]] | None:
    if given is None:
        return None
    try:
        sizes = [(operator.index(width), operator.index(height)) for width, height in given]
    except (TypeError, ValueError):
        raise _core.UsageError(
            f"bucket_sizes cannot be {given!r:.60}; it is a list of (width, height) in whole pixels"
        ) from None
    if not sizes:
        raise _core.UsageError("bucket_sizes is empty; leave it out for no buckets")
    return sizes


def _iterations(given: int | range | None) -> dict[str, int] | None:
    if given is None:
        return None
    run = given if isinstance(given, range) else range(given)
    if run.step != 1:
        raise _core.UsageError("iterations must be a range in steps of 1")
    return {"start": run.start, "max": run.stop}


def _is_same(value: Any, other: Any) -> bool:
    return value is other or (isinstance(value, Integral | str) and value == other)


def _require_no_transform(dataset: Dataset) -> None:
    if dataset.transform or dataset.target_transform:
        raise _core.UsageError(
            f"{dataset._path()}: a Loader runs no transform of its dataset's; give the transform "
            "to the Loader, as its pipeline or through its set_pipeline()"
        )


def _window(window: Any) -> dict[str, list[int]] | None:
    try:
        return window and {name: list(map(operator.index, one)) for name, one in window.items()}
    except (AttributeError, TypeError):
        raise _core.UsageError(
            f"window cannot be {window!r:.60}; it has a list of whole frames for each field's name"
        ) from None


def _batch_source(given: Mapping[str, Any], records: int) -> BatchSource | None:
    if given["batch_sampler"] is None:
        return None
    clashes = [name for name, unused in _SAMPLERS_OWN.items() if not _is_same(given[name], unused)]
    if given["tail"] == "even":
        clashes.append('tail="even"')
    if clashes:
        name = "sampler" if isinstance(given["batch_sampler"], Batched) else "batch_sampler"
        raise _core.UsageError(
            f"{name} cannot be combined with {', '.join(clashes)}, since the sampler alone "
            "says what an epoch's batches are; leave out one or the other"
        )
    return BatchSource(given["batch_sampler"], records)


class Loader:
    """Delivers batches from a pool of threads, in place of a DataLoader.

    Each loop over it is the next epoch, and `len()` is the number of batches in that epoch. A loop
    that takes only one batch is a peek, and uses up nothing.

    dataset: A Dataset, or the path, URL or list of them that Dataset takes.
    pipeline: A preset's name, a JSON file, a list of steps, a Pipeline, or a transform of
        torchvision, timm, Albumentations or Hugging Face.
    batch_size: Each rank's batch holds this many samples.
    shuffle: If True, each epoch has a new random order.
    seed: The seed fixes the order and every random step. None draws one from torch's generator, or
        without torch from `random`. Ranks that share the samples take rank 0's, or 0 if they have
        no process group.
    blocks: A BlockOrder shuffles by blocks, for slow storage. It does not go with the next six.
    indices: Only these records are visited. They are record numbers, or a boolean mask.
    weights: Samples are drawn with replacement in proportion to these, one for each record or for
        each of `indices`.
    samples: An epoch has this many samples over all ranks. With 0, it has one for each record.
    repeats: Each sample comes this many times in a row, for repeated augmentation. The copies go to
        different ranks, and the epoch's length does not change.
    aspect_buckets: Images are sorted into this many ranges of aspect ratio, and each batch comes
        from one range. With 2, landscape and portrait images never share a batch.
    bucket_sizes: Each record belongs to the (width, height) nearest to its shape, and each batch
        holds records of one size. The step fit_bucket resizes them to it.
    batch_sampler: An iterable of lists of record numbers takes the place of batch_size and the
        order. It is run for each loop, and the ranks take whole batches from it.
    distributed: True, or a process group, takes the rank and the world size from torch.distributed.
        True may be given before the group exists. False says that each process takes all samples.
        So does "auto", but it refuses to shuffle in one of several ranks.
    rank: Without `distributed`, this is the number of this process, from 0.
    world_size: Without `distributed`, this many processes share the samples.
    tail: The last batch of an epoch is short ("exact"), left out ("drop") or filled from the
        epoch's start ("pad"). "even" is as "exact", but avoids empty batches where it can.
        "equal" gives all ranks short batches of one size, and repeats a few samples for that. None
        is "equal" for a random order, and else "even". On one rank both are the same as "exact".
    workers: This many threads make batches. With 0, the caller's thread does. None uses as few of
        this rank's CPUs as keep the loop fed.
    prefetch: This many batches may be in the making or waiting. None is 3, or as many small
        batches as keep the workers busy and fit in 512 MiB.
    read_ahead_bytes: A disk or a mount is read this far ahead, and a URL four times as far. 0 turns
        read-ahead off.
    read_timeout: A read that has not succeeded after this many seconds raises ReadError.
    epochs: If you will run only this many epochs, the loader does not prepare the one after them.
    iterations: One loop runs across epochs, for this many batches or this range of batch numbers.
    on_error: A damaged record raises DataError ("fail"), or gives a warning and is passed over
        ("skip").
    max_skipped: One more skipped record than this is an error.
    dtype: The images' type is uint8, float32, float16 or bfloat16, as a name or as torch's or
        NumPy's type. None is float32 if the pipeline normalises, and else the type of its samples.
        Integers are never normalised.
    memory_format: The images lie in memory as "channels_first" or "channels_last". Their shape is
        [N, C, H, W] either way.
    target: The field of this name is the second item of each batch. None is the label or
        multi_hot, else the segmentation, the boxes, the only layer or the only other field. "none"
        asks for no target.
        If a record lacks a target of integers that cannot show this, its batch has no target, or
        fails if the target was named.
    window: `{"action": range(50)}` gives a field the values of the frames at these offsets from the
        sample's own, along a second dimension. Past the ends of a sequence its edge is repeated,
        and "action_is_pad" is True. The window of "image" holds for its layers and annotations too.
    cameras: Only these of the cameras and "image" are read. None reads all.
    keep_records: If True, each batch also has its samples' keys and fields, as `records`.
    device: For a GPU, batches are decoded into pinned memory and are ready on the current stream.
    tensors: Batches hold "torch" tensors or "numpy" arrays. None is torch if it is installed.
    trace: A trace of the workers and of the loop's waits is written to this file, for Perfetto.
    num_workers: This is a DataLoader's name for `workers`.
    drop_last: True is the same as `tail="drop"`.
    pin_memory: If True and there is a GPU, batches for the CPU are decoded into pinned memory.
    prefetch_factor: This many batches may wait behind the next one, whatever the number of workers.
    persistent_workers: The workers always stay between epochs, so this changes nothing.
    sampler: An iterable of record numbers is cut into batches, which serve as the `batch_sampler`.
    generator: The seed is drawn from this generator of torch's.
    collate_fn: The loop gets what this makes of each batch's samples, which are as a Dataset gives
        them. It works one batch ahead on another thread, or in a process if it draws numbers.
    others: A DataLoader's other arguments are refused with what to write, unless they are unset.
    """

    sampler: Sampler
    # Lightning reads this of whatever has a sampler.
    batch_sampler: Iterable[Iterable[int]] | None = None

    def __init__(
        self,
        dataset: Dataset | Path | Sequence[Path | Dataset],
        pipeline: Recipe = "decode",
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        blocks: BlockOrder | None = None,
        indices: Iterable[int] | None = None,
        weights: Iterable[float] | None = None,
        samples: int = 0,
        repeats: int = 1,
        aspect_buckets: int = 0,
        bucket_sizes: Sequence[tuple[int, int]] | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        distributed: Any = "auto",
        rank: int | None = None,
        world_size: int | None = None,
        tail: Literal["exact", "drop", "pad", "even", "equal"] | None = None,
        workers: int | None = None,
        prefetch: int | None = None,
        read_ahead_bytes: int = 64 << 20,
        read_timeout: float | None = None,
        epochs: int | None = None,
        iterations: int | range | None = None,
        on_error: Literal["fail", "skip"] = "fail",
        max_skipped: int = 100,
        dtype: Any = None,
        memory_format: Any = "channels_first",
        target: str | None = None,
        window: Mapping[str, Sequence[int]] | None = None,
        cameras: Sequence[str] | None = None,
        keep_records: bool = False,
        device: Any = "cpu",
        tensors: Literal["torch", "numpy"] | None = None,
        trace: Path | None = None,
        num_workers: int | None = None,
        drop_last: bool = False,
        pin_memory: bool = False,
        prefetch_factor: int | None = None,
        persistent_workers: bool = True,
        sampler: Iterable[int] | None = None,
        generator: Any = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        **others: Any,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "others")}
        self._given: dict[str, Any] = {}
        refuse_others(others)
        if isinstance(pipeline, int):
            raise _core.UsageError(
                f"a Loader's second argument is the transform; write batch_size={pipeline}"
            )
        own = as_own(given)
        if not isinstance(dataset, Dataset):
            dataset = Dataset(dataset, read_timeout=read_timeout)
        self.dataset = dataset
        _require_no_transform(dataset)
        self.dataset._require_as_stored("a Loader", "use this dataset in a DataLoader")
        self.pipeline = Pipeline(pipeline)
        source = _batch_source(own, len(self.dataset))
        self.batch_size: Any = batch_size if batch_sampler is None else None  # as in a DataLoader
        if source:
            self.batch_sampler = own["batch_sampler"]
        if trace is not None:
            described = [pipeline] if isinstance(pipeline, str | os.PathLike) else []
            _core.check_output(trace, [*described, *paths_in(self.dataset._origin)])

        options = {name: value for name, value in own.items() if name not in _PYTHONS_OWN}
        options.update(
            blocks=asdict(blocks) if blocks else None,
            indices=None if indices is None else selected_indices(indices, len(dataset), "indices"),
            weights=None if weights is None else real_numbers(weights),
            window=_window(window),
            bucket_sizes=_bucket_sizes(bucket_sizes),
            iterations=_iterations(iterations),
            dtype=_dtype_name(dtype),
            target=dataset._loaders_target(target),
            memory_format=_memory_format_name(memory_format),
        )
        self.collate_fn, collator = collate_fn, None
        if collate_fn is not None:
            collator = Collator(collate_fn, dataset, self.pipeline, options["target"])
            options["keep_records"] = keep_records or collator.needs_records
        self._engine = Engine(
            dataset,
            self.pipeline,
            options,
            distributed,
            device,
            tensors,
            source,
            pin_memory,
            collator,
        )
        self._sampler = Sampler(self._engine, sampler)
        vars(self).setdefault("sampler", self._sampler)
        # The core has these, which may be too large to keep twice.
        self._given = {**given, **{name: ... for name in LISTS if given[name] is not None}}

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
        if name in _SETTERS:
            advice = f"a Loader's {name} cannot be assigned; call its {_SETTERS[name]}()"
        # A subclass may have its own use for the names that a Loader does not show.
        is_option = type(self) is Loader and name in (*self._given, *_COUNTERPARTS, *_SETTERS)
        if name in ("batch_size", "dataset", "pipeline"):
            is_option = not _is_same(value, self._given[name])
        if is_option:
            raise _core.UsageError(advice)

    def __len__(self) -> int:
        return self._engine.size_for_user()

    def __iter__(self) -> Iterator[Batch]:
        self.dataset._require_as_stored("a Loader", "use this dataset in a DataLoader")
        _require_no_transform(self.dataset)
        with _CHANGING_PIPELINE:
            if renewed := self.pipeline._renewed(self._given["pipeline"]):
                self._use_pipeline(renewed)
        batched = self.batch_sampler
        if isinstance(batched, Batched) and (epoch := batched.new_epoch()) is not None:
            self.set_epoch(epoch)
        return self._engine.loop()

    @property
    def epoch(self) -> int:
        """The epoch that was last begun, set or restored. It stays so after that epoch's loop."""
        return self._engine.core().epoch()

    def set_epoch(self, epoch: int) -> None:
        """Abandons the epoch in progress and makes the next loop this one.

        Just after load_state_dict() into this very epoch, it keeps that place.
        """
        self._engine.set_epoch(epoch)

    def set_pipeline(self, pipeline: Recipe) -> None:
        """Makes every batch from the next one on with this pipeline, also in a running loop.

        A state_dict() does not hold the pipeline, so a resumed run sets it again.
        """
        made = Pipeline(pipeline)
        with _CHANGING_PIPELINE:
            self._use_pipeline(made)
            self._given["pipeline"] = pipeline

    def _use_pipeline(self, pipeline: Pipeline) -> None:
        self._engine.set_pipeline(pipeline)
        vars(self)["pipeline"] = pipeline

    def set_indices(self, indices: Iterable[int]) -> None:
        """Makes the loops from the next one on visit these records, as the option `indices` does.

        Give every rank the same record numbers or boolean mask.
        """
        selected = selected_indices(indices, len(self.dataset), "set_indices")
        if len(selected) == 0:
            raise _core.UsageError(
                "set_indices selects no record; select one, or call reset_selection()"
            )
        self._engine.set_indices(selected)

    def set_batches(self, batches: Iterable[Iterable[int]]) -> None:
        """Makes the loops from the next one on deliver these lists of records, in this order.

        They take the place of batch_size, shuffle and indices. Give every rank the same batches; it
        takes whole ones in turn.
        """
        self._engine.set_batches(listed_batches(batches, len(self.dataset), "set_batches"))

    def reset_selection(self) -> None:
        """Undoes set_indices() and set_batches(), from the next loop on."""
        self._engine.set_indices(None)

    def state_dict(self) -> dict[str, Any]:
        """How far it has delivered, in plain values. It is the same on all ranks.

        It is the place of the open loop, or else where the last one stopped. With two open loops it
        raises UsageError.
        """
        return dict(json.loads(self._engine.core(needs_seed=True).checkpoint()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from there, also on another batch size or world size.

        If the run had set indices or batches, set or reset them again, before or after this call.
        In the middle of an epoch they must be those of that epoch.
        """
        self._engine.restore(json.dumps(dict(state)))
        self._sampler._note_restored(state)

    def _seed_unless_given(self, seed: int) -> None:
        """For a trainer that has a seed of its own. A restored checkpoint's counts as given."""
        self._engine.seed_unless_given(seed)

    @property
    def workers(self) -> int:
        """The number of worker threads, which is 0 if the caller's thread does the work."""
        return self._engine.core().workers()

    def stats(self) -> _core.LoaderStats:
        """What the loader has done so far, and where its time went."""
        return self._engine.core().stats()

    def __copy__(self) -> "Loader":
        raise _core.UsageError("a Loader cannot be copied; make another, and load its state_dict()")
