"""Tokens, CIFAR's recipe and a column of text, beside the fastest ways without a loader.

usage: small_records.py IMAGES [RECORDS]
"""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow
import pyarrow.parquet
import torch
from common import alternate, jpegs_in, print_table, run, use_cpus

import stoker
from stoker import steps

BATCH = 128
EPOCHS = 4
MEAN, STD = (0.4914, 0.4822, 0.4465), (0.247, 0.243, 0.261)
TOKEN_FIELDS = {
    "input_ids": ("int64", 128),
    "input_mask": ("int64", 128),
    "segment_ids": ("int64", 128),
    "masked_lm_positions": ("int32", 20),
    "masked_lm_ids": ("int32", 20),
    "masked_lm_weights": ("float32", 20),
}

Cost = Callable[[], float]


def cost_of(work: Callable[[], object], samples: int) -> Cost:
    """The CPU microseconds a sample, of all threads."""

    def cost() -> float:
        start = time.process_time()
        work()
        return 1e6 * (time.process_time() - start) / samples

    return cost


def loader_costs(path: Path, recipe: list[Any]) -> list[Cost]:
    """In Python and in C++, after a first epoch."""
    description = path.with_suffix(".json")
    description.write_text(stoker.Pipeline(recipe).to_json())

    def in_python() -> float:
        loader = stoker.Loader(path, recipe, BATCH, shuffle=True, workers=0)
        samples = sum(len(batch.indices) for batch in loader)
        return cost_of(lambda: [None for _ in range(EPOCHS) for _ in loader], EPOCHS * samples)()

    return [in_python, lambda: float(run("time_records", path, "loader", description))]


def compared(name: str, peer: Cost, ours: list[Cost]) -> list[str]:
    theirs, *costs = alternate(peer, *ours, rounds=3)
    return [name, f"{theirs:.2f}", *(f"{cost:.2f} ({theirs / cost:.2f}x)" for cost in costs)]


def tokens(work: Path, count: int) -> list[list[str]]:
    draws = np.random.default_rng(0)
    for name, (dtype, length) in TOKEN_FIELDS.items():
        np.save(work / name, draws.integers(0, 30_000, (count, length)).astype(dtype))
    maps = {name: np.load(work / f"{name}.npy", mmap_mode="r") for name in TOKEN_FIELDS}
    fields = [stoker.Field(name, dtype=one, shape=(n,)) for name, (one, n) in TOKEN_FIELDS.items()]
    with stoker.Writer(work / "tokens.lmdb", fields=fields) as writer:
        for row in range(count):
            writer.add(**{name: values[row] for name, values in maps.items()})

    def with_maps() -> None:
        for _ in range(EPOCHS):
            for rows in np.array_split(draws.permutation(count), count // BATCH):
                for values in maps.values():
                    torch.from_numpy(values[rows])

    with_maps()
    peer, ours = cost_of(with_maps, EPOCHS * count), loader_costs(work / "tokens.lmdb", [])
    held = compared("Six fields of tokens: NumPy's memory maps", peer, ours)
    with mock.patch.dict(os.environ, STOKER_MEMORY_CACHE_BYTES="0"):
        return [held, compared("The same, too large to hold", peer, ours)]


def windows(work: Path, count: int) -> list[str]:
    length, draws = 1024, np.random.default_rng(0)
    draws.integers(0, 50_257, count * length, np.uint16).tofile(work / "train.bin")
    run("folder2lmdb", work / "train.bin", work / "stream.lmdb")
    stream = np.memmap(work / "train.bin", np.uint16, "r")
    view = np.lib.stride_tricks.sliding_window_view(stream, length + 1)

    def with_map() -> None:
        for _ in range(EPOCHS * count // BATCH):
            rows = view[draws.integers(0, len(view), BATCH)]
            torch.from_numpy(rows[:, :-1].astype(np.int64))
            torch.from_numpy(rows[:, 1:].astype(np.int64))

    ours = loader_costs(work / "stream.lmdb", [steps.TokenWindows(length)])
    return compared(
        "Windows of 1,024 tokens: a memory map", cost_of(with_map, EPOCHS * count), ours
    )


def cifar(work: Path, count: int) -> list[str]:
    records = np.random.default_rng(0).integers(0, 256, (count, 3073), np.uint8)
    records[:, 0] %= 10
    records.tofile(work / "data_batch_1.bin")
    run("folder2lmdb", work / "data_batch_1.bin", work / "cifar.lmdb")
    images = torch.from_numpy(records[:, 1:].reshape(-1, 3, 32, 32))
    crops = torch.nn.functional.pad(images, (4, 4, 4, 4)).unfold(2, 32, 1).unfold(3, 32, 1)
    scale = 1 / (255 * torch.tensor(STD)[:, None, None])
    bias = -(torch.tensor(MEAN) / torch.tensor(STD))[:, None, None]

    def with_tensors() -> None:
        for _ in range(EPOCHS):
            for rows in torch.randperm(count).split(BATCH):
                top, left = torch.randint(9, (2, len(rows)))
                batch = crops[rows, :, top, left]
                batch[::2] = batch[::2].flip(3)
                batch.float().mul_(scale).add_(bias)

    recipe = [steps.RandomCrop(32, 32, padding=4), steps.HorizontalFlip()]
    ours = loader_costs(work / "cifar.lmdb", [*recipe, steps.Normalize(MEAN, STD)])
    return compared(
        "CIFAR's recipe: tensor operations", cost_of(with_tensors, EPOCHS * count), ours
    )


def bytes_from_disk() -> int:
    return int(re.findall(r"^read_bytes: (\d+)", Path("/proc/self/io").read_text(), re.M)[0])


def column(work: Path, files: list[Path], count: int) -> list[str]:
    images = [files[row % len(files)].read_bytes() for row in range(count)]
    captions = [
        f"A photo of number {row * 7919}, as it was taken on day {row}." for row in range(count)
    ]
    path, table = work / "captions.lmdb", work / "captions.parquet"
    pyarrow.parquet.write_table(
        pyarrow.table({"image": images, "caption": captions}), table, row_group_size=1000
    )
    with stoker.Writer(path, index=False) as writer:
        for image, caption in zip(images, captions, strict=True):
            writer.add(image=image, caption=caption)
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    before = bytes_from_disk()
    assert stoker.Dataset(path).column("caption") == captions
    print(
        f"A cold column reads {(bytes_from_disk() - before) / path.stat().st_size:.2%} of the file."
    )

    def with_pyarrow() -> None:
        pyarrow.parquet.ParquetFile(table).read(["caption"], use_threads=False)[0].to_pylist()

    ours = [
        cost_of(lambda: stoker.Dataset(path).column("caption"), count),
        lambda: float(run("time_records", path, "column", "caption")),
    ]
    return compared("A column of captions: pyarrow", cost_of(with_pyarrow, count), ours)


def main(images: str, records: str = "50000") -> None:
    use_cpus(1)
    torch.set_num_threads(1)
    count = int(records)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        rows = [*tokens(work, count), windows(work, count), cifar(work, count)]
        rows.append(column(work, jpegs_in(Path(images)), min(count // 10, 10_000)))
    print_table(["Work and peer", "Peer, µs", "Python, µs", "C++, µs"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
