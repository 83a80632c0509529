"""The Python package: its rate beside C++'s, and a pretrained model's view of its pixels."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import torch
from common import BATCH, bench, jpegs_in, pack, print_table, use_cpus, write_list

import stoker


def python_rate(dataset: Path, workers: int, busy: float = 0) -> float:
    """With `busy`, the loop runs Python code for so many seconds after each batch."""
    start = time.perf_counter()
    loader = stoker.Loader(
        dataset, "imagenet-train", BATCH, shuffle=True, workers=workers, epochs=1, dtype="uint8"
    )
    count = 0
    for images, _ in loader:
        count += len(images)
        until = time.perf_counter() + busy
        while time.perf_counter() < until:
            sum(range(100))
    return count / (time.perf_counter() - start)


def rates(files: list[Path], scratch: Path) -> None:
    dataset = pack(write_list(files, 64 * BATCH, scratch / "list.txt"), scratch / "a.lmdb")
    os.sync()
    busy = 0.8 * BATCH / python_rate(dataset, 1)
    rows = []
    for name, workers, seconds in ("2 workers", 2, 0), ("1 worker, a busy loop", 1, busy):
        # The machine's speed drifts, so each round gives a ratio of its own.
        shares = [
            python_rate(dataset, workers, seconds)
            / bench(dataset, workers=workers)["images_per_second"]
            for _ in range(15)
        ]
        low, median, high = statistics.quantiles(shares)
        rows.append([name, f"{median:.0%}", f"{low:.0%} to {high:.0%}"])
    print_table(
        ["Case", "Python's share of the rate in C++", "The middle half of the rounds"], rows
    )


def agreement(folder: Path, scratch: Path) -> None:
    import timm
    from torchvision import datasets, models

    model = timm.create_model("hf_hub:timm/resnet50.a1_in1k", pretrained=True).eval()
    transform = models.ResNet50_Weights.IMAGENET1K_V1.transforms()
    theirs = torch.utils.data.DataLoader(datasets.ImageFolder(folder, transform), 20)
    ours = stoker.Loader(pack(folder, scratch / "b.lmdb"), "imagenet-eval", 20)
    with torch.inference_mode():
        a, b = (
            torch.cat(
                [
                    model(images.contiguous(memory_format=torch.channels_last)).argmax(1)
                    for images, _ in loader
                ]
            )
            for loader in (ours, theirs)
        )
    print(f"ResNet-50's top-1 predictions agree on {int((a == b).sum())} of {len(a)} images")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path, help="ImageNet JPEGs in class folders")
    folder = parser.parse_args().imagenet
    use_cpus(2)
    with tempfile.TemporaryDirectory() as scratch:
        rates(jpegs_in(folder), Path(scratch))
        agreement(folder, Path(scratch))


if __name__ == "__main__":
    main()
