"""Time and memory to pack 100,000 and 1,000,000 annotations, ten to a tiny image; and stats.

usage: sources.py [OTHER]     the folder2lmdb of another build, which then packs each source too
"""

import json
import os
import random
import statistics
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import pyarrow
import pyarrow.feather
import pyarrow.parquet
from common import MIB, peak_of, peak_of_pack, print_table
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
    return folder / "images"


def labelme(folder: Path, count: int) -> Path:
    shapes = [{"label": "a", "shape_type": "rectangle", "points": [[1, 2], [20, 30]]}] * PER_IMAGE
    text = json.dumps({"shapes": shapes, "imagePath": "../any.jpg"})
    return file_per_image(folder / "labelme", count, "json", text)


def cvat(folder: Path, count: int) -> Path:
    boxes = '<box label="a" xtl="1" ytl="2" xbr="20" ybr="30"/>' * PER_IMAGE
    images = (f'<image name="{i}.jpg">{boxes}</image>\n' for i in range(count // PER_IMAGE))
    (folder / "cvat.xml").write_text(f"<annotations>\n{''.join(images)}</annotations>")
    return folder / "cvat.xml"


def arrow_table(folder: Path, count: int) -> pyarrow.Table:
    """Each image has its number after its end, so that it is stored and is no duplicate."""
    file, rows = (folder / "any.jpg").read_bytes(), range(count // PER_IMAGE)
    objects = {"boxes": [[i, 2, 20, 30] for i in range(PER_IMAGE)], "category": [0] * PER_IMAGE}
    images = [{"bytes": file + b"%d" % i, "path": f"{i}.jpg"} for i in rows]
    return pyarrow.table({"image": images, "objects": [objects for _ in rows]})


def parquet(folder: Path, count: int) -> Path:
    path = folder / "table.parquet"
    pyarrow.parquet.write_table(arrow_table(folder, count), path, row_group_size=1000)
    return path


def arrow(folder: Path, count: int) -> Path:
    path = folder / "table.arrow"
    pyarrow.feather.write_feather(arrow_table(folder, count), path, "uncompressed", chunksize=1000)
    return path


def zip_file(folder: Path, count: int) -> Path:
    with zipfile.ZipFile(folder / "classes.zip", "w") as archive:
        for i in range(count // PER_IMAGE):
            archive.write(folder / "any.jpg", f"c{i % 80}/{i}.jpg")
    return folder / "classes.zip"


def tar_file(folder: Path, count: int) -> Path:
    with tarfile.open(folder / "classes.tar", "w") as archive:
        for i in range(count // PER_IMAGE):
            archive.add(folder / "any.jpg", f"c{i % 80}/{i}.jpg")
    return folder / "classes.tar"


PACK_A_DATASET = f"""
import pathlib, stoker, sys
class Boxes:
    image = pathlib.Path(sys.argv[1]).read_bytes()
    def __len__(self):
        return int(sys.argv[2])
    def __getitem__(self, index):
        boxes = [[i, 2, 20, 30] for i in range({PER_IMAGE})]
        return self.image + b"%d" % index, dict(boxes=boxes, labels=[0] * len(boxes))
stoker.pack(Boxes(), sys.argv[3], overwrite=True)
"""


def cost_of(peak: Callable[..., int], *arguments: object) -> str:
    """The median time and peak of three rounds."""
    rounds = []
    for _ in range(3):
        start = time.perf_counter()
        peak_bytes = peak(*arguments)
        rounds.append((time.perf_counter() - start, peak_bytes / MIB))
    return "{:.2f} s, {:.0f} MiB".format(*map(statistics.median, zip(*rounds, strict=True)))


def costs_at(count: int, folder: Path, others: list[Path]) -> dict[str, list[str]]:
    (folder / "images").mkdir()
    Image.new("RGB", (32, 32)).save(folder / "any.jpg")
    for i in range(count // PER_IMAGE):
        os.symlink(folder / "any.jpg", folder / "images" / f"{i}.jpg")
    out = folder / "out.lmdb"
    costs = {}
    for writer in (coco, csv, jsonl, voc, yolo, labelme, cvat, parquet, arrow, zip_file, tar_file):
        source = writer(folder, count)
        size = f" ({source.stat().st_size / 1e6:.0f} MB file)" * source.is_file()
        costs[writer.__name__.removesuffix("_file")] = [
            cost_of(peak_of, "folder2lmdb", source, "--plan"),
            cost_of(peak_of_pack, source, out) + size,
            *(cost_of(peak_of, other, source, out, "--force") for other in others),
        ]
    script = (sys.executable, "-c", PACK_A_DATASET, folder / "any.jpg", count // PER_IMAGE, out)
    blanks = [""] * len(others)
    costs["A Python dataset"] = ["", cost_of(peak_of, *script), *blanks]
    costs["`stoker stats` on that dataset"] = [
        "",
        cost_of(peak_of, "stoker", "stats", out),
        *blanks,
    ]
    return costs


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for pyarrow
    others = [Path(other).resolve() for other in sys.argv[1:]]
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as name:
            costs = costs_at(count, Path(name), others)
        heads = [f"{count:,} annotations", "`--plan`", "Pack", *map(str, others)]
        print_table(heads, [[source, *row] for source, row in costs.items()])


if __name__ == "__main__":
    main()
