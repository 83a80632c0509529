"""The Hugging Face Trainer, fed by Stoker's loaders. It needs the package `transformers`."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers
from accelerate.utils import gather_object, send_to_device

from stoker import Batch, Loader, UsageError
from stoker._base.warnings import warn_of_upload
from stoker._loading.contents import convert_tensors
from stoker._loading.gathering import Share, joined

__all__ = ["Trainer"]

Inputs = dict[str, Any]


def _require_batch_size(loader: Any) -> None:
    if isinstance(loader, Loader) and loader.collate_fn is not None:
        raise UsageError(
            "the Trainer takes a Loader's own batches; give it a data_collator of a stoker.Batch, "
            "or a stoker.Dataset with this collate_fn as its data_collator"
        )
    if isinstance(loader, Loader) and loader._engine.has_given_batches:
        raise UsageError(
            "the Trainer resumes and gathers by a fixed batch size; give it a Loader with a "
            "batch_size, in place of a batch_sampler or set_batches()"
        )


def _refuse_shifted_labels(loader: Loader) -> None:
    if any(
        step["step"] == "token_windows" and step["shift_labels"] for step in loader.pipeline.steps
    ):
        raise UsageError(
            "Hugging Face's models shift their labels themselves; give TokenWindows "
            "shift_labels=False, or give the Trainer a data_collator for a model that does not"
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
            self.loader.load_state_dict({**self.loader._engine.place(), "position": position})

    def __iter__(self) -> Iterator[Inputs]:
        return map(self.collate, itertools.islice(self.loader, min(self.skip, 1), None))


def _blank_sample(tensor: Any) -> Any:
    return tensor.new_zeros((1, *tensor.shape[1:]))


def _unpadded(value: Any, **_: Any) -> Any:
    return value


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes a stoker.Loader for `train_dataset` and `eval_dataset`, in evaluate() and in predict().

    The loaders' batch sizes hold. A loader without a seed of its own takes the arguments'
    `data_seed`, or else their `seed`. The model gets `pixel_values`, the batch's target as
    `labels`, and the other fields that it names; a `data_collator` may instead make its inputs from
    the stoker.Batch. Evaluation counts each sample once, and gives the predictions in the loader's
    order.
    """

    gather_function: Callable[[Any], Any]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        if not hasattr(transformers.Trainer, "get_resumed_dataloader"):
            raise UsageError("this Trainer cannot resume a Loader; upgrade transformers")
        given = inspect.signature(super().__init__).bind(*arguments, **options).arguments
        _require_batch_size(given.get("train_dataset"))
        self._make_inputs = given.get("data_collator") or self._inputs_of
        # Of the present step of an evaluation: this rank's share, and what the model has given.
        self._share = Share(0, 0)
        self._is_sharded = False
        self._loss_is_due = False
        self._labels: Any = None
        super().__init__(*arguments, **options)
        if isinstance(self.train_dataset, Loader):
            self.args.per_device_train_batch_size = self.train_dataset.batch_size

    def _collate(self, batch: Batch) -> Inputs:
        warn_of_upload(batch.images, self.args.device)
        return self._make_inputs(batch)

    def _inputs_of(self, batch: Batch) -> Inputs:
        named = inspect.signature(self.accelerator.unwrap_model(self.model).forward).parameters
        takes_any = any(one.kind is one.VAR_KEYWORD for one in named.values())
        takes_labels = "labels" in named or (takes_any and batch.target_name not in named)
        is_wanted = takes_labels or self.compute_loss_func or batch.target_name == "label"
        target = batch.target
        inputs = {"pixel_values": batch.images}
        if isinstance(batch[0], dict) and "pixel_values" in batch[0]:  # an image processor's result
            inputs = batch[0]
        # Each detector has its own form for boxes, which only a data_collator can know.
        if is_wanted and isinstance(target, torch.Tensor) and batch.target_name != "boxes":
            inputs["labels"] = target.float() if target.dtype == torch.float64 else target
        inputs.update({name: value for name, value in batch.fields.items() if name in named})
        return {name: value for name, value in inputs.items() if value is not None}

    def _prepare(self, loader: Loader) -> None:
        if self._make_inputs == self._inputs_of:
            _refuse_shifted_labels(loader)
        seed = self.args.data_seed
        loader._seed_unless_given(self.args.seed if seed is None else seed)

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, Loader):
            return super().get_train_dataloader()
        if self.train_dataset._engine.counts_iterations:
            raise UsageError("the Trainer counts the steps itself; use max_steps, not iterations")
        self._prepare(self.train_dataset)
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
        self._prepare(loader)
        last: Batch | None = None

        def collate(batch: Batch) -> Inputs:
            nonlocal last
            count = len(batch.indices)
            if count > 0:
                last = batch
            # Without a sample, the model still has to run, for the ranks to stay in step.
            given = last or convert_tensors(batch, _blank_sample, _blank_sample)
            self._share = Share(max(len(given.indices), 1), count)
            return self._collate(given)

        return _Feed(loader, collate)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(dataloader, _Feed):
            return super().evaluation_loop(dataloader, *arguments, **options)
        self._is_sharded = dataloader.loader._engine.ranks[1] > 1
        gather, averages = self.gather_function, self.args.average_tokens_across_devices
        self.gather_function = self._gather
        self.args.average_tokens_across_devices = False  # each rank's loss is for its samples
        # That method expects as many tensors on each rank, so _gather() does the padding.
        self.accelerator.pad_across_processes = _unpadded
        try:
            return super().evaluation_loop(dataloader, *arguments, **options)
        finally:
            del self.accelerator.pad_across_processes
            self.gather_function, self.args.average_tokens_across_devices = gather, averages

    def prediction_step(self, *arguments: Any, **options: Any) -> Any:
        loss, logits, labels = super().prediction_step(*arguments, **options)
        self._loss_is_due, self._labels = loss is not None, labels
        return loss, logits, labels

    def _gather(self, value: Any) -> Any:
        """The Trainer gives this a step's loss first, once for each sample of a full batch."""
        if self._loss_is_due:
            self._loss_is_due, value = False, value[: self._share.size]
        if not self._is_sharded:
            return value if self._share.count else joined([value], [self._share], False)
        own = (send_to_device(value, "cpu"), self._share)
        values, shares = zip(*gather_object([own]), strict=True)
        return joined(values, shares, are_labels=value is self._labels)
