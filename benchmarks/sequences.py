"""Robot episodes beside LeRobot, and clips beside torchcodec and folders of frames.

It first checks that each gives the same values.

usage: sequences.py DATA     which has robot-v2, robot-v3 and videos
"""

import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", HF_DATASETS_OFFLINE="1")

import numpy as np
import torch
from common import MIB, alternate, print_table
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from PIL import Image
from torchcodec.decoders import VideoDecoder
from torchvision.io import decode_image
from torchvision.transforms import v2

import stoker
import stoker.lerobot

BATCH = 8
ACTIONS = {"action": [offset / 30 for offset in range(50)]}
FORMS: dict[str, dict[str, Any]] = {
    "Without loss": {},
    "`--quality 90`": {"quality": 90},
    "`--max-side 224`": {"max_side": 224},
    "Both": {"quality": 90, "max_side": 224},
}


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cost_of(make: Callable[[], Any], batches: int) -> float:
    """The CPU microseconds a sample, of making each and stacking them."""
    start = cpu_seconds()
    for _ in range(batches):
        torch.utils.data.default_collate([make() for _ in range(BATCH)])
    return 1e6 * (cpu_seconds() - start) / (batches * BATCH)


def cost_in_stoker(path: Path, recipe: str, batches: int, **options: Any) -> float:
    loader = stoker.Loader(
        path,
        recipe,
        BATCH,
        shuffle=True,
        samples=batches * BATCH,
        workers=0,
        dtype="uint8",
        **options,
    )
    sum(1 for _ in loader)
    start = cpu_seconds()
    sum(1 for _ in loader)
    return 1e6 * (cpu_seconds() - start) / (batches * BATCH)


def check_episodes(theirs: Any, path: Path) -> None:
    ours = stoker.lerobot.Dataset(path, delta_timestamps=ACTIONS, return_uint8=True)
    assert len(ours) == len(theirs)
    worst = 0
    for index in range(len(ours)):
        own, other = ours[index], theirs[index]
        assert own.keys() == other.keys() and own.pop("task") == other["task"]
        for name, value in own.items():
            assert (value.dtype, value.shape) == (other[name].dtype, other[name].shape), name
            if name in ours.meta.camera_keys:
                worst = max(worst, int((value.short() - other[name]).abs().max()))
            else:
                assert torch.equal(value, other[name]), name
    print(f"{path.name}: all {len(ours)} samples have LeRobot's tables, and pixels within {worst}.")


def episodes(sources: Sequence[Path], work: Path) -> None:
    """LeRobot reads the last of the sources, which hold the same episodes."""
    theirs = LeRobotDataset("local/set", sources[-1], delta_timestamps=ACTIONS, return_uint8=True)
    for source in sources:
        stoker.pack(source, work / f"{source.name}.lmdb")
        check_episodes(theirs, work / f"{source.name}.lmdb")

    def sample_of_lerobot(side: int) -> Any:
        sample = theirs[random.randrange(len(theirs))]
        for name in theirs.meta.camera_keys if side else ():
            sample[name] = v2.functional.resize(sample[name], None, max_size=side)
        return sample

    videos = sum(file.stat().st_size for file in sources[-1].rglob("*.mp4"))
    rows = []
    for name, options in FORMS.items():
        size = stoker.pack(sources[-1], work / "form.lmdb", overwrite=True, **options).file_bytes
        other, own = alternate(
            partial(cost_of, partial(sample_of_lerobot, options.get("max_side", 0)), 8),
            partial(cost_in_stoker, work / "form.lmdb", "decode", 60, window={"action": range(50)}),
            rounds=3,
        )
        room = f"{size / MIB:.0f} MiB, {size / videos:.1f}x"
        rows.append([name, f"{other:,.0f}", f"{own:,.0f}", f"{other / own:.1f}x", room])
    print_table(
        [sources[-1].name, "LeRobot, µs", "Stoker, µs", "Ratio", "Size, and against the videos"],
        rows,
    )


def draw_episodes(root: Path) -> Path:
    """Three cameras of two sizes look at discs that move over a textured table."""
    sizes = {"top": (480, 640), "left": (240, 320), "right": (240, 320)}
    features: dict[str, Any] = {"action": {"dtype": "float32", "shape": (7,), "names": None}}
    for name, size in sizes.items():
        features[f"observation.images.{name}"] = {
            "dtype": "video",
            "shape": (*size, 3),
            "names": ["height", "width", "channel"],
        }
    dataset = LeRobotDataset.create("local/set", 30, features=features, root=root)
    draws = np.random.default_rng(0)
    for _ in range(2):
        table = Image.fromarray(draws.integers(60, 200, (60, 80, 3), np.uint8)).resize(
            (900, 600), 3
        )
        for step in range(60):
            frame: dict[str, Any] = {
                "action": draws.random(7, np.float32),
                "task": "Push the disc.",
            }
            for name, (height, width) in sizes.items():
                pixels = np.array(table.crop((2 * step, step, 2 * step + width, step + height)))
                y, x = np.ogrid[:height, :width]
                pixels[np.hypot(x - 4 * step, y - height / 2) < 40] = (220, 60, 40)
                frame[f"observation.images.{name}"] = pixels
            dataset.add_frame(frame)
        dataset.save_episode()
    dataset.finalize()
    return root


def check_codecs(folder: Path, work: Path) -> None:
    for file in sorted(folder.iterdir()):
        stoker.pack(file, work / "one.lmdb", overwrite=True)
        [batch] = stoker.Loader(work / "one.lmdb", "decode", 1000)
        try:
            theirs = VideoDecoder(file)[:]
        except RuntimeError as error:
            print(f"{file.name}: torchcodec fails ({error})")
            continue
        assert batch.images.shape == theirs.shape, file
        errors = (batch.images.short() - theirs).abs()
        print(f"{file.name}: torchcodec's frames within {errors.max()}.")


def clips(folder: Path, work: Path) -> None:
    files = sorted(folder.iterdir())
    stoker.pack(folder, work / "clips.lmdb")
    packed, frames = stoker.Dataset(work / "clips.lmdb"), []
    for file, numbers in zip(files, packed.sequences, strict=True):
        (own := work / "frames" / file.name).mkdir(parents=True)
        for number in numbers:
            packed[number][0].save(own / f"img_{number:05}.jpg", quality=90)
        frames.append(sorted(own.iterdir()))
    transform = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])

    def numbers_among(count: int) -> list[int]:
        start = random.randint(0, max(count - 61, 0))
        return [min(start + 4 * frame, count - 1) for frame in range(16)]

    def with_torchcodec() -> Any:
        decoder = VideoDecoder(random.choice(files), seek_mode="approximate", num_ffmpeg_threads=1)
        # It cannot reach the last few frames of an AVI file.
        return transform(decoder.get_frames_at(numbers_among(len(decoder) - 4)).data)

    def with_files() -> Any:
        own = random.choice(frames)
        return transform(
            torch.stack([decode_image(str(own[one])) for one in numbers_among(len(own))])
        )

    videos = sum(file.stat().st_size for file in files)
    rows = []
    options: Any
    for name, source, options, peer in [
        ("Videos without loss; torchcodec", folder, {}, with_torchcodec),
        ("Videos with `--quality 90`; torchcodec", folder, {"quality": 90}, with_torchcodec),
        ("Folders of JPEGs; torchvision", work / "frames", {"format": "frames"}, with_files),
    ]:
        size = stoker.pack(source, work / "clips.lmdb", overwrite=True, **options).file_bytes
        other, own_cost = alternate(
            partial(cost_of, peer, 4),
            partial(cost_in_stoker, work / "clips.lmdb", "video-train", 20),
            rounds=3,
        )
        room = f"{size / MIB:.0f} MiB, {size / videos:.1f}x"
        rows.append([name, f"{other:,.0f}", f"{own_cost:,.0f}", f"{other / own_cost:.1f}x", room])
    print_table(
        ["Source and peer", "Peer, µs", "Stoker, µs", "Ratio", "Size, and against the videos"], rows
    )


def main(data: Path) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        check_codecs(data / "videos/codecs", work)
        episodes([data / "robot-v2", data / "robot-v3"], work)
        episodes([draw_episodes(work / "three-cameras")], work)
        clips(data / "videos/actions", work)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
