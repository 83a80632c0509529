"""Writes Fashion-MNIST (Zalando Research, MIT licence) out as JPEGs, packs it and trains on it."""

import gzip
import json
import subprocess
import tempfile
from pathlib import Path

from common import BIN, pack
from PIL import Image

SOURCE = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
PIPELINE = {"color": "gray", "steps": [{"step": "normalize", "mean": [0.29], "std": [0.35]}]}


def write_images(split: str, folder: Path) -> Path:
    labels = gzip.decompress((SOURCE / f"{split}-labels-idx1-ubyte.gz").read_bytes())[8:]
    pixels = gzip.decompress((SOURCE / f"{split}-images-idx3-ubyte.gz").read_bytes())[16:]
    for number, label in enumerate(labels):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        image = Image.frombytes(
            "L", (SIDE, SIDE), pixels[number * SIDE**2 : (number + 1) * SIDE**2]
        )
        image.save(folder / str(label) / f"{number}.jpg", quality=95)
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        train, test = (
            pack(write_images(s, scratch / s), scratch / f"{s}.lmdb") for s in ("train", "t10k")
        )
        steps = scratch / "steps.json"
        steps.write_text(json.dumps(PIPELINE))
        options = f"--pipeline={steps}", f"--val-pipeline={steps}", "--epochs=2", "--batch-size=64"
        subprocess.run([BIN / "train_classifier", train, "--val", test, *options], check=True)


if __name__ == "__main__":
    main()
