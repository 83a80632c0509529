"""What Lightning, and scripts that were written for a DataLoader, know as `loader.sampler`."""

from collections.abc import Mapping
from typing import Any

from stoker._core import UsageError
from stoker._loading.engine import Engine, is_validating
from stoker._loading.lightning import is_lightning_imported


class Sampler:
    """Takes a trainer's epoch numbers, which after a resume need not be the loader's own.

    Lightning counts an epoch as done when max_steps stops it halfway, and then runs only the rest
    of it under the next number. A short loader that it cycles beside a long one runs ahead instead.
    """

    def __init__(self, engine: Engine, given: Any) -> None:
        self._engine, self._given = engine, given
        self._restored: Mapping[str, Any] | None = None
        # By how many epochs the trainer's count is ahead of the loader's.
        self._lead = 0

    def __len__(self) -> int:
        return self._engine.samples_of_rank() if self._given is None else len(self._given)

    def __bool__(self) -> bool:
        return True

    def _note_restored(self, state: Mapping[str, Any]) -> None:
        self._restored, self._lead = dict(state), 0

    def set_epoch(self, epoch: int) -> None:
        """As Loader.set_epoch, but it keeps a restored place, and lets `iterations` run on."""
        engine = self._engine
        is_first_call = not engine.run_by_trainer
        engine.run_by_trainer = True
        engine.epoch_is_lightnings = is_lightning_imported()
        now = engine.place()
        if engine.counts_iterations:
            if is_first_call and epoch > 0 and now["iteration"] == 0 and not is_validating():
                raise UsageError(
                    f"the trainer is at epoch {epoch}, but this loader's iterations start from 0, "
                    "since it was not restored; give Lightning max_steps, so that it restores it, "
                    "or give the loader the range of iterations that is left"
                )
        elif self._is_restored_place(now, epoch):
            self._lead = max(epoch - now["epoch"], 0)
        elif not self._validates_within(now, epoch - self._lead):
            engine.set_epoch(max(epoch - self._lead, 0))

    def _is_restored_place(self, now: Mapping[str, Any], epoch: int) -> bool:
        """Whether the loader stands where it was restored, and this epoch goes on there."""
        if self._restored is None or now["iteration"] != self._restored["iteration"]:
            return False
        # A trainer that has cut its earlier epochs short has also finished with this one.
        epochs_were_whole = now["iteration"] >= now["epoch"] * self._engine.size()
        return bool(epoch <= now["epoch"] or epochs_were_whole)

    def _validates_within(self, now: Mapping[str, Any], epoch: int) -> bool:
        """Whether a validation is about to use the loader in the middle of its training epoch."""
        return is_validating() and now["epoch"] == epoch and now["position"] > 0
