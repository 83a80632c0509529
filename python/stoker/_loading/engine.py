"""The C++ loader behind a Loader, fitted to this process's rank, seed and device.

Frameworks often make their process group after the user has made the loader, and rank 0 may make
its loader after the others. Until the ranks and the seed are known, a loader has an idle core
without workers, which checks the options and answers questions. The real one is then built, and is
told all that the idle one was.
"""

import copy
import functools
import importlib.util
import json
import operator
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from stoker import _core
from stoker._base.generators import DRAWING, draw_seed
from stoker._base.warnings import warn
from stoker._data.dataset import Dataset
from stoker._loading.batch import Batch
from stoker._loading.batch_sampler import BatchSource
from stoker._loading.collation import Collation, Collator
from stoker._loading.contents import convert_tensors
from stoker._loading.exit import before_batch
from stoker._loading.legend import Legend
from stoker._loading.lightning import make_means_exact
from stoker._loading.ranks import Peers, Ranks, group_ranks
from stoker._loading.results import with_results
from stoker._loading.selection import Batches
from stoker._recipes.custom import release_later
from stoker._recipes.pipeline import Pipeline

# What the core's Loop takes: prepare, deliver and hold_back.
Stages = tuple[Callable[[Any], Any], Callable[[Any], Any], Callable[[], None] | None]
# The options that have an entry for each record.
LISTS = ("indices", "weights")


def is_validating() -> bool:
    """A trainer validates without gradients."""
    torch = sys.modules.get("torch")
    return torch is not None and not torch.is_grad_enabled()


def _place_of(core: _core.Loader) -> dict[str, Any]:
    return dict(json.loads(core.checkpoint_at_hand()))


def _seed_of(core: _core.Loader) -> int:
    """That of a checkpoint, once one is restored."""
    return int(_place_of(core)["seed"])


def _unchanged(batch: Batch) -> Batch:
    return batch


def _pinned(batch: Batch) -> Batch:
    """Copies what is not pinned yet, as the first batches are not."""
    pin = operator.methodcaller("pin_memory")
    return convert_tensors(batch, pin, pin)


def _pinned_result(result: Any) -> Any:
    from torch.utils.data._utils.pin_memory import pin_memory

    return pin_memory(result)  # type: ignore[no-untyped-call, unused-ignore]


class Engine:
    def __init__(
        self,
        dataset: Dataset,
        pipeline: Pipeline,
        options: dict[str, Any],
        distributed: Any,
        device: Any,
        tensors: str | None,
        source: BatchSource | None,
        pins: bool,
        collator: Collator | None,
    ) -> None:
        self._pins, self._collator = pins, collator
        self._dataset, self._pipeline, self._options = dataset, pipeline, options
        self._distributed, self._device, self._source = distributed, device, source
        self._tensors = tensors or ("torch" if importlib.util.find_spec("torch") else "numpy")
        if self._tensors not in ("torch", "numpy"):
            raise _core.UsageError(f"tensors cannot be {tensors!r}; it is torch or numpy")
        if self._tensors == "numpy" and (str(device) != "cpu" or options["dtype"] == "bfloat16"):
            raise _core.UsageError("a GPU and bfloat16 need torch tensors; install PyTorch")

        self._legend = Legend.of(dataset, pipeline, options["dtype"])
        self.counts_iterations = options["iterations"] is not None
        self.has_given_batches = source is not None
        self.run_by_trainer = False
        # Whether Lightning has announced the next loop, and the last loop if it had.
        self.epoch_is_lightnings = False
        self._lightnings_loop: _core.Loop | None = None
        self._follows_group = distributed not in (False, "auto")
        self._warned: set[str] = set()
        if self._tensors == "torch":
            importlib.import_module("torch")  # the seed comes from its generator
        self._own_seed = draw_seed() if options["seed"] is None else 0
        self._peers: Peers | None = None
        # Until it is settled: the calls to repeat on the next core, and what len() said.
        self._is_settled = False
        self._calls: list[Callable[[_core.Loader], None]] = []
        self._selection: Callable[[_core.Loader], None] | None = None
        self._size_given: int | None = None
        # The ranks, the seed and the process.
        self._built_for: tuple[Ranks, int | None, int] | None = None
        self._is_idle = True
        self._is_weighted = options["weights"] is not None
        self._choices = len(dataset if options["indices"] is None else options["indices"])
        self._require_choice_of_sharing()
        self.core()
        for name in LISTS:  # the caller may change its arrays before the real core is built
            options[name] = copy.copy(options[name])

    @property
    def ranks(self) -> Ranks:
        self.core()
        return self._ranks

    def core(self, to_run: bool = False, needs_seed: bool = False) -> _core.Loader:
        """Builds it anew if the ranks or the seed have become known, or if it has to run."""
        if self._is_settled:
            return self._core
        known = group_ranks(self._distributed) if self._follows_group else self._given_ranks()
        ranks = known or _core.launcher_ranks()
        self._find_peers(ranks)
        seed = self._seed(ranks, to_run or needs_seed)
        settles = known is not None and seed is not None
        idle = not (settles or to_run)
        is_outdated = self._built_for != (ranks, seed, os.getpid())
        needs_workers = self._is_idle and not idle
        if is_outdated or needs_workers:
            self._build(ranks, seed, idle)
        if self._size_given is not None and self._size_given != self._size():
            raise _core.UsageError(
                f"{self._dataset._path()}: len(loader) was {self._size_given} before the process "
                f"group existed, and is {self._size()} on each of its {ranks[1]} ranks, so a "
                "schedule made from it would be wrong; ask for it once the group exists, as in "
                "Lightning's configure_optimizers(), or give rank and world_size"
            )
        self._is_settled = settles
        if settles:
            self._options.update(dict.fromkeys(LISTS))
        return self._core

    def _given_ranks(self) -> Ranks:
        rank, world_size = self._options["rank"], self._options["world_size"]
        if world_size == 0:
            raise _core.UsageError("world_size must be at least 1")
        return rank or 0, world_size or 1

    def _find_peers(self, ranks: Ranks) -> None:
        if self._peers is None and ranks[1] > 1 and (group_ranks() or (0, 1))[1] > 1:
            kind = (self._dataset._core.fingerprint(), ranks[1], self._trains())
            self._peers = Peers(repr(kind), ranks[0])

    def _seed(self, ranks: Ranks, is_needed: bool) -> int | None:
        """None while this rank has yet to hear from rank 0."""
        if self._options["seed"] is not None:
            return self._options["seed"]  # type: ignore[no-any-return]
        if ranks[1] == 1:
            return self._own_seed
        return self._peers.seed(self._own_seed, is_needed) if self._peers else 0

    def _trains(self) -> bool:
        """Whether its order is random, and is not yet one rank's share."""
        if self._source:
            return self._source.shards() == 1
        return self._is_weighted or any(self._options[name] for name in ("shuffle", "blocks"))

    def _require_choice_of_sharing(self) -> None:
        is_told = self._distributed != "auto" or self._options["world_size"] is not None
        if is_told or not self._trains():
            return
        count = (group_ranks() or _core.launcher_ranks())[1]
        if count > 1:
            raise _core.UsageError(
                f"{self._dataset._path()}: this process is one of {count} ranks, and the loader "
                "has not been told whether they share the samples; pass distributed=True if they "
                "do, or distributed=False if each is to take them all"
            )

    def _build(self, ranks: Ranks, seed: int | None, idle: bool) -> None:
        options = {**self._options, "seed": seed, "rank": ranks[0], "world_size": ranks[1]}
        if self._source:
            self._check_sharded_once(self._source, ranks)
            options["epochs"] = 0  # no epoch's batches are known before its loop begins
        if idle:
            options.update(workers=0, trace=None)
        gpu = None if idle else self._uploader()
        if gpu and self._pipeline._converts_on_gpu():
            options["dtype"] = "uint8"
        allocate = gpu.allocate if gpu else None
        if not (gpu or idle or self._collator) and self._pins_for_cpu():
            from stoker._loading import tensors

            allocate = functools.partial(tensors.allocate_pinned, tensors.cuda_device("cuda"))
        if options["workers"] != 0:
            self._pipeline._start_processes()
        core = _core.Loader(self._dataset._core, self._pipeline._core, options, allocate)
        for call in self._calls:
            call(core)
        if self._selection:
            self._selection(core)
        self._core, self._gpu, self._ranks = core, gpu, ranks
        self._built_for, self._is_idle = (ranks, seed, os.getpid()), idle

    def _uploader(self) -> Any:
        if self._tensors == "numpy":
            return None
        from stoker._loading import tensors, uploader

        gpu = tensors.cuda_device(self._device)
        return gpu and uploader.Uploader(gpu, self._pipeline, self._options["dtype"])

    def _pins_for_cpu(self) -> bool:
        """As in a DataLoader, nothing is pinned where there is no GPU."""
        return self._pins and self._tensors == "torch" and sys.modules["torch"].cuda.is_available()

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def _call(self, method: str, argument: Any) -> None:
        call = operator.methodcaller(method, argument)
        call(self.core())
        if not self._is_settled:
            self._calls.append(call)

    def place(self) -> dict[str, Any]:
        """As a state_dict(), but it neither waits for the seed nor minds a second open loop."""
        return _place_of(self.core())

    def seed_unless_given(self, seed: int) -> None:
        if self._options["seed"] is None:
            self.restore(json.dumps({**self.place(), "seed": str(seed)}))

    def set_epoch(self, epoch: int) -> None:
        if not 0 <= operator.index(epoch) < 1 << 64:
            raise _core.UsageError(f"there is no epoch {epoch}; they count from 0, in 64 bits")
        self._call("set_epoch", operator.index(epoch))

    def restore(self, checkpoint: str) -> None:
        self._call("restore", checkpoint)
        self._options["seed"] = _seed_of(self._core)
        if self._source:
            self._source.note_restored()

    def set_pipeline(self, pipeline: Pipeline) -> None:
        core = self.core()
        if self._gpu and pipeline._converts_on_gpu() != self._pipeline._converts_on_gpu():
            raise _core.UsageError(
                "on a GPU, the new pipeline must keep the samples, the channels and the layers "
                "that take colour steps; make a new loader"
            )
        if core.workers():
            pipeline._start_processes()
        if self._gpu:
            self._gpu.follow(pipeline, lambda: core.set_pipeline(pipeline._core))
        else:
            core.set_pipeline(pipeline._core)
        self._pipeline = pipeline
        self._legend = Legend.of(self._dataset, pipeline, self._options["dtype"])

    def set_indices(self, indices: Any) -> None:
        if indices is None:
            self._select(operator.methodcaller("reset_selection"))
        else:
            kept = indices if self._is_settled else indices.copy()
            self._select(operator.methodcaller("set_indices", kept))
        self.has_given_batches = False

    def set_batches(self, batches: Batches) -> None:
        self._select(operator.methodcaller("set_batches", batches, self._tail_of_batches()))
        self.has_given_batches = True

    def _select(self, call: Callable[[_core.Loader], None]) -> None:
        if self._source:
            raise _core.UsageError(
                "this loader's batch_sampler chooses its records; change the sampler, which is "
                "run again for each loop"
            )
        call(self.core())
        self._selection = None if self._is_settled else call
        self._size_given = None

    def _tail_of_batches(self) -> str:
        return str(self._options["tail"] or "pad")

    def _size(self) -> int:
        if self._source is None:
            return self._core.size()
        batches = self._source.stated_length()
        if batches is None:
            batches = self._source.counted_length(_seed_of(self._core), self._core.epoch_at_hand())
        steps, left = divmod(batches, self._ranks[1])
        return steps + (left > 0 and self._tail_of_batches() != "drop")

    def size(self) -> int:
        self.core(needs_seed=self._source is not None and self._source.stated_length() is None)
        return self._size()

    def samples_of_rank(self) -> int:
        """As the length of a DataLoader's sampler, which is the same on all ranks."""
        samples = self._options["samples"] or self._choices
        return int(-(-samples // self.ranks[1]))

    def size_for_user(self) -> int:
        """The same, but a process group that changes it later is refused."""
        size = self.size()
        if self._follows_group and group_ranks(self._distributed) is None:
            self._size_given = size
        return size

    def loop(self) -> Iterator[Batch]:
        core = self.core(to_run=True)
        self._check_sharding()
        wrap: Callable[[Any], Any] = operator.itemgetter(0)
        if self._tensors == "torch":
            from stoker._loading import tensors

            wrap = tensors.as_tensor
        as_asked = self._options["dtype"], self._options["memory_format"] == "channels_last"

        def batch_of(parts: tuple[Any, ...]) -> Batch:
            before_batch()
            return convert_tensors(
                Batch(*parts[:-1], _padded=parts[-1], _legend=self._legend), wrap, wrap
            )

        stages = self._collating_stages if self._collator else self._stages
        prepare, deliver, hold_back = stages(batch_of, lambda batch: with_results(batch, *as_asked))
        source = self._source
        begin = functools.partial(self._begin_sampled_epoch, source, core) if source else None
        loop = _core.Loop(core, prepare, deliver, hold_back, begin)
        # Where max_steps stops Lightning at an epoch's first batch, that loop was no peek.
        self._lightnings_loop = loop if self.epoch_is_lightnings else None
        self.epoch_is_lightnings = False
        return loop

    def _stages(self, batch_of: Callable[..., Batch], complete: Callable[[Batch], Batch]) -> Stages:
        on_cpu = _pinned if self._pins_for_cpu() else _unchanged
        start = self._gpu.start if self._gpu else on_cpu
        finish = self._gpu.finish if self._gpu else _unchanged

        def deliver(prepared: Any) -> Batch | None:
            batch = complete(finish(prepared))
            return batch if batch.indices or not self._passes_over_empty_batch() else None

        return lambda parts: start(batch_of(parts)), deliver, self._gpu and self._gpu.hold_back

    def _collating_stages(
        self, batch_of: Callable[..., Batch], complete: Callable[[Batch], Batch]
    ) -> Stages:
        assert self._collator is not None
        collation = Collation(
            self._collator, _pinned_result if self._pins_for_cpu() else _unchanged
        )

        def prepare(parts: tuple[Any, ...]) -> Any:
            batch = batch_of(parts)
            return collation.start(lambda: complete(batch), _seed_of(self._core))

        return prepare, operator.methodcaller("result"), lambda: None

    def _begin_sampled_epoch(
        self, source: BatchSource, core: _core.Loader, loop: _core.Loop
    ) -> None:
        with DRAWING:
            # If another loop ends while the sampler runs, another epoch may be the one to begin.
            while (epoch := loop.epoch_to_begin()) is not None:
                batches = source.batches(_seed_of(core), epoch)
                if self._peers:
                    source.require_agreement(self._peers, epoch)
                core.set_batches(batches, self._tail_of_batches())
                try:
                    if loop.begin(epoch):
                        return
                except _core.UsageError:
                    raise _core.UsageError(
                        f"{self._dataset._path()}: the checkpoint is in the middle of epoch "
                        f"{epoch}, for which the batch_sampler now gives other batches; make the "
                        "sampler as it was, with the same seed if it has its own, and not sharded, "
                        f"or go on with set_epoch({epoch + 1})"
                    ) from None

    @staticmethod
    def _check_sharded_once(source: BatchSource, ranks: Ranks) -> None:
        if ranks[1] > 1 and source.shards() > 1:
            raise _core.UsageError(
                f"the batch_sampler is already sharded for {source.shards()} processes, and the "
                "loader would shard it again; give a sampler of all records, or distributed=False "
                "and no world_size"
            )

    def _check_sharding(self) -> None:
        self._require_choice_of_sharing()
        if self._given_ranks() not in ((0, 1), self._ranks):
            raise _core.UsageError(
                f"{self._dataset._path()}: rank and world_size disagree with distributed, by which "
                f"this is rank {self._ranks[0]} of {self._ranks[1]}; leave one or the other out"
            )
        if self._ranks[1] > 1:
            make_means_exact()
        elif not self._is_settled:
            self._warn_once(
                "distributed=True, but there is no process group, so this process takes all "
                "samples; if it is meant to run alone, leave the option out"
            )

    def _passes_over_empty_batch(self) -> bool:
        """A trainer's validation would log nan for it. A hand-written loop may count on it."""
        if not (self.run_by_trainer and is_validating()) or self._options["tail"] is not None:
            return False
        empty = f"{self._dataset._path()}: a batch of rank {self._ranks[0]} has no sample"
        remedy = 'tail="equal" fills it with a repeated one'
        if self._core.size() == 1:  # a rank that never steps would miss the others' reductions
            raise _core.UsageError(f"{empty}, since there are more ranks than samples; {remedy}")
        self._warn_once(f"{empty} and is left out, so do not synchronise in each step; {remedy}")
        return True

    # The function is bound here, since the modules may have been emptied when Python exits.
    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():
            release_later(vars(self).get("_core"))

    def __getstate__(self) -> dict[str, Any]:
        """Only an idle engine can go to another process, as it does under a spawning launcher."""
        if not self._is_idle or self._peers:
            raise _core.UsageError(
                "a Loader cannot be pickled or copied; save its state_dict(), or make it in the "
                "process that uses it"
            )
        return {**vars(self), "_core": None, "_built_for": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.core()
