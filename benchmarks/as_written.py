"""The CPU time of PyTorch code as it is written, against the same object with ImageFolder."""

import argparse
import gc
import os
import random
import resource
import tempfile
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from common import BATCH, alternate, pack, print_row
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets, transforms

import stoker

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations as A  # noqa: E402


class Preset:
    def __init__(self, transform: Any) -> None:
        self.transform = transform

    def __call__(self, image: Image.Image) -> Any:
        return self.transform(image)


def own_blur(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


def pillows_own_calls(image: Image.Image) -> Any:
    """The usual crop and flip, as a script that has no transforms would write them."""
    top, left, height, width = transforms.RandomResizedCrop.get_params(
        image, [0.08, 1], [3 / 4, 4 / 3]
    )
    image = image.convert("RGB").crop((left, top, left + width, top + height))
    image = image.resize((224, 224), Image.Resampling.BILINEAR)
    image = ImageOps.mirror(image) if random.random() < 0.5 else image
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).float().div_(255)


class Sometimes:
    """As DINO has its blur and its solarization."""

    def __init__(self, change: Any, probability: float) -> None:
        self.change, self.probability = change, probability

    def __call__(self, image: Image.Image) -> Image.Image:
        return self.change(image) if random.random() < self.probability else image


class OwnRandAugment:
    """As FixMatch has it: two of Pillow's operations, and a grey square."""

    def __call__(self, image: Image.Image) -> Image.Image:
        strength = random.random()
        operations: list[Any] = [
            ImageOps.autocontrast,
            ImageOps.equalize,
            lambda image: ImageOps.solarize(image, int(256 * strength)),
            lambda image: image.rotate(30 * strength),
            lambda image: image.transform(
                image.size, Image.Transform.AFFINE, (1, strength / 3, 0, 0, 1, 0)
            ),
            lambda image: ImageEnhance.Brightness(image).enhance(strength),
            lambda image: ImageEnhance.Color(image).enhance(strength),
            lambda image: ImageEnhance.Contrast(image).enhance(strength),
            lambda image: ImageEnhance.Sharpness(image).enhance(strength),
        ]
        for operation in random.choices(operations, k=2):
            image = operation(image) if random.random() < 0.5 else image
        left, top = random.randrange(160), random.randrange(160)
        ImageDraw.Draw(image).rectangle((left, top, left + 64, top + 64), (127, 127, 127))
        return image


class ManyViews:
    def __init__(self, *views: Any) -> None:
        self.views = views

    def __call__(self, image: Image.Image) -> Any:
        return [view(image) for view in self.views]


def usual(*more: Any, side: int = 224, **crop: Any) -> Any:
    geometry = [transforms.RandomResizedCrop(side, **crop), transforms.RandomHorizontalFlip()]
    ending = [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
    return transforms.Compose([*geometry, *more, *ending])


def dino() -> ManyViews:
    jitter = transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8)
    view = partial(
        usual, jitter, transforms.RandomGrayscale(0.2), interpolation=Image.Resampling.BICUBIC
    )
    first = view(Sometimes(own_blur, 1), scale=(0.4, 1))
    second = view(Sometimes(own_blur, 0.1), Sometimes(ImageOps.solarize, 0.2), scale=(0.4, 1))
    return ManyViews(
        first, second, *[view(Sometimes(own_blur, 0.5), side=96, scale=(0.05, 0.4))] * 8
    )


def with_albumentations(*more: Any) -> Any:
    geometry = [A.RandomResizedCrop((224, 224)), A.HorizontalFlip()]
    compose = A.Compose([*geometry, *more, A.Normalize(), A.ToTensorV2()])
    return lambda image: compose(image=np.array(image))["image"]


def with_processor(processor: Any) -> Any:
    return lambda image: processor(image, return_tensors="pt")["pixel_values"][0]


def recipes() -> dict[str, Any]:
    colors = [
        A.ShiftScaleRotate(),
        A.RandomBrightnessContrast(),
        A.HueSaturationValue(),
        A.CoarseDropout(),
    ]
    return {
        "The usual `Compose`": usual(),
        "A function of Pillow's own calls": pillows_own_calls,
        "A class around the `Compose`": Preset(usual()),
        "A class with two views of it": ManyViews(usual(), usual()),
        "DINO's class, with its own blur": dino(),
        "FixMatch's class, with its own RandAugment": ManyViews(usual(), usual(OwnRandAugment())),
        "`AutoAugment`": usual(transforms.AutoAugment()),
        "Albumentations' crop and flip": with_albumentations(),
        "The same with a warp, colours and `CoarseDropout`": with_albumentations(*colors),
        "CLIP's image processor": with_processor(transformers.CLIPImageProcessor()),
    }


def seconds_of_all_processes() -> float:
    """A child counts once it has ended."""
    gc.collect()
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, whose))


def cost(make_loader: Callable[[], Iterable[Any]]) -> float:
    """In microseconds a sample, from the making of the loader to its end."""
    start = seconds_of_all_processes()
    samples = sum(len(labels) for _, labels in make_loader())
    return 1e6 * (seconds_of_all_processes() - start) / samples


def data_loader(dataset: Any, samples: int) -> Any:
    return DataLoader(
        dataset, BATCH, sampler=RandomSampler(dataset, num_samples=samples), num_workers=1
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs in class folders")
    parser.add_argument("--samples", type=int, default=2048, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of a transform's name")
    arguments = parser.parse_args()
    folder, samples = arguments.folder, arguments.samples
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    warnings.simplefilter("ignore")
    print_row(["Transform", "`ImageFolder`, µs", "`stoker.Dataset`", "`stoker.Loader`"])
    print_row(["---"] * 4)
    chosen = {name: one for name, one in recipes().items() if arguments.only in name}
    gc.freeze()  # so that collecting takes no time to speak of
    with tempfile.TemporaryDirectory() as scratch:
        path = pack(folder, Path(scratch, "a.lmdb"))
        for name, transform in chosen.items():
            loaders = [
                partial(data_loader, datasets.ImageFolder(folder, transform), samples),
                partial(data_loader, stoker.Dataset(path, transform), samples),
                partial(
                    stoker.Loader,
                    path,
                    transform,
                    BATCH,
                    shuffle=True,
                    samples=samples,
                    workers=1,
                    epochs=1,
                ),
            ]
            theirs, *ours = alternate(
                *(partial(cost, one) for one in loaders), rounds=arguments.rounds
            )
            print_row([name, f"{theirs:,.0f}", *(f"{theirs / one:.1f}x" for one in ours)])


if __name__ == "__main__":
    main()
