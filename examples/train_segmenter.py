"""Trains a small network to segment, and scores it on the images at their own size.

usage: folder2lmdb camvid camvid.lmdb
       python train_segmenter.py camvid.lmdb --classes 11 --void 11
"""

import argparse

import torch
from torch import nn

import stoker
from stoker import steps

IGNORED = -100  # cross_entropy's default


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    channels = 3
    for width, stride, dilation in (16, 2, 1), (32, 2, 1), (48, 1, 2), (48, 1, 4):
        convolution = nn.Conv2d(channels, width, 3, stride, dilation, dilation, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
    return nn.Sequential(
        *layers, nn.Conv2d(channels, classes, 1), nn.Upsample(scale_factor=4, mode="bilinear")
    )


def pixel_accuracy(model: nn.Module, loader: stoker.Loader, stored: stoker.Loader) -> float:
    model.eval()
    right = counted = 0
    for batch, original in zip(loader, stored, strict=True):
        predicted = batch.placements[0].to_source(masks=model(batch.images)[0].argmax(0))
        truth = original["segmentation"][0]
        right += int((predicted == truth).sum())
        counted += int((truth != IGNORED).sum())
    return right / counted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a fifth of it is kept for scoring")
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--void", type=int, default=255, help="the masks' value for no class")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    train, val = stoker.Dataset(arguments.dataset).split([0.8, 0.2], seed=0)
    labels = [
        steps.MapSegmentation(ignore=[arguments.void]),
        steps.FormatMasks(instances=False, segmentation_fill=IGNORED),
    ]
    training, scoring = (
        stoker.Pipeline(preset, size=arguments.size).with_steps(*labels)
        for preset in ("segmentation-train", "segmentation-eval")
    )

    model = small_network(arguments.classes).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, arguments.steps)
    loader = stoker.Loader(
        train, training, 8, shuffle=True, tail="drop", iterations=arguments.steps, device=device
    )
    for step, batch in enumerate(loader):
        loss = nn.functional.cross_entropy(model(batch.images), batch["segmentation"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 20 == 0:
            print(f"step {step}: loss {loss.item():.3f}")

    resized, stored = (stoker.Loader(val, recipe, device=device) for recipe in (scoring, labels))
    with torch.inference_mode():
        print(f"pixel accuracy {pixel_accuracy(model, resized, stored):.3f}")


if __name__ == "__main__":
    main()
