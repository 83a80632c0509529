"""Trains a torchvision classifier with DistributedDataParallel.

usage: torchrun --nproc-per-node N train_ddp.py train.lmdb --val val.lmdb
"""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import distributed

import stoker


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("--val", type=Path)
    parser.add_argument("--model", default="resnet18")
    parser.add_argument("--pipeline", default="imagenet-train")
    parser.add_argument("--val-pipeline", default="imagenet-eval")
    parser.add_argument("--batch-size", type=int, default=64, help="on each rank")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--lr", type=float, default=0.025, help="multiplied by the number of ranks")
    parser.add_argument("--checkpoint", type=Path, help="saved after each epoch, and resumed from")
    return parser.parse_args()


def accuracy(model: Any, loader: stoker.Loader, device: Any) -> float:
    for buffer in model.buffers():
        distributed.broadcast(buffer, 0)
    model.eval()
    right = torch.zeros((), dtype=torch.int64, device=device)
    with torch.no_grad():
        for images, labels in loader:
            if len(labels) > 0:  # with a batch size of 1, a rank's last batch may be empty
                right += (model(images).argmax(1) == labels).sum()
    distributed.all_reduce(right)
    return int(right) / len(loader.dataset)


def main() -> None:
    arguments = parse_arguments()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    is_first = distributed.get_rank() == 0

    common: dict[str, Any] = dict(batch_size=arguments.batch_size, distributed=True, device=device)
    train = stoker.Loader(arguments.train, arguments.pipeline, shuffle=True, **common)
    val = stoker.Loader(arguments.val, arguments.val_pipeline, **common) if arguments.val else None
    classes = len(train.dataset.classes) or max(train.dataset.targets) + 1
    model = torchvision.models.get_model(arguments.model, num_classes=classes).to(device)
    rate = arguments.lr * distributed.get_world_size()
    optimizer = torch.optim.SGD(model.parameters(), rate, momentum=0.9, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, arguments.epochs)
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "loader": train}
    if arguments.checkpoint and arguments.checkpoint.exists():
        for name, state in torch.load(arguments.checkpoint, device).items():
            parts[name].load_state_dict(state)
    parallel = torch.nn.parallel.DistributedDataParallel(model)

    for epoch in range(train.epoch, arguments.epochs):
        start = time.perf_counter()
        model.train()
        for images, labels in train:
            loss = torch.nn.functional.cross_entropy(parallel(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()
        line = f"epoch {epoch + 1}  loss: {loss.item():.3f}"
        line += f"  ips: {len(train.dataset) / (time.perf_counter() - start):.1f}"
        if val is not None:
            line += f"  val accuracy: {100 * accuracy(model, val, device):.2f}%"
        if is_first:
            print(line, flush=True)
        if is_first and arguments.checkpoint:
            partial = Path(f"{arguments.checkpoint}.partial")
            torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
            partial.replace(arguments.checkpoint)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
