"""Trains a small video classifier, pose model or tracker on the batches of its preset.

usage: python train_small_models.py video videos.lmdb
       python train_small_models.py pose people.lmdb
       python train_small_models.py tracker mot.lmdb
"""

import argparse
from typing import Any

import torch
from torch import nn
from torch.nn import functional

import stoker

WIDTH = 32


def backbone(outputs: int) -> nn.Module:
    """It has a cell for each 4x4 pixels, as the heatmaps do."""
    layers: list[nn.Module] = []
    for inputs, stride, dilation in (3, 2, 1), (WIDTH, 2, 1), (WIDTH, 1, 2), (WIDTH, 1, 4):
        convolution = nn.Conv2d(inputs, WIDTH, 3, stride, dilation, dilation, bias=False)
        layers += [convolution, nn.BatchNorm2d(WIDTH), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(WIDTH, outputs, 1))


class VideoClassifier(nn.Module):
    preset = "video-train"

    def __init__(self, dataset: stoker.Dataset) -> None:
        super().__init__()
        self.frames = backbone(WIDTH)
        self.head = nn.Conv1d(WIDTH, max(dataset.targets) + 1, 3)

    def forward(self, batch: stoker.Batch) -> Any:
        features = self.frames(batch.images.flatten(0, 1)).mean((2, 3))
        in_time = features.unflatten(0, batch.images.shape[:2]).transpose(1, 2)
        return functional.cross_entropy(self.head(in_time).mean(2), batch.labels)


class PoseModel(nn.Module):
    preset = "hrnet-train"

    def __init__(self, dataset: stoker.Dataset) -> None:
        super().__init__()
        self.maps = backbone(dataset.record(0)["keypoints"].shape[1])

    def forward(self, batch: stoker.Batch) -> Any:
        errors = (self.maps(batch.images) - batch["heatmaps"]) ** 2
        return 100 * (errors.flatten(2) * batch["heatmap_weights"]).mean()


class Tracker(nn.Module):
    """As FairMOT, it finds the centres, and at each one the box and the identity."""

    preset = "fairmot-train"

    def __init__(self, dataset: stoker.Dataset) -> None:
        super().__init__()
        self.parts = [max(len(dataset.classes), 1), 4, WIDTH]
        self.maps = backbone(sum(self.parts))
        self.identities = nn.Linear(WIDTH, dataset.metadata["identities"])

    def forward(self, batch: stoker.Batch) -> Any:
        centres, sizes, looks = self.maps(batch.images).split(self.parts, 1)
        loss = functional.binary_cross_entropy_with_logits(centres, batch["heatmaps"])
        sample, box = (batch["center_mask"] & (batch["center_ids"] >= 0)).nonzero(as_tuple=True)
        if len(box) == 0:
            return loss
        cell = batch["center_indices"][sample, box]
        sizes, looks = sizes.flatten(2)[sample, :, cell], looks.flatten(2)[sample, :, cell]
        loss = loss + 0.1 * functional.l1_loss(sizes, batch["center_sizes"][sample, box])
        return loss + functional.cross_entropy(
            self.identities(looks), batch["center_ids"][sample, box]
        )


MODELS: dict[str, Any] = {"video": VideoClassifier, "pose": PoseModel, "tracker": Tracker}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("dataset")
    parser.add_argument("--size", type=int, help="by default the preset's")
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dataset = stoker.Dataset(arguments.dataset)
    model = MODELS[arguments.model](dataset).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    recipe = stoker.Pipeline(model.preset, size=arguments.size)
    loader = stoker.Loader(
        dataset, recipe, 8, shuffle=True, iterations=arguments.steps, device=device
    )
    for step, batch in enumerate(loader):
        loss = model(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
