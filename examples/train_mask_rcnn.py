"""Trains torchvision's Mask R-CNN from scratch on a dataset with boxes and masks.

usage: folder2lmdb coco/annotations/instances_train2017.json train.lmdb
       python train_mask_rcnn.py train.lmdb [--size N] [--steps N]
"""

import argparse

import torch
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

import stoker
from stoker import steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("--backbone", default="resnet50")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--regions", type=int, default=512, help="proposals to learn from an image")
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dataset = stoker.Dataset(arguments.train)
    recipe = stoker.Pipeline("detection-lsj", size=arguments.size)
    loader = stoker.Loader(
        dataset,
        recipe.with_steps(steps.FormatMasks(), steps.FormatBoxes(flat=True)),
        arguments.batch_size,
        shuffle=True,
        iterations=arguments.steps,
        dtype="uint8",  # the model normalises by itself
        device=device,
    )

    backbone = resnet_fpn_backbone(
        backbone_name=arguments.backbone,
        weights=None,
        norm_layer=torch.nn.BatchNorm2d,
        trainable_layers=5,
    )
    model = MaskRCNN(
        backbone,
        num_classes=len(dataset.classes) + 1,
        min_size=arguments.size,
        max_size=arguments.size,
        box_batch_size_per_image=arguments.regions,
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    for step, batch in enumerate(loader):
        losses = model(*batch.to_torchvision())
        optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step()
        print(f"step {step}:", *(f"{name} {loss.item():.3f}" for name, loss in losses.items()))


if __name__ == "__main__":
    main()
