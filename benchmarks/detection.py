"""yolo-train beside the same pixel work in OpenCV, and what instance masks add to it."""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import alternate, bench, jpegs_in, pack, print_table, shown_rate, use_cpus

SIZE = 640
GREY = 114
BATCH = 16


class OpenCvRecipe:
    """It has the files in memory, reuses its buffers, and moves no boxes."""

    def __init__(self, files: list[Path], degrees: float) -> None:
        self.files = [np.fromfile(file, np.uint8) for file in files]
        self.degrees = degrees
        self.random = np.random.default_rng(0)
        self.canvas = np.empty((2 * SIZE, 2 * SIZE, 3), np.uint8)
        self.warped = np.empty((SIZE, SIZE, 3), np.uint8)
        self.hsv = np.empty_like(self.warped)

    def tile(self) -> Any:
        file = self.files[self.random.integers(len(self.files))]
        image: Any = cv2.imdecode(file, cv2.IMREAD_COLOR)
        factor = SIZE / max(image.shape[:2])
        return image if factor == 1 else cv2.resize(image, None, fx=factor, fy=factor)

    def draw_mosaic(self) -> None:
        self.canvas.fill(GREY)
        x, y = self.random.integers(SIZE // 2, 3 * SIZE // 2, 2)
        # Each quarter and its tile are seen outwards from the corner that they share.
        for down in (-1, 1):
            for right in (-1, 1):
                rows = slice(y, None) if down == 1 else slice(y)
                columns = slice(x, None) if right == 1 else slice(x)
                quarter, tile = self.canvas[rows, columns], self.tile()
                height, width = np.minimum(quarter.shape[:2], tile.shape[:2])
                corner = (
                    slice(height) if down == 1 else slice(-height, None),
                    slice(width) if right == 1 else slice(-width, None),
                )
                quarter[corner] = tile[corner]

    def make_sample(self) -> None:
        self.draw_mosaic()
        uniform = self.random.uniform
        angle = uniform(-self.degrees, self.degrees)
        matrix: Any = cv2.getRotationMatrix2D((SIZE, SIZE), angle, uniform(0.5, 1.5))
        matrix[:, 2] += SIZE * uniform(-0.6, -0.4, 2)
        cv2.warpAffine(self.canvas, matrix, (SIZE, SIZE), self.warped, borderValue=(GREY,) * 3)
        levels = np.arange(256)
        hue = (levels + 180 * uniform(-0.015, 0.015)) % 180
        table = np.dstack([hue, levels * uniform(0.3, 1.7), levels * uniform(0.6, 1.4)])
        cv2.cvtColor(self.warped, cv2.COLOR_BGR2HSV, self.hsv)
        cv2.LUT(self.hsv, table.clip(0, 255).astype(np.uint8), self.hsv)
        cv2.cvtColor(self.hsv, cv2.COLOR_HSV2RGB, self.warped)

    def rate(self, samples: int = 96) -> float:
        start = time.perf_counter()
        for _ in range(samples):
            self.make_sample()
        return samples / (time.perf_counter() - start)


def rate_of(dataset: Path, epochs: int, **description: object) -> float:
    pipeline = dataset.with_name("pipeline.json")
    pipeline.write_text(json.dumps({"preset": "yolo-train", **description}))
    figures = bench(dataset, pipeline=str(pipeline), workers=1, epochs=epochs, batch_size=BATCH)
    return float(figures["images_per_second"])


def beside_opencv(source: Path, scratch: Path, rounds: int) -> None:
    dataset = pack(source, scratch / "yolo.lmdb")
    rows = []
    for name, degrees in ("yolo-train", 0), ("The same, turned by up to 10 degrees", 10):
        changes = {"random_perspective": {"degrees": [-degrees, degrees]}}
        ours, theirs = alternate(
            partial(rate_of, dataset, 20, changes=changes),
            OpenCvRecipe(jpegs_in(source), degrees).rate,
            rounds=rounds,
        )
        rows.append((name, shown_rate(ours), shown_rate(theirs), f"{ours / theirs:.2f}x"))
    print_table(["Recipe", "Stoker, images/s", f"OpenCV {cv2.__version__}", "Ratio"], rows)


def with_masks(annotations: Path, scratch: Path, rounds: int) -> None:
    dataset = pack(annotations, scratch / "coco.lmdb")
    masks = {"step": "format_masks"}
    cases = {
        "None": [],
        "Flat": [masks, {"step": "format_boxes", "flat": True}],
        "Padded to the most boxes": [masks],
    }
    rates = alternate(
        *(partial(rate_of, dataset, 100, steps=steps) for steps in cases.values()), rounds=rounds
    )
    print_table(
        ["Instance masks", "images/s", "Cost"],
        [
            (name, f"{rate:.0f}", f"{rates[0] / rate:.2f}x")
            for name, rate in zip(cases, rates, strict=True)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yolo", type=Path, help="a YOLO dataset's folder")
    parser.add_argument("coco", type=Path, help="COCO's instances file")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    use_cpus(1)
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as name:
        beside_opencv(arguments.yolo, Path(name), arguments.rounds)
        with_masks(arguments.coco, Path(name), arguments.rounds)


if __name__ == "__main__":
    main()
