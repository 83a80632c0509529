"""Turns the arguments of PyTorch's DataLoader into a Loader's own."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from stoker._base.generators import draw_seed
from stoker._core import UsageError

_TAKEN = (
    "num_workers",
    "drop_last",
    "prefetch_factor",
    "persistent_workers",
    "sampler",
    "generator",
    "collate_fn",
)
# Those that have no meaning here, each with its default and with what to write.
_REFUSED = {
    "worker_init_fn": (None, "leave it out, since the Loader's seed fixes every draw"),
    "timeout": (0, "write read_timeout="),
    "multiprocessing_context": (None, "leave it out, since the workers are threads"),
    "pin_memory_device": ("", "write device="),
    "in_order": (True, "leave it out, since batches always come in order"),
    "transform": (None, "give it as the second argument"),
}


class Batched:
    """A sampler of single records as a batch sampler. Unlike torch's, it needs no torch."""

    def __init__(self, sampler: Any, size: int, drops_last: bool) -> None:
        if size < 1:
            raise UsageError(f"batch_size cannot be {size}; it is at least 1")
        self.sampler, self._size, self._drops_last = sampler, size, drops_last
        self._last_epoch = getattr(sampler, "epoch", None)

    def __len__(self) -> int:
        whole, left = divmod(len(self.sampler), self._size)
        return whole + (left > 0 and not self._drops_last)

    def __iter__(self) -> Iterator[list[int]]:
        self._last_epoch = getattr(self.sampler, "epoch", None)
        records = iter(self.sampler)
        while batch := list(itertools.islice(records, self._size)):
            if len(batch) == self._size or not self._drops_last:
                yield batch

    def new_epoch(self) -> int | None:
        """The epoch that the script has given the sampler since it last ran, if any."""
        epoch = getattr(self.sampler, "epoch", None)
        return epoch if isinstance(epoch, int) and epoch != self._last_epoch else None


def refuse_others(others: Mapping[str, Any]) -> None:
    for name, value in others.items():
        if name not in _REFUSED:
            raise TypeError(f"Loader() got an unexpected keyword argument {name!r}")
        default, remedy = _REFUSED[name]
        if value is not None and value != default:
            raise UsageError(f"a Loader has no {name}; {remedy}")


def as_own(given: Mapping[str, Any]) -> dict[str, Any]:
    """All the arguments, with a Loader's own in the place of a DataLoader's."""
    own = {name: value for name, value in given.items() if name not in _TAKEN}
    own["shuffle"] = given["shuffle"] or False

    if isinstance(given["repeats"], float) and given["repeats"].is_integer():  # as timm has it
        own["repeats"] = int(given["repeats"])

    def take(theirs: str, ours: str, value: Any) -> None:
        if own[ours] not in (None, value):
            raise UsageError(f"{theirs} cannot be combined with {ours}; leave one of them out")
        own[ours] = value

    if given["num_workers"] is not None:
        take("num_workers", "workers", given["num_workers"])
    if given["prefetch_factor"] is not None:
        take("prefetch_factor", "prefetch", given["prefetch_factor"] + 1)
    if given["drop_last"]:
        take("drop_last", "tail", "drop")
    if given["generator"] is not None:
        take("generator", "seed", draw_seed(given["generator"]))
    if given["collate_fn"] is not None and str(given["device"]) != "cpu":
        raise UsageError(
            "a collate_fn's result stays on the CPU; write pin_memory=True for device="
        )
    if given["sampler"] is not None:
        batched = Batched(given["sampler"], given["batch_size"], own["tail"] == "drop")
        take("sampler", "batch_sampler", batched)
        own["batch_size"] = 1
    return own
