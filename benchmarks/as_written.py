"""The CPU time of PyTorch code as it is written, against the same object with ImageFolder."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from common import BATCH, alternate, pack, print_row
from PIL import Image, ImageFilter
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import stoker


class Preset:
    def __init__(self, transform: Any) -> None:
        self.transform = transform

    def __call__(self, image: Image.Image) -> Any:
        return self.transform(image)


class TwoViews(Preset):
    def __call__(self, image: Image.Image) -> Any:
        return [self.transform(image), self.transform(image)]


def own_blur(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(1))


def usual(*more: Any) -> Any:
    crop = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
    ending = [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
    return transforms.Compose([*crop, *more, *ending])


def cost(loader: Iterable[Any]) -> float:
    """In microseconds a sample."""
    start = time.process_time()
    samples = sum(len(labels) for _, labels in loader)
    return 1e6 * (time.process_time() - start) / samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs in class folders")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    colors = transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8)
    recipes = {
        "The usual `Compose`": usual(),
        "A class around it": Preset(usual()),
        "A class with two views of it": TwoViews(usual()),
        "The same, with colours and a blur of its own": TwoViews(usual(colors, own_blur)),
    }
    print_row(["Transform", "`ImageFolder`, µs", "`stoker.Dataset`", "`stoker.Loader`"])
    print_row(["---"] * 4)
    with tempfile.TemporaryDirectory() as scratch:
        path = pack(folder, Path(scratch, "a.lmdb"))
        for name, transform in recipes.items():
            loaders = [
                DataLoader(datasets.ImageFolder(folder, transform), BATCH, shuffle=True),
                DataLoader(stoker.Dataset(path, transform), BATCH, shuffle=True),
                stoker.Loader(path, transform, BATCH, shuffle=True, workers=0),
            ]
            theirs, *ours = alternate(*(partial(cost, one) for one in loaders), rounds=3)
            print_row([name, f"{theirs:,.0f}", *(f"{theirs / one:.1f}x" for one in ours)])


if __name__ == "__main__":
    main()
