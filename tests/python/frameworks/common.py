"""Shared by the scripts that test_frameworks.py runs on two processes."""

import json
import os
import sys
from pathlib import Path

import stoker

DATA, FOLDER = sys.argv[1], Path(sys.argv[2])
STEPS = [stoker.step("random_resized_crop", width=8, height=8), stoker.step("normalize")]


def train_loader(**options):
    """Three batches an epoch on each of two ranks."""
    return stoker.Loader(DATA, STEPS, 2, indices=range(12), shuffle=True, workers=1, **options)


def val_loader(batch_size, **options):
    """With batches of 1, 2 or 4, its last step has only one sample for two ranks."""
    steps = [stoker.step("resize", width=8, height=8), stoker.step("normalize")]
    dataset = stoker.Dataset(DATA)
    return stoker.Loader(dataset.split([9 / len(dataset)])[0], steps, batch_size, **options)


def seen_in(batch):
    return [batch.epoch, batch.indices, batch.images.sum().item()]


def report(**results):
    (FOLDER / f"{os.environ['RANK']}.json").write_text(json.dumps(results))
