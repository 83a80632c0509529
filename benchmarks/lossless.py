"""What --fast does for PNG photos, for small images and for very large ones."""

import argparse
import io
import resource
import struct
import tempfile
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import MIB, alternate, bench, pack, peak_of, peak_of_pack, print_table, write_list
from PIL import Image

import stoker

Image.MAX_IMAGE_PIXELS = None


def crop_of(side: int) -> list[dict[str, Any]]:
    return [stoker.step("random_crop", width=side, height=side)]


def saved(steps: Any, scratch: Path) -> str:
    (scratch / "pipeline.json").write_text(stoker.Pipeline(steps).to_json())
    return str(scratch / "pipeline.json")


def timed(work: Callable[[], int]) -> Callable[[], float]:
    """Gives milliseconds of CPU time, also of child processes, for each item that `work` counts."""

    def now() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def measure() -> float:
        start = now()
        count = work()
        return 1000 * (now() - start) / count

    return measure


def loading(dataset: Path, steps: Any, epochs: int, batch_size: int = 1) -> Callable[[], float]:
    loader = stoker.Loader(dataset, steps, batch_size, workers=0, dtype="uint8", tensors="numpy")
    return timed(lambda: sum(len(batch.indices) for _ in range(epochs) for batch in loader))


def share_read_cold(dataset: Path, steps: Any, records: int, scratch: Path) -> float:
    """The bytes that come from the disk in one epoch, over the dataset's."""
    figures = bench(dataset, "--cold", pipeline=saved(steps, scratch), batch_size=8)
    assert figures["samples"] == records
    return float(figures["disk_bytes_per_sample"]) * records / dataset.stat().st_size


def compare_photos(photos: list[Path], scratch: Path) -> None:
    listing = write_list(photos, len(photos), scratch / "list.txt")
    dataset = pack(listing, scratch / "photos.lmdb", "--fast")
    for photo, batch in zip(photos, stoker.Loader(dataset, "decode", tensors="numpy"), strict=True):
        wanted = np.asarray(Image.open(photo).convert("RGB"))
        if not np.array_equal(batch.images[0].transpose(1, 2, 0), wanted):
            raise SystemExit(f"{photo}: its pixels have changed")
    files = [np.fromfile(photo, np.uint8) for photo in photos]

    def pack_all() -> int:
        pack(listing, scratch / "again.lmdb", "--fast", "--workers", 0)
        return len(photos)

    theirs, crop, whole, packing = alternate(
        timed(lambda: sum(cv2.imdecode(file, cv2.IMREAD_UNCHANGED) is not None for file in files)),
        loading(dataset, crop_of(192), 100),
        loading(dataset, "decode", 5),
        timed(pack_all),
    )
    print_table(
        ["ms a photo", f"OpenCV {cv2.__version__}'s imdecode", "Crop of 192", "Whole", "Packing"],
        [
            ["", f"{theirs:.1f}", f"{crop:.2f}", f"{whole:.1f}", f"{packing:.1f}"],
            ["Speed", "1x", *(f"{theirs / ours:.1f}x" for ours in (crop, whole, packing))],
        ],
    )
    size = dataset.stat().st_size / sum(map(len, files))
    many = pack(write_list(photos, 64, listing), scratch / "many.lmdb", "--fast")
    cold = share_read_cold(many, crop_of(192), 64, scratch)
    print(f"The pixels are the same. The size is {size:.3f}x the PNGs'.")
    print(f"From a cold start, crops of 192 read {cold:.1%} of the dataset.\n")


def compare_small_images(photo: Path, scratch: Path) -> None:
    whole = Image.open(photo).convert("RGB").reduce(4)
    corners = np.random.default_rng(0).integers(0, min(whole.size) - 32, (2000, 2))
    rows = []
    for kind in ("PNG", "PPM"):
        datasets = [scratch / f"{kind}-{fast}.lmdb" for fast in (False, True)]
        for fast, dataset in enumerate(datasets):
            with stoker.Writer(dataset, fast=bool(fast)) as writer:
                for x, y in corners:
                    file = io.BytesIO()
                    whole.crop((x, y, x + 32, y + 32)).save(file, kind)
                    writer.add(image=file.getvalue())
        times = alternate(*(loading(dataset, "decode", 10, 250) for dataset in datasets))
        rows.append([kind, *(f"{1000 * each:.1f}" for each in times)])
    print_table(["µs for 32x32", "As it is", "--fast"], rows)


def compare_large_jpeg(photo: Path, scratch: Path) -> None:
    pixels = np.asarray(Image.open(photo).convert("RGB"))
    large = np.tile(pixels, (11, 9, 1))[:9000, :12000]
    Image.fromarray(large).save(scratch / "large.jpg", quality=95)
    listing = write_list([scratch / "large.jpg"], 8, scratch / "list.txt")
    datasets = [pack(listing, scratch / "a.lmdb"), pack(listing, scratch / "b.lmdb", "--fast")]
    times = alternate(*(loading(dataset, crop_of(512), 5) for dataset in datasets))
    shares = [share_read_cold(dataset, crop_of(512), 8, scratch) for dataset in datasets]
    megabytes = (scratch / "large.jpg").stat().st_size / 1e6
    print_table(
        [f"A crop of 512 from a JPEG of 12,000 pixels, {megabytes:.0f} MB", "As it is", "--fast"],
        [["ms", *(f"{each:.2f}" for each in times)], ["Read", *(f"{one:.1%}" for one in shares)]],
    )


def write_large_tiff(photo: Path, side: int, path: Path) -> None:
    """An RGB TIFF in deflated strips, all alike, so that making it takes little memory."""
    rows = 250
    pixels = np.asarray(Image.open(photo).convert("RGB"))
    # Other rows of the photo stand side by side, so that deflate finds no repeats.
    parts = [np.roll(pixels, 131 * part, 0)[:rows] for part in range(side // pixels.shape[1] + 1)]
    strip = zlib.compress(np.hstack(parts)[:, :side].tobytes())
    count = side // rows
    tables = 8 + count * len(strip)
    tags = [(256, 1, side), (257, 1, side), (258, 1, 8), (259, 1, 8), (262, 1, 2)]
    tags += [(273, count, tables), (277, 1, 3), (278, 1, rows), (279, count, tables + 4 * count)]
    with path.open("wb") as file:
        file.write(struct.pack("<2sHI", b"II", 42, tables + 8 * count))
        file.writelines([strip] * count)
        file.write(struct.pack(f"<{count}I", *range(8, tables, len(strip))))
        file.write(struct.pack(f"<{count}IH", *[len(strip)] * count, len(tags)))
        file.writelines(struct.pack("<HHII", tag, 4, *rest) for tag, *rest in tags)
        file.write(bytes(4))


def peak_of_loading(dataset: Path, steps: Any, epochs: int, scratch: Path) -> int:
    options = ["--pipeline", saved(steps, scratch), "--workers", 1, "--batch-size", 1]
    return peak_of("stoker", "bench", dataset, *options, "--epochs", epochs)


def measure_large_tiff(photo: Path, scratch: Path) -> None:
    (scratch / "tiff").mkdir()
    file, dataset = scratch / "tiff" / "large.tif", scratch / "tiff.lmdb"
    write_large_tiff(photo, 20_000, file)
    whole = [stoker.step("resize", width=512, height=512)]
    rows = []
    for options in ([], ["--fast"]):
        peaks = [peak_of_pack(file.parent, dataset, *options)]
        peaks.append(peak_of_loading(dataset, crop_of(512), 50, scratch))
        peaks.append(peak_of_loading(dataset, whole, 2, scratch))
        sizes = [dataset.stat().st_size, *peaks]
        rows.append(["".join(options) or "As it is", *(f"{one / MIB:,.0f}" for one in sizes)])
    header = [
        "MiB, a TIFF of 20,000 pixels",
        "Stored",
        "Packing",
        "Crop of 512",
        "All of it at 512",
    ]
    print_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of PNG photos")
    parser.add_argument("--only", choices=["photos", "small", "jpeg", "tiff"])
    arguments = parser.parse_args()
    photos = sorted(arguments.photos.resolve().rglob("*.png"))
    cv2.setNumThreads(1)
    parts = {
        "photos": partial(compare_photos, photos),
        "small": partial(compare_small_images, photos[0]),
        "jpeg": partial(compare_large_jpeg, photos[0]),
        "tiff": partial(measure_large_tiff, photos[0]),
    }
    for name, part in parts.items():
        if arguments.only in (None, name):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))


if __name__ == "__main__":
    main()
