"""Writes Fashion-MNIST (Zalando Research, MIT licence) out as JPEGs, and trains in each order."""

import argparse
import gzip
import json
import re
import statistics
import tempfile
from pathlib import Path

from common import pack, print_table, run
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        train, test = (
            pack(write_images(s, scratch / s), scratch / f"{s}.lmdb", "--shuffle")
            for s in ("train", "t10k")
        )
        steps = scratch / "steps.json"
        steps.write_text(json.dumps(PIPELINE))
        options = [
            train,
            f"--val={test}",
            f"--pipeline={steps}",
            f"--val-pipeline={steps}",
            f"--epochs={arguments.epochs}",
            "--batch-size=64",
        ]
        options.append(f"--window-mib={train.stat().st_size / (1 << 20) / 16}")  # a sixteenth of it

        def accuracy(order: str, seed: int) -> float:
            log = run("train_classifier", *options, f"--order={order}", f"--seed={seed}")
            return float(re.findall(r"val accuracy: ([0-9.]+)", log)[-1])

        scores = {
            order: [accuracy(order, seed) for seed in range(arguments.seeds)]
            for order in ("full", "blocks")
        }
    print_table(
        ["Order", "Mean accuracy", "By seed"],
        ([order, f"{statistics.mean(own):.2f}%", own] for order, own in scores.items()),
    )


if __name__ == "__main__":
    main()
