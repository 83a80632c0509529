"""The CPU time of a sample from images other than JPEG, beside OpenCV's imdecode."""

import argparse
import io
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import alternate, print_table
from PIL import Image

import stoker

# The photos are converted to these, but for PNG, which stays as it is.
FORMATS: dict[str, dict[str, Any] | None] = {
    "PNG": None,
    "WebP, lossy": {"format": "WEBP", "quality": 90},
    "WebP, lossless": {"format": "WEBP", "lossless": True, "method": 1},
    "TIFF, LZW": {"format": "TIFF", "compression": "tiff_lzw"},
    "BMP": {"format": "BMP"},
    "JPEG 2000": {"format": "JPEG2000"},
}
PIPELINES: dict[str, Any] = {
    "Crop of 192": [stoker.step("random_crop", width=192, height=192)],
    "imagenet-train": "imagenet-train",
    "Whole": "decode",
}


def converted(photo: Path, options: dict[str, Any] | None) -> bytes:
    if options is None:
        return photo.read_bytes()
    file = io.BytesIO()
    Image.open(photo).save(file, **options)
    return file.getvalue()


def milliseconds_each(epoch: Callable[[], int]) -> float:
    """The mean over as many whole epochs as fill a second."""
    start, images = time.process_time(), 0
    while time.process_time() - start < 1:
        images += epoch()
    return 1000 * (time.process_time() - start) / images


def opencv_epoch(files: list[bytes]) -> int:
    return sum(
        cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED) is not None
        for file in files
    )


def stoker_epoch(loader: stoker.Loader) -> int:
    return sum(1 for _ in loader)


def packed(files: list[bytes], dataset: Path, fast: bool) -> Path:
    with stoker.Writer(dataset, fast=fast) as writer:
        for number, file in enumerate(files):
            writer.add(str(number), image=file)
    return dataset


def rows_of(name: str, files: list[bytes], scratch: Path) -> list[list[str]]:
    """PNGs are also packed with --fast, and both datasets take turns with OpenCV."""
    datasets = {name: packed(files, scratch / name, fast=False)}
    if name == "PNG":
        datasets["PNG, with --fast"] = packed(files, scratch / "fast", fast=True)
    loaders = [
        stoker.Loader(dataset, steps, workers=0, dtype="uint8", tensors="numpy")
        for dataset in datasets.values()
        for steps in PIPELINES.values()
    ]
    epochs = [partial(opencv_epoch, files), *(partial(stoker_epoch, one) for one in loaders)]
    theirs, *ours = alternate(*(partial(milliseconds_each, epoch) for epoch in epochs), rounds=3)
    cells = (f"{each:.1f} ({each / theirs:.2f}x)" for each in ours)
    return [[title, f"{theirs:.1f}", *(next(cells) for _ in PIPELINES)] for title in datasets]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of PNG photos")
    photos = sorted(parser.parse_args().photos.rglob("*.png"))
    cv2.setNumThreads(1)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in FORMATS.items():
            rows += rows_of(name, [converted(photo, options) for photo in photos], Path(scratch))
    print_table(["ms an image", f"OpenCV {cv2.__version__}", *PIPELINES], rows)


if __name__ == "__main__":
    main()
