"""Packing 2 GB of JPEGs from Parquet that the datasets library wrote, and from class folders.

usage: parquet.py IMAGES
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from common import MIB, alternate, jpegs_in, peak_of_pack, print_table

import stoker

TOTAL_BYTES = 2_000_000_000
CLASSES = [f"c{i:03}" for i in range(100)]


def write_folder(files: list[Path], folder: Path) -> list[Path]:
    """Each copy has its number after its end, so that Parquet cannot store one for several."""
    copies: list[Path] = []
    written = 0
    while written < TOTAL_BYTES:
        number = len(copies)
        copies.append(folder / CLASSES[number % len(CLASSES)] / f"{number}.jpg")
        copies[-1].parent.mkdir(parents=True, exist_ok=True)
        written += copies[-1].write_bytes(files[number % len(files)].read_bytes() + b"%d" % number)
    return copies


def write_tables(files: list[Path], work: Path) -> None:
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HOME=str(work / "home"))
    import datasets

    datasets.disable_progress_bars()

    def rows() -> Iterator[dict[str, Any]]:
        for file in files:
            image = {"bytes": file.read_bytes(), "path": file.name}
            yield {"image": image, "label": file.parent.name}

    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=CLASSES))
    table = datasets.Dataset.from_generator(rows, features)
    table.to_parquet(work / "one.parquet")
    table.save_to_disk(work / "saved")


def check_records(packed: Path, files: list[Path]) -> None:
    dataset = stoker.Dataset(packed)
    assert len(dataset) == len(files)
    for index, file in enumerate(files):
        record = dataset.record(index)
        assert record["image"] == file.read_bytes()
        assert dataset.classes[record["label"]] == file.parent.name


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for pyarrow
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        files = write_folder(jpegs_in(Path(sys.argv[1])), work / "folder")
        write_tables(files, work)
        sources = {"Class folders": "folder", "Parquet": "one.parquet", "Arrow": "saved"}
        peaks = dict.fromkeys(sources, 0)

        def rate_from(kind: str) -> float:
            (work / "out.lmdb").unlink(missing_ok=True)
            os.sync()
            start = time.perf_counter()
            peaks[kind] = max(peaks[kind], peak_of_pack(work / sources[kind], work / "out.lmdb"))
            return len(files) / (time.perf_counter() - start)

        for kind in ("Parquet", "Arrow"):
            rate_from(kind)
            check_records(work / "out.lmdb", files)
        rates = alternate(*(partial(rate_from, kind) for kind in sources), rounds=3)
    print_table(
        [f"{len(files):,} images from", "images/s", "Against folders", "Peak MiB"],
        [
            [kind, f"{rate:,.0f}", f"{rate / rates[0]:.0%}", f"{peaks[kind] / MIB:.0f}"]
            for kind, rate in zip(sources, rates, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
