"""The presets of the standard detectors and pose models, beside the same work in OpenCV and NumPy.

usage: standard_models.py COCO PHOTOS
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import alternate, print_table, use_cpus

import stoker

BATCH = 8
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
draws = np.random.default_rng(0)
Sample = tuple[Any, ...]


def decoded(record: dict[str, Any]) -> Any:
    return cv2.imdecode(np.frombuffer(record["image"], np.uint8), cv2.IMREAD_COLOR_RGB)


def moved(points: Any, matrix: Any) -> Any:
    return points[..., :2] @ matrix[:, :2].T + matrix[:, 2]


def warp_around(centre: Any, degrees: float, scale: float, size: tuple[int, int]) -> Any:
    """Half of them mirror, which then costs nothing."""
    matrix: Any = cv2.getRotationMatrix2D(tuple(map(float, centre)), degrees, scale)
    matrix[:, 2] += np.divide(size, 2) - centre
    if draws.random() < 0.5:
        matrix[0] = (0, 0, size[0]) - matrix[0]
    return matrix


def bell(radius: int, sigma: float) -> Any:
    line = np.exp(-(np.arange(-radius, radius + 1, dtype=np.float32) ** 2) / (2 * sigma**2))
    return np.outer(line, line)


BELLS = {radius: bell(radius, 2) for radius in (6, 7)}


def stamp(heatmap: Any, x: int, y: int, patch: Any) -> None:
    left, top = x - len(patch) // 2, y - len(patch) // 2
    part = heatmap[max(top, 0) : max(top + len(patch), 0), max(left, 0) : max(left + len(patch), 0)]
    own = patch[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]]
    if part.size:
        np.maximum(part, own, out=part)


def detr(record: dict[str, Any]) -> Sample:
    def resized(image: Any, boxes: Any, short: int) -> Sample:
        factor = min(short / min(image.shape[:2]), 1333 / max(image.shape[:2]))
        return cv2.resize(image, None, fx=factor, fy=factor), boxes * factor

    image, boxes = decoded(record), record["boxes"]
    if draws.random() < 0.5:
        image = cv2.flip(image, 1)
        boxes = abs((image.shape[1], 0) * 2 - boxes[:, [2, 1, 0, 3]])
    if draws.random() < 0.5:
        image, boxes = resized(image, boxes, int(draws.choice([400, 500, 600])))
        h, w = (draws.integers(min(384, side), min(600, side) + 1) for side in image.shape[:2])
        y, x = draws.integers(np.subtract(image.shape[:2], (h, w)) + 1)
        image, boxes = image[y : y + h, x : x + w], (boxes - (x, y, x, y)).clip(0, (w, h, w, h))
    image, boxes = resized(image, boxes, 32 * int(draws.integers(15, 26)))
    return image, np.ones(image.shape[:2], bool)


def hrnet(record: dict[str, Any]) -> Sample:
    box, points = record["boxes"], record["keypoints"]
    height = (
        max(box[3] - box[1], (box[2] - box[0]) / 0.75)
        * 1.25
        * np.clip(draws.normal(1, 0.5), 0.5, 1.5)
    )
    degrees = np.clip(draws.normal(0, 40), -80, 80) * (draws.random() < 0.6)
    matrix = warp_around((box[:2] + box[2:]) / 2, degrees, 256 / height, (192, 256))
    maps = np.zeros((17, 64, 48), np.float32)
    cells = (moved(points, matrix) / 4 + 0.5).astype(int).tolist()
    for k in np.flatnonzero(points[:, 2]):
        stamp(maps[k], cells[k][0], cells[k][1], BELLS[6])
    return cv2.warpAffine(decoded(record), matrix, (192, 256)), maps


def higherhrnet(record: dict[str, Any]) -> Sample:
    image, points = decoded(record), record["keypoints"]
    side = min(image.shape[:2]) * draws.uniform(0.75, 1.5)
    centre = np.divide(image.shape[1::-1], 2) + side * draws.uniform(-0.2, 0.2, 2)
    matrix = warp_around(centre, draws.uniform(-30, 30), 512 / side, (512, 512))
    targets, tags = [], np.zeros((30, 17, 4), np.int64)
    for stride in 2, 4:
        size = 512 // stride
        maps, cells = (
            np.zeros((17, size, size), np.float32),
            moved(points, matrix / stride).astype(int),
        )
        for person, k in np.argwhere((points[..., 2] > 0) & ((cells >= 0) & (cells < size)).all(2)):
            x, y = cells[person, k].tolist()
            stamp(maps[k], x, y, BELLS[7])
            tags[person, k] = k, y, x, 1
        whole = np.ones(image.shape[:2], np.uint8)
        targets += [
            maps,
            cv2.warpAffine(whole, matrix / stride, (size, size), flags=cv2.INTER_NEAREST),
        ]
    return cv2.warpAffine(image, matrix, (512, 512), borderValue=(114,) * 3), *targets, tags


def fairmot(record: dict[str, Any]) -> Sample:
    hsv = cv2.cvtColor(decoded(record), cv2.COLOR_RGB2HSV)
    table = (np.arange(256)[None, :, None] * (1, *draws.uniform(0.5, 1.5, 2))).clip(0, 255)
    image = cv2.cvtColor(cv2.LUT(hsv, table.astype(np.uint8)), cv2.COLOR_HSV2RGB)
    factor = min(1088 / image.shape[1], 608 / image.shape[0])
    image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    centre = np.divide(image.shape[1::-1], 2) + draws.uniform(-0.1, 0.1, 2) * (1088, 608)
    matrix = warp_around(centre, draws.uniform(-5, 5), draws.uniform(0.5, 1.2), (1088, 608))
    corners = moved(
        record["boxes"][:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2) * factor, matrix / 4
    )
    maps, rows = np.zeros((1, 152, 272), np.float32), np.zeros((500, 8), np.float32)
    for row, low, high in zip(rows, corners.min(1), corners.max(1), strict=False):
        (w, h), middle = np.ceil(high - low), ((low + high) / 2).clip(0, (271, 151))
        radius = int((-1.4 * (w + h) + np.sqrt(1.96 * (w + h) ** 2 + 3.36 * w * h)) / 2)
        stamp(maps[0], int(middle[0]), int(middle[1]), bell(radius, (2 * radius + 1) / 6))
        row[:] = *middle, *(middle % 1), *(middle - low), *(high - middle)
    return cv2.warpAffine(image, matrix, (1088, 608), borderValue=(128,) * 3), maps, rows


def oriented(record: dict[str, Any]) -> Sample:
    """Its tiles were cut beforehand, as DOTA's usually are."""
    image, corners = decoded(record), record["oriented_boxes"]
    if draws.random() < 0.5:
        image, corners = cv2.flip(image, 1), abs((1024, 0) - corners)
    if quarters := int(draws.integers(4)):
        image = cv2.rotate(image, quarters - 1)
        corners = moved(corners, cv2.getRotationMatrix2D((512, 512), -90 * quarters, 1))
    return (image,)


def collated(samples: list[Sample], floats: bool) -> list[Any]:
    """Pads each part to the largest."""
    batch = []
    for parts in zip(*samples, strict=True):
        is_image = parts[0].shape[2:] == (3,)
        shape = np.max([part.shape for part in parts], 0)
        stacked = np.zeros(
            (len(parts), *shape), np.float32 if is_image and floats else parts[0].dtype
        )
        for row, part in zip(stacked, parts, strict=True):
            own = row[tuple(map(slice, part.shape))]
            if is_image and floats:
                matrix = np.c_[np.diag(1 / (255 * STD)), -MEAN / STD]
                part = cv2.transform(part.astype(np.float32), matrix)
            own[...] = part
        batch.append(stacked)
    return batch


def cost_in_opencv(make: Callable[[Any], Sample], records: list[Any], floats: bool) -> float:
    batches = 8
    start = time.process_time()
    for _ in range(batches):
        collated([make(records[one]) for one in draws.integers(len(records), size=BATCH)], floats)
    return 1e6 * (time.process_time() - start) / (batches * BATCH)


def cost_in_stoker(path: Path, preset: str, floats: bool) -> float:
    dtype, batches = "float32" if floats else "uint8", 40
    options: Any = {"shuffle": True, "workers": 0, "dtype": dtype, "tensors": "numpy"}
    loader = stoker.Loader(path, preset, BATCH, samples=BATCH * batches, **options)
    sum(1 for _ in loader)
    start = time.process_time()
    sum(1 for _ in loader)
    return 1e6 * (time.process_time() - start) / (batches * BATCH)


def aerial(photos: Path, path: Path) -> list[dict[str, Any]]:
    """Packs scenes of 3,072 pixels with 200 oriented boxes each. Returns their tiles as PNGs."""
    pictures: list[Any] = [cv2.imread(str(file)) for file in sorted(photos.glob("*.png"))]
    tiles = []
    with stoker.Writer(path, fast=True) as writer:
        for _ in range(2):
            parts = [
                cv2.resize(pictures[one], (1536, 1536))
                for one in draws.permutation(len(pictures))[:4]
            ]
            scene = np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])])
            quads = np.array(
                [
                    cv2.boxPoints((draws.uniform(50, 3000, 2).tolist(), (60, 24), angle))
                    for angle in range(200)
                ]
            )
            writer.add(image=scene[..., ::-1], oriented_boxes=quads)
            for x in 0, 1024, 2048:
                file = cv2.imencode(".png", scene[x : x + 1024, x : x + 1024])[1].tobytes()
                tiles.append({"image": file, "oriented_boxes": quads[:22]})
    return tiles


def in_full_hd(records: list[dict[str, Any]], path: Path) -> list[dict[str, Any]]:
    """Packs them at the size of MOTChallenge's frames."""
    frames = []
    with stoker.Writer(path) as writer:
        for record in records:
            pixels = cv2.resize(decoded(record)[..., ::-1], (1920, 1080))
            boxes = record["boxes"] * ((1920 / record["width"], 1080 / record["height"]) * 2)
            frames.append({"image": cv2.imencode(".jpg", pixels)[1].tobytes(), "boxes": boxes})
            writer.add(**frames[-1])
    return frames


def main(coco: str, photos: str) -> None:
    use_cpus(1)
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as name:
        objects, people, frames, scenes = (
            Path(name, f"{one}.lmdb") for one in ("objects", "people", "frames", "scenes")
        )
        stoker.pack(Path(coco, "annotations/instances_train2017.json"), objects)
        stoker.pack(Path(coco, "annotations/person_keypoints_train2017.json"), people)
        with_objects, with_people = (
            list(map(dataset.record, range(len(dataset))))
            for dataset in map(stoker.Dataset, (objects, people))
        )
        persons = [
            {**record, "boxes": box, "keypoints": points}
            for record in with_people
            for box, points in zip(record["boxes"], record["keypoints"], strict=True)
            if points.any()
        ]
        rows = []
        for preset, path, make, records in [
            ("detr-train", objects, detr, with_objects),
            ("hrnet-train", people, hrnet, persons),
            ("higherhrnet-train", people, higherhrnet, with_people),
            ("fairmot-train", people, fairmot, with_people),
            ("fairmot-train", frames, fairmot, in_full_hd(with_people, frames)),
            ("oriented-train", scenes, oriented, aerial(Path(photos), scenes)),
        ]:
            rows.append([f"`{preset}` on {path.stem}"])
            for floats in False, True:
                theirs, ours = alternate(
                    partial(cost_in_opencv, make, records, floats),
                    partial(cost_in_stoker, path, preset, floats),
                    rounds=3,
                )
                rows[-1] += [f"{ours:,.0f}", f"{theirs / ours:.1f}x"]
    print_table(["Preset", "uint8, µs", "Against OpenCV", "float32, µs", "Against OpenCV"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
