"""Stoker against itself: with and without the index, cold and warm, one worker and two."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from common import (
    BIN,
    MIB,
    alternate,
    bench,
    jpegs_in,
    pack,
    peak_of_pack,
    print_table,
    stock_loader,
    use_cpus,
    write_list,
)
from photos import large_photos, saved_again


def rate(dataset: Path, *options: object, **settings: Any) -> Callable[[], float]:
    return lambda: bench(dataset, *options, **settings)["images_per_second"]


def index(files: Sequence[Path], others: Path, scratch: Path) -> None:
    tiny = saved_again(files, scratch, size=(32, 32))
    rows = []
    for name, photos, samples, pipeline, dtype in [
        ("ImageNet", files, 2000, "imagenet-train", "uint8"),
        ("ImageNet", files, 2000, "imagenet-train", "float32"),
        ("ImageNet", files, 2000, "imagenet-eval", "uint8"),
        ("4:2:0 photos", jpegs_in(others), 4000, "imagenet-train", "uint8"),
        ("12 megapixels", large_photos(files, scratch), 128, "imagenet-train", "uint8"),
        ("32x32", tiny, 10000, "imagenet-train", "uint8"),
        ("32x32", tiny, 50000, "decode", "uint8"),
    ]:
        listing = write_list(photos, samples, scratch / "list.txt")
        both = [
            pack(listing, scratch / file, "--split=all", *options)
            for file, options in [("a.lmdb", []), ("b.lmdb", ["--no-index"])]
        ]
        indexed, plain = alternate(*(rate(db, pipeline=pipeline, dtype=dtype) for db in both))
        rows.append(
            [name, pipeline, dtype, f"{indexed:,.0f}", f"{plain:,.0f}", f"{indexed / plain:.2f}x"]
        )
    print_table(["Images", "Pipeline", "Output", "with the index", "without", "gain"], rows)


def scaling(files: Sequence[Path], scratch: Path) -> None:
    dataset = pack(write_list(files, 4000, scratch / "list.txt"), scratch / "a.lmdb")
    one, two = alternate(rate(dataset, workers=1), rate(dataset, workers=2, epochs=2))
    memory = bench(dataset, epochs=2)["anonymous_bytes"] / MIB
    print_table(
        ["1 worker", "2 workers", "ratio", "anonymous memory"],
        [[f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}x", f"{memory:.0f} MiB"]],
    )


def cold(files: Sequence[Path], scratch: Path) -> None:
    samples = 4000
    copies = [
        Path(shutil.copyfile(files[i % len(files)], scratch / f"copy-{i}.jpg"))
        for i in range(samples)
    ]
    listing = write_list(copies, samples, scratch / "list.txt")
    dataset = pack(listing, scratch / "a.lmdb")
    os.sync()
    rows = []
    for name, db in [
        ("with the index", dataset),
        ("--no-index", pack(listing, scratch / "b.lmdb", "--no-index")),
    ]:
        from_disk, warm = alternate(rate(db, "--cold"), rate(db))
        figures = bench(db, "--cold")
        faults, read = (
            figures["major_faults_per_sample"],
            figures["disk_bytes_per_sample"] * samples,
        )
        rows.append(
            [
                name,
                f"{warm:,.0f}",
                f"{from_disk:,.0f}",
                f"{from_disk / warm:.0%}",
                f"{faults:.2f}",
                f"{read / db.stat().st_size:.2f}",
            ]
        )
    print_table(
        ["Dataset", "warm", "cold", "share", "major faults a record", "bytes read / size"], rows
    )

    def stock(way: str, source: Path) -> float:
        return stock_loader(way, source, "--cold")[0]

    rates = alternate(partial(stock, "stack", dataset), partial(stock, "imread", listing))
    print_table(
        ["LibTorch's loader, cold: Stoker's dataset", "plain files"], [[f"{r:,.0f}" for r in rates]]
    )


def many(files: Sequence[Path], scratch: Path) -> None:
    tiny, dataset = saved_again(files, scratch, size=(32, 32)), scratch / "a.lmdb"
    counts = 100_000, 1_300_000
    small, large = (
        peak_of_pack(write_list(tiny, n, scratch / "list.txt"), dataset) for n in counts
    )
    first = alternate(
        lambda: bench(dataset, pipeline="decode")["first_batch_seconds"],
        lambda: bench(dataset, "--cold", pipeline="decode")["first_batch_seconds"],
        rounds=3,
    )
    print_table(
        ["packing 1.3 million: peak", "per record", "open to first batch, warm", "cold"],
        [
            [
                f"{large / MIB:.0f} MiB",
                f"{(large - small) / (counts[1] - counts[0]):.0f} bytes",
                *(f"{s * 1000:.0f} ms" for s in first),
            ]
        ],
    )


def size(files: Sequence[Path], scratch: Path) -> None:
    listing = write_list(files, len(files), scratch / "list.txt")
    source = sum(file.stat().st_size for file in files)
    sizes = [
        pack(listing, scratch / "a.lmdb", *options).stat().st_size
        for options in ([], ["--no-index"])
    ]
    print_table(
        ["size over the source files", "with --no-index"], [[f"{s / source:.3f}x" for s in sizes]]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="ImageNet JPEGs")
    parser.add_argument("photos", type=Path, help="4:2:0 JPEGs")
    parser.add_argument("--only", nargs="+", choices=["index", "scaling", "cold", "many", "size"])
    arguments = parser.parse_args()
    use_cpus(2)
    files = jpegs_in(arguments.imagenet)
    parts: dict[str, Callable[[Path], None]] = {"index": partial(index, files, arguments.photos)}
    parts |= {part.__name__: partial(part, files) for part in (scaling, cold, many, size)}
    for name in arguments.only or parts:
        # Beside the build, since /tmp may be in memory, where nothing is ever cold.
        with tempfile.TemporaryDirectory(dir=BIN.parent) as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
