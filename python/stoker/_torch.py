"""PyTorch's tensors and devices. Only its Python API is used, so a build serves every version."""

from typing import Any

import numpy as np
import torch

from stoker import _core
from stoker._batch import Batch, convert_tensors
from stoker._legend import Legend


def as_tensor(parts: tuple[Any, str, list[int], list[int]]) -> Any:
    """A view of the memory that the workers wrote."""
    memory, name, shape, strides = parts
    dtype = getattr(torch, name)
    if not isinstance(memory, np.ndarray):
        return memory.view(dtype).as_strided(shape, strides)
    if name == "bfloat16":
        return torch.from_numpy(memory.view(np.int16)).view(dtype)
    return torch.from_numpy(memory.view(name))  # NumPy has two 64-bit types, and torch takes one


def cuda_device(device: Any) -> Any:
    """With a definite index; None for the CPU."""
    device = torch.device(device)
    if device.type == "cpu":
        return None
    if device.type != "cuda":
        raise _core.UsageError(f"Stoker delivers to the CPU or CUDA, not to {device}")
    if not torch.cuda.is_available() or (device.index or 0) >= torch.cuda.device_count():
        raise _core.UsageError(f"PyTorch finds no CUDA device {device}; check nvidia-smi")
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def moved(batch: Batch, device: Any, dtype: Any, non_blocking: bool) -> Batch:
    if isinstance(device, torch.dtype):
        device, dtype = None, device

    def move(tensor: Any, dtype: Any = None) -> Any:
        if isinstance(tensor, np.ndarray):
            tensor = torch.from_numpy(tensor.view(tensor.dtype.name))
        return tensor.to(device=device, dtype=dtype, non_blocking=non_blocking)

    return convert_tensors(batch, lambda images: move(images, dtype), move)


def _from_zero_to_one(images: Any, legend: Legend) -> Any:
    if images.dtype == torch.uint8:
        images = images.float() / 255
    elif legend.mean is not None:
        mean, std = (
            torch.tensor(one, device=images.device).view(-1, 1, 1)
            for one in (legend.mean, legend.std)
        )
        images = images.float() * std + mean
    return images.flip(1) if legend.color == "bgr" else images


def for_detectors(batch: Batch) -> tuple[list[Any], list[dict[str, Any]]]:
    if batch.images is None or "boxes" not in batch.fields:
        raise _core.UsageError("a detector needs images and boxes, and the batch lacks one")
    batch, legend = moved(batch, None, None, False), batch._legend or Legend()
    pixels = _from_zero_to_one(batch.images, legend)
    images, targets = [], []
    for sample, own in enumerate(legend.box_fields(batch)):
        width, height = batch.placements[sample].width, batch.placements[sample].height
        images.append(pixels[sample, :, :height, :width])
        target = legend.unformatted(own, width, height)
        one_class = target["boxes"].new_zeros(len(target["boxes"]), dtype=torch.int64)
        target["labels"] = target.pop("box_labels", one_class) + 1
        if "image_id" in batch:
            target["image_id"] = batch["image_id"][sample]
        targets.append(target)
    return images, targets
