"""`stoker doctor` as a function."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from stoker import _core
from stoker._dataset import Dataset
from stoker._loader import BlockOrder
from stoker._origin import Path
from stoker._pipeline import Pipeline, Recipe


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What the doctor measured, and what it advises. It prints as its report."""

    bottleneck: Literal["storage", "decode", "model"]
    # Training can count on this rate.
    images_per_second: float
    # The model would wait for this share of its time. It is None without step_ms.
    wait_share: float | None
    advice: list[str]
    # The microseconds that each kind of step takes for a sample, the costliest first.
    steps: dict[str, float]
    # The arguments that the doctor advises for a Loader.
    settings: dict[str, Any]
    # All the figures, as `stoker doctor --json` gives them.
    measurements: dict[str, Any]
    text: str
    # One page with charts, which loads nothing else.
    html: str

    def __repr__(self) -> str:
        return self.text.rstrip()


def doctor(
    dataset: Dataset | Path | Sequence[Path | Dataset],
    pipeline: Recipe | None = None,
    batch_size: int = 64,
    *,
    step_ms: float | None = None,
    seconds: float = 20,
    memory_bytes: int | None = None,
) -> Diagnosis:
    """Measures a Loader of this dataset, and says whether storage, decoding or the model limits it.

    pipeline: by default "imagenet-train", or "ssd-train" for a dataset with boxes.
    step_ms: the model's time for a batch. Without it, the verdict is between the other two.
    seconds: about how long it measures.
    memory_bytes: judges for a machine with this much memory.

    To time cold reads, it drops the dataset's pages, and no others, from the page cache.
    """
    dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    remedy = "give it the path and a pipeline, or time your own loop with stoker.StepTimer"
    if dataset.transform or dataset.target_transform:
        raise _core.UsageError(f"{dataset._path()}: the doctor runs no Python transform; {remedy}")
    dataset._require_as_stored("the doctor", remedy)
    if pipeline is None:
        pipeline = _core.usual_preset(dataset._core)
    steps = Pipeline(pipeline)
    name = ", ".join(one["step"] for one in steps.steps) or "decode"
    if isinstance(pipeline, str | os.PathLike):
        name = os.fspath(pipeline)

    options = dict(
        batch_size=batch_size, step_ms=step_ms, seconds=seconds, memory_bytes=memory_bytes
    )
    text, html, figures = _core.doctor(dataset._core, steps._core, name, options)
    found = json.loads(figures)
    settings = dict(found["settings"])
    if settings.pop("block_order"):
        settings["blocks"] = BlockOrder()
    return Diagnosis(
        bottleneck=found["bottleneck"],
        images_per_second=found["images_per_second"],
        wait_share=found["wait_share"],
        advice=found["advice"],
        steps={one["name"]: one["microseconds"] for one in found["steps"]},
        settings=settings,
        measurements=found,
        text=text,
        html=html,
    )
