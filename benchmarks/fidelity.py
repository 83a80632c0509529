"""PSNR of the presets' pixels against Pillow's, for the same regions.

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

BILINEAR = Image.Resampling.BILINEAR


def as_torchvision_does(source: Image.Image, preset: str, sample: dict[str, Any]) -> Image.Image:
    if preset == "imagenet-train":
        x, y, width, height = sample["region"]
        image = source.crop((x, y, x + width, y + height)).resize((224, 224), BILINEAR)
        return ImageOps.mirror(image) if sample["flipped"] else image
    width, height = (256 * side // min(source.size) for side in source.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    return source.resize((width, height), BILINEAR).crop((left, top, left + 224, top + 224))


def psnr_values(folder: Path, preset: str) -> list[float]:
    values = []
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "pixels")
        run("stoker", "export", pack(folder, Path(scratch, "a.lmdb")), out, "--pipeline", preset)
        for line in (out / "metadata.jsonl").read_text().splitlines():
            sample = json.loads(line)
            source = ImageOps.exif_transpose(Image.open(folder / sample["key"])).convert("RGB")
            wanted = np.asarray(as_torchvision_does(source, preset, sample), float)
            error = np.mean((wanted - np.asarray(Image.open(out / sample["file_name"]))) ** 2)
            values.append(10 * math.log10(255**2 / error) if error else math.inf)
    return values


if __name__ == "__main__":
    results = {
        preset: psnr_values(Path(sys.argv[1]), preset)
        for preset in ("imagenet-train", "imagenet-eval")
    }
    print_table(
        ["Preset", "images", "median dB", "worst dB"],
        (
            [preset, len(v), f"{statistics.median(v):.1f}", f"{min(v):.1f}"]
            for preset, v in results.items()
        ),
    )
