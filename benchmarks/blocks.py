"""Block order: on a model of a spinning disk, on the real one, and how well it mixes classes."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import BIN, pack, print_table, run

SEEK = 0.008
RATE = 150e6
RECORD = 110_000
PAGE = 4096
# A disk passes over a short gap, such as a tree page, faster than it seeks.
LONGEST_GAP = 64 << 10


def make_records(scratch: Path, gib: float) -> Path:
    from PIL import Image

    image = scratch / "a.jpg"
    Image.new("L", (8, 8)).save(image)
    image.write_bytes(image.read_bytes().ljust(RECORD, b"\0"))
    (scratch / "list.txt").write_text("a.jpg 0\n" * int(gib * 2**30 / RECORD))
    return pack(scratch / "list.txt", scratch / "large.lmdb")


def epoch_command(dataset: Path, *options: object) -> list[str]:
    return [
        *map(
            str,
            [
                BIN / "stoker",
                "bench",
                dataset,
                "--pipeline=decode",
                "--tail=exact",
                "--json",
                *options,
            ],
        )
    ]


def requests(dataset: Path, ranks: int, *options: object) -> Iterator[tuple[int, int]]:
    """The offset and length of each read and read-ahead, from each rank's own loader.

    The ranks take turns by their share of the epoch, as training in step makes them do. All that a
    rank asks for between two of its reads of a whole record goes to the disk's queue together.
    """
    log = dataset.with_name("calls.log")
    shim = {
        "LD_PRELOAD": str(BIN.parent / "tests/libfault_shim.so"),
        "SHIM_LOG": str(log),
        "SHIM_PATH": str(dataset),
    }
    turns = []
    for rank in range(ranks):
        log.unlink(missing_ok=True)
        command = epoch_command(
            dataset, f"--rank={rank}", f"--world-size={ranks}", "--workers=2", *options
        )
        subprocess.run(command, env={**os.environ, **shim}, stdout=subprocess.DEVNULL, check=True)
        records = 0
        for number, line in enumerate(log.read_text().splitlines()):
            offset, length = map(int, line.split()[-2:])
            records += line.startswith("read") and length >= RECORD
            turns.append((records, rank, number, offset, length))
    return ((offset, length) for *_, offset, length in sorted(turns))


def share_of_sequential(dataset: Path, calls: Iterator[tuple[int, int]]) -> float:
    """The disk serves requests in turn. A page is read once, and then stays in the cache."""
    cached = bytearray(dataset.stat().st_size // PAGE + 1)
    head, seconds = -LONGEST_GAP, 0.0
    for offset, length in calls:
        first, end = offset // PAGE, (offset + length + PAGE - 1) // PAGE
        first, end = cached.find(0, first, end), cached.rfind(0, first, end) + 1
        if first < 0:
            continue
        gap = first * PAGE - head
        seconds += (gap / RATE if 0 <= gap <= LONGEST_GAP else SEEK) + (end - first) * PAGE / RATE
        head = end * PAGE
        cached[first:end] = b"\1" * (end - first)
    return cached.count(1) * PAGE / RATE / seconds


def classes_per_batch(dataset: Path, *options: object) -> str:
    labels = [json.loads(line)["label"] for line in run("stoker", "dump", dataset).splitlines()]
    batches: Sequence[str] = run(
        "stoker", "order", dataset, "--batch-size=256", "--tail=drop", *options
    ).splitlines()
    return (
        f"{statistics.mean(len({labels[int(i)] for i in batch.split()}) for batch in batches):.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=float, default=6, help="the size of the dataset to make")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=BIN.parent) as name:
        scratch = Path(name)
        large = make_records(scratch, arguments.gib)
        cases = [("blocks", 1), ("blocks", 8), ("full", 1)]
        print_table(
            ["Order", "Ranks", "Share of the model disk's sequential rate"],
            (
                [
                    order,
                    ranks,
                    f"{share_of_sequential(large, requests(large, ranks, f'--order={order}')):.0%}",
                ]
                for order, ranks in cases
            ),
        )
        command = epoch_command(large, "--cold", "--order=blocks")
        figures = json.loads(subprocess.check_output(command))
        share = figures["disk_bytes_per_sample"] * figures["samples"] / large.stat().st_size
        print(f"Bytes read from the real disk, over the file's size: {share:.3f}x\n")

        # ImageNet's shape: 1,280 records a class, and blocks of 150.
        (scratch / "rows.csv").write_text(
            "label\n" + "".join(f"{n // 1280}\n" for n in range(1_280_000))
        )
        as_sorted = pack(scratch / "rows.csv", scratch / "sorted.lmdb", "--format=table")
        mixed = pack(as_sorted, scratch / "mixed.lmdb", "--shuffle")
        blocks = "--order=blocks", "--block-records=150"
        print_table(
            ["Classes in a batch of 256: full shuffle", "blocks, sorted", "blocks, --shuffle"],
            [
                [
                    classes_per_batch(as_sorted),
                    classes_per_batch(as_sorted, *blocks, "--allow-sorted"),
                    classes_per_batch(mixed, *blocks),
                ]
            ],
        )


if __name__ == "__main__":
    main()
