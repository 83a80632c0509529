"""segmentation-train and super-resolution-train on PNG photos, beside a DataLoader."""

import argparse
import io
import random
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import cv2
import lmdb
import numpy as np
import torch
from common import alternate, print_table, shown_rate, use_cpus
from PIL import Image, ImageDraw

import stoker

WORKERS = 2
BATCH = 8
SIDE = 512
CLASSES = 19
SCALE = 4
PATCH = 192
# BasicSR cuts its training images into squares of 480 pixels, 240 apart, at this compression.
PIECE, PIECE_STEP, PIECE_COMPRESSION = 480, 240, 3

Decode = Callable[[bytes], Any]


def with_opencv(file: bytes) -> Any:
    return cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)


def with_pillow(file: bytes) -> Any:
    return np.asarray(Image.open(io.BytesIO(file)))


DECODERS = {"OpenCV": with_opencv, "Pillow's decoder": with_pillow}


def png_of(pixels: Any) -> bytes:
    return bytes(cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, PIECE_COMPRESSION])[1])


def drawn_mask(size: tuple[int, int], seed: int) -> Any:
    """Two hundred shapes, which have about as many edges as a street scene's mask."""
    draws = random.Random(seed)
    mask = Image.new("L", size)
    for _ in range(200):
        x, y = draws.uniform(0, size[0]), draws.uniform(0, size[1])
        reach = draws.uniform(20, 300)
        corners = [
            (x + draws.uniform(-reach, reach), y + draws.uniform(-reach, reach)) for _ in range(5)
        ]
        ImageDraw.Draw(mask).polygon(corners, draws.randrange(CLASSES))
    return np.asarray(mask)


def as_tensor(pixels: Any) -> Any:
    return torch.from_numpy(np.ascontiguousarray(pixels)).permute(2, 0, 1)


class Segmentation:
    """The preset's steps in OpenCV, with tables for the colours and no antialiasing."""

    def __init__(self, files: list[tuple[bytes, bytes]], samples: int, decode: Decode) -> None:
        self.files, self.samples, self.decode = files, samples, decode

    def __len__(self) -> int:
        return self.samples

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image, mask = map(self.decode, self.files[index % len(self.files)])
        factor = SIDE / min(mask.shape) * random.uniform(0.5, 2)
        size = (round(mask.shape[1] * factor), round(mask.shape[0] * factor))
        image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
        mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)
        area = self.balanced_area(mask)
        image, mask = image[area], mask[area]
        if random.random() < 0.5:
            image, mask = cv2.flip(image, 1), cv2.flip(mask, 1)
        if random.random() < 0.5:
            image = self.jittered(image)
        padding = (0, SIDE - mask.shape[0], 0, SIDE - mask.shape[1], cv2.BORDER_CONSTANT)
        mask = cv2.copyMakeBorder(mask, *padding, value=255)
        return as_tensor(cv2.copyMakeBorder(image, *padding)), torch.from_numpy(mask).long()

    @staticmethod
    def balanced_area(mask: Any) -> tuple[slice, ...]:
        for _ in range(11):
            starts = [random.randint(0, max(length - SIDE, 0)) for length in mask.shape]
            area = tuple(slice(start, start + SIDE) for start in starts)
            counts = cv2.calcHist([mask[area]], [0], None, [CLASSES], [0, CLASSES])
            if counts.max() < 0.75 * counts.sum():
                break
        return area

    @staticmethod
    def jittered(image: Any) -> Any:
        levels = np.arange(256)
        lit = (levels * random.uniform(0.875, 1.125) - 128) * random.uniform(0.5, 1.5) + 128
        hsv = cv2.cvtColor(cv2.LUT(image, lit.clip(0, 255).astype(np.uint8)), cv2.COLOR_RGB2HSV)
        changes = [
            (levels + random.randint(-9, 9)) % 180,
            levels * random.uniform(0.5, 1.5),
            levels,
        ]
        table = np.dstack(changes).clip(0, 255).astype(np.uint8)
        return cv2.cvtColor(cv2.LUT(hsv, table), cv2.COLOR_HSV2RGB)


class PreCutPairs:
    """Pairs of PNG pieces in an LMDB, which are cropped, flipped and turned."""

    def __init__(self, path: Path, pieces: int, samples: int, decode: Decode) -> None:
        self.path, self.pieces, self.samples, self.decode = path, pieces, samples, decode
        self.database: Any = None

    def __len__(self) -> int:
        return self.samples

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        if self.database is None:
            self.database = lmdb.open(str(self.path), readonly=True, lock=False)
        with self.database.begin() as reading:
            keys = (f"{kind}{index % self.pieces}".encode() for kind in ("high", "low"))
            high, low = (self.decode(reading.get(key)) for key in keys)
        side = PATCH // SCALE
        x, y = (random.randint(0, PIECE // SCALE - side) for _ in range(2))
        pair = [high[SCALE * y :, SCALE * x :][:PATCH, :PATCH], low[y : y + side, x : x + side]]
        if random.random() < 0.5:
            pair = [cv2.flip(one, 1) for one in pair]
        turn = random.choice([None, 0, 1, 2])
        return tuple(as_tensor(one if turn is None else cv2.rotate(one, turn)) for one in pair)


def rate_of(loader: Iterable[Any], samples: int) -> Callable[[], float]:
    def measure() -> float:
        time.sleep(0.5)  # for the last contender's prefetching to end
        start = time.perf_counter()
        for _batch in loader:
            pass
        return samples / (time.perf_counter() - start)

    measure()  # this starts the workers
    return measure


def contest(preset: str, datasets: dict[str, Path], peers: dict[str, Any]) -> None:
    contenders = {}
    for name, dataset in peers.items():
        loader = torch.utils.data.DataLoader(
            dataset, BATCH, shuffle=True, num_workers=WORKERS, persistent_workers=True
        )
        contenders[f"DataLoader, {name}"] = rate_of(loader, len(dataset))
    for name, path in datasets.items():
        # The loader makes a few batches ahead of a loop, so a round must have many more.
        samples = 16 * BATCH if name == "as packed" else 128 * BATCH
        own = stoker.Loader(
            path, preset, BATCH, shuffle=True, samples=samples, workers=WORKERS, dtype="uint8"
        )
        contenders[f"Stoker, {name}"] = rate_of(own, samples)
    rates = alternate(*contenders.values())
    best_peer = max(rates[: len(peers)])
    print_table(
        [preset, "samples/s", "Against the best peer"],
        (
            [name, shown_rate(rate), f"{rate / best_peer:.2f}x"]
            for name, rate in zip(contenders, rates, strict=True)
        ),
    )


def write_both_ways(
    records: list[dict[str, Any]], scratch: Path, **options: Any
) -> dict[str, Path]:
    datasets = {"as packed": scratch / "plain.lmdb", "--fast": scratch / "fast.lmdb"}
    for name, path in datasets.items():
        with stoker.Writer(path, fast=name == "--fast", overwrite=True, **options) as writer:
            for record in records * 4:
                writer.add(**record)
    return datasets


def compare_segmentation(photos: list[Path], scratch: Path) -> None:
    masks = [drawn_mask(Image.open(photo).size, seed) for seed, photo in enumerate(photos)]
    pairs = list(zip(photos, masks, strict=True))
    records = [{"image": photo, "segmentation": mask} for photo, mask in pairs]
    files = [(photo.read_bytes(), png_of(mask)) for photo, mask in pairs]
    peers = {name: Segmentation(files, 16 * BATCH, decode) for name, decode in DECODERS.items()}
    contest("segmentation-train", write_both_ways(records, scratch), peers)


def compare_super_resolution(photos: list[Path], scratch: Path) -> None:
    records, pieces = [], 0
    with lmdb.open(str(scratch / "pieces"), map_size=1 << 32) as database:
        for photo in photos:
            whole = Image.open(photo).convert("RGB")
            width, height = whole.width // SCALE, whole.height // SCALE
            whole = whole.crop((0, 0, SCALE * width, SCALE * height))
            high = np.asarray(whole)
            low = np.asarray(whole.resize((width, height), Image.Resampling.BICUBIC))
            records.append({"image": high, "low": low})
            with database.begin(write=True) as writing:
                for y in range(0, whole.height - PIECE + 1, PIECE_STEP):
                    for x in range(0, whole.width - PIECE + 1, PIECE_STEP):
                        small = low[y // SCALE :, x // SCALE :][: PIECE // SCALE, : PIECE // SCALE]
                        writing.put(f"high{pieces}".encode(), png_of(high[y:, x:][:PIECE, :PIECE]))
                        writing.put(f"low{pieces}".encode(), png_of(small))
                        pieces += 1
    peers = {
        f"pre-cut pairs, {name}": PreCutPairs(scratch / "pieces", pieces, 64 * BATCH, decode)
        for name, decode in DECODERS.items()
    }
    contest("super-resolution-train", write_both_ways(records, scratch, layers=["low"]), peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of PNG photos")
    photos = sorted(parser.parse_args().photos.rglob("*.png"))
    use_cpus(WORKERS)
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        compare_segmentation(photos, Path(scratch))
        compare_super_resolution(photos, Path(scratch))


if __name__ == "__main__":
    main()
