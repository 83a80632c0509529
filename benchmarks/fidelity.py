"""PSNR of the ImageNet recipes' pixels against Pillow's, for the same regions and each filter.

usage: fidelity.py FOLDER
"""

import json
import math
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import pack, print_table, run
from PIL import Image, ImageOps

CASES = [("bilinear", False), ("bicubic", False), ("lanczos", False), ("bicubic", True)]


def steps_of(recipe: str, name: str) -> list[dict[str, str]]:
    if recipe == "train":
        return [{"step": "random_resized_crop", "interpolation": name}, {"step": "horizontal_flip"}]
    return [{"step": "resize_short_side", "interpolation": name}, {"step": "center_crop"}]


def as_pillow_does(
    source: Image.Image, recipe: str, name: str, sample: dict[str, Any]
) -> Image.Image:
    chosen = Image.Resampling[name.upper()]
    if recipe == "train":
        x, y, width, height = sample["region"]
        image = source.crop((x, y, x + width, y + height)).resize((224, 224), chosen)
        return ImageOps.mirror(image) if sample["flipped"] else image
    width, height = (256 * side // min(source.size) for side in source.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    return source.resize((width, height), chosen).crop((left, top, left + 224, top + 224))


def psnr_values(folder: Path, dataset: Path, recipe: str, name: str, exact: bool) -> list[float]:
    values = []
    with tempfile.TemporaryDirectory() as scratch:
        out, pipeline = Path(scratch, "pixels"), Path(scratch, "pipeline.json")
        pipeline.write_text(json.dumps({"steps": steps_of(recipe, name), "exact": exact}))
        run("stoker", "export", dataset, out, "--pipeline", pipeline)
        for line in (out / "metadata.jsonl").read_text().splitlines():
            sample = json.loads(line)
            source = ImageOps.exif_transpose(Image.open(folder / sample["key"])).convert("RGB")
            wanted = np.asarray(as_pillow_does(source, recipe, name, sample), float)
            error = np.mean((wanted - np.asarray(Image.open(out / sample["file_name"]))) ** 2)
            values.append(10 * math.log10(255**2 / error) if error else math.inf)
    return values


def main(folder: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        dataset = pack(folder, Path(scratch, "a.lmdb"))
        for recipe in ("train", "eval"):
            for name, exact in CASES:
                values = psnr_values(folder, dataset, recipe, name, exact)
                figures = [f"{statistics.median(values):.1f}", f"{min(values):.1f}"]
                label = f"imagenet-{recipe}, {name}{', exact' if exact else ''}"
                rows.append([label, len(values), *figures, values.count(math.inf)])
    print_table(["Recipe", "images", "median dB", "worst dB", "same bytes"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
