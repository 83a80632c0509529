"""Time and memory of packing 100,000 and 1,000,000 annotations, ten to a tiny image."""

import json
import os
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import MIB, peak_of_pack, print_table
from PIL import Image

PER_IMAGE = 10


def coco(folder: Path, count: int) -> Path:
    """About 450 bytes an annotation, as COCO's own have."""
    outlines = [[round(random.uniform(10, 22), 2) for _ in range(46)] for _ in range(100)]
    images = [
        {"id": i, "file_name": f"images/{i}.jpg", "width": 32, "height": 32}
        for i in range(count // PER_IMAGE)
    ]
    path = folder / "coco.json"
    with path.open("w") as out:
        out.write(f'{{"images": {json.dumps(images)}, ')
        out.write('"categories": [{"id": 1, "name": "a"}], "annotations": [')
        for i in range(count):
            entry = {
                "id": i,
                "image_id": i % len(images),
                "category_id": 1,
                "iscrowd": 0,
                "area": 81.5,
                "bbox": [10, 10, 12, 12],
                "segmentation": [outlines[i % 100]],
            }
            out.write("," * (i > 0) + json.dumps(entry))
        out.write("]}")
    return path


def csv(folder: Path, count: int) -> Path:
    rows = (f"{i % (count // PER_IMAGE)}.jpg,c{i % 80},1.5,2,20,30\n" for i in range(count))
    (folder / "boxes.csv").write_text("filename,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    return folder / "boxes.csv"


def jsonl(folder: Path, count: int) -> Path:
    objects = {"boxes": [[1.5, 2, 20, 30]] * PER_IMAGE, "category": list(range(PER_IMAGE))}
    rows = (
        json.dumps({"file_name": f"{i}.jpg", "objects": objects}) for i in range(count // PER_IMAGE)
    )
    (folder / "boxes.jsonl").write_text("\n".join(rows))
    return folder / "boxes.jsonl"


def file_per_image(folder: Path, count: int, extension: str, text: str) -> Path:
    folder.mkdir()
    for i in range(count // PER_IMAGE):
        (folder / f"{i}.{extension}").write_text(text)
    return folder


def voc(folder: Path, count: int) -> Path:
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>20</xmax><ymax>30</ymax></bndbox>"
    objects = f"<object><name>a</name>{box}</object>" * PER_IMAGE
    return file_per_image(folder / "xml", count, "xml", f"<annotation>{objects}</annotation>")


def yolo(folder: Path, count: int) -> Path:
    file_per_image(folder / "labels", count, "txt", "0 0.5 0.5 0.25 0.25\n" * PER_IMAGE)
    return folder


def main() -> None:
    writers: list[Callable[[Path, int], Path]] = [coco, csv, jsonl, voc, yolo]
    rows = [[writer.__name__] for writer in writers]
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "images").mkdir()
            Image.new("RGB", (32, 32)).save(folder / "any.jpg")
            for i in range(count // PER_IMAGE):
                os.symlink(folder / "any.jpg", folder / "images" / f"{i}.jpg")
            for writer, row in zip(writers, rows, strict=True):
                source = writer(folder, count)
                start = time.perf_counter()
                peak = peak_of_pack(source, folder / "out.lmdb")
                size = f" ({source.stat().st_size / 1e6:.0f} MB file)" * source.is_file()
                row.append(f"{time.perf_counter() - start:.1f} s, {peak / MIB:.0f} MiB{size}")
    print_table(["Format", "100,000 annotations", "1,000,000"], rows)


if __name__ == "__main__":
    main()
