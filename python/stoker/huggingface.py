"""The Hugging Face Trainer, fed by Stoker's loaders. It needs the package `transformers`."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers
from accelerate.utils import recursively_apply

from stoker import Batch, Loader, UsageError
from stoker._batch import convert_tensors

__all__ = ["Trainer"]

Inputs = dict[str, Any]


def _require_batch_size(loader: Any) -> None:
    if isinstance(loader, Loader) and loader._engine.has_given_batches:
        raise UsageError(
            "the Trainer resumes and gathers by a fixed batch size; give it a Loader with a "
            "batch_size, in place of a batch_sampler or set_batches()"
        )


class _Feed:
    """A Loader as the Trainer's loop sees a DataLoader."""

    def __init__(self, loader: Loader, collate: Callable[[Batch], Inputs], skip: int = 0) -> None:
        _require_batch_size(loader)
        self.loader, self.collate, self.skip = loader, collate, skip
        self.dataset = loader.dataset

    def __len__(self) -> int:
        return len(self.loader) - self.skip

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)
        if self.skip > 0:
            # The last batch to skip is really taken, since only it can be a short one.
            position = (self.skip - 1) * self.loader.batch_size * self.loader._engine.ranks[1]
            self.loader.load_state_dict({**self.loader.state_dict(), "position": position})

    def __iter__(self) -> Iterator[Inputs]:
        return map(self.collate, itertools.islice(self.loader, min(self.skip, 1), None))


def _blank_sample(tensor: Any) -> Any:
    return tensor.new_zeros((1, *tensor.shape[1:]))


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes a stoker.Loader for `train_dataset` and `eval_dataset`, in evaluate() and in predict().

    The loaders' batch sizes hold. The model gets `pixel_values`, `labels`, and the other fields
    that it names; a `data_collator` may instead make its inputs from the stoker.Batch. Evaluation
    counts each sample once, and gives the predictions in the loader's order.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
            raise UsageError("this Trainer cannot resume a Loader; upgrade transformers")
        given = inspect.signature(super().__init__).bind(*arguments, **options).arguments
        _require_batch_size(given.get("train_dataset"))
        self._collate = given.get("data_collator") or self._inputs_of
        # The number of samples that each rank has in the present step of an evaluation.
        self._counts: list[int] = []
        super().__init__(*arguments, **options)
        if isinstance(self.train_dataset, Loader):
            self.args.per_device_train_batch_size = self.train_dataset.batch_size

    def _inputs_of(self, batch: Batch) -> Inputs:
        named = inspect.signature(self.accelerator.unwrap_model(self.model).forward).parameters
        inputs = {"pixel_values": batch.images, "labels": batch.labels}
        inputs.update({name: value for name, value in batch.fields.items() if name in named})
        return {name: value for name, value in inputs.items() if value is not None}

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, Loader):
            return super().get_train_dataloader()
        if self.train_dataset._engine.counts_iterations:
            raise UsageError("the Trainer counts the steps itself; use max_steps, not iterations")
        return _Feed(self.train_dataset, self._collate)

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, _Feed):
            return super().get_resumed_dataloader(dataloader, num_batches)
        return _Feed(dataloader.loader, dataloader.collate, num_batches)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        chosen = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(chosen, str):
            chosen = self.eval_dataset[chosen]
        if not isinstance(chosen, Loader):
            return super().get_eval_dataloader(eval_dataset)
        return self._evaluation_feed(chosen)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Loader):
            return super().get_test_dataloader(test_dataset)
        return self._evaluation_feed(test_dataset)

    def _evaluation_feed(self, loader: Loader) -> _Feed:
        if self.args.batch_eval_metrics:
            raise UsageError("batch_eval_metrics needs a DataLoader; turn it off for a Loader")
        _require_batch_size(loader)
        self.args.per_device_eval_batch_size = loader.batch_size
        sharded = loader._engine.ranks[1] > 1

        def collate(batch: Batch) -> Inputs:
            count = len(batch.indices)
            own = torch.tensor([count], device=self.args.device)
            self._counts = self.accelerator.gather(own).tolist() if sharded else [count]
            if count == 0:  # the model still has to run, for the ranks to stay in step
                batch = convert_tensors(batch, _blank_sample, _blank_sample)
            return self._collate(batch)

        return _Feed(loader, collate)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **options: Any) -> Any:
        averages = self.args.average_tokens_across_devices
        if isinstance(dataloader, _Feed):
            self.gather_function = self._gather  # the Trainer puts its own back afterwards
            self.args.average_tokens_across_devices = False  # each rank's loss is for its samples
        try:
            return super().evaluation_loop(dataloader, *arguments, **options)
        finally:
            self.args.average_tokens_across_devices = averages

    def _gather(self, outputs: Any) -> Any:
        """Each real sample's row from all ranks, in the order in which they were dealt out."""
        counts, most = self._counts, max(self._counts)
        rows = [
            rank * most + row
            for row in range(most)
            for rank, count in enumerate(counts)
            if row < count
        ]

        def gather(tensor: Any) -> Any:
            if len(counts) == 1:
                return tensor[:most]
            padded = tensor.new_zeros((most, *tensor.shape[1:]))
            padded[: len(tensor)] = tensor[:most]
            return self.accelerator.gather(padded)[rows]

        return recursively_apply(gather, outputs)
