"""PyTorch's tensors and devices. Only its Python API is used, so a build serves every version."""

from typing import Any

import numpy as np
import torch

from stoker import _core
from stoker._loading.contents import Contents, Some, convert_tensors
from stoker._loading.legend import Legend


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


def allocate_pinned(device: Any, size: int) -> Any:
    """On a worker's own current device it would make a context there."""
    with torch.cuda.device(device), torch.inference_mode(False):
        return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)


def moved(batch: Some, device: Any, dtype: Any, non_blocking: bool) -> Some:
    if isinstance(device, torch.dtype):
        device, dtype = None, device

    def move(tensor: Any, dtype: Any = None) -> Any:
        if isinstance(tensor, np.ndarray):
            tensor = torch.from_numpy(tensor.view(tensor.dtype.name))
        if not isinstance(tensor, torch.Tensor):  # the user has put it there
            return tensor
        return tensor.to(device=device, dtype=dtype, non_blocking=non_blocking)

    return convert_tensors(batch, lambda images: move(images, dtype), move)


def _from_zero_to_one(images: Any, legend: Legend) -> Any:
    if images.dtype == torch.uint8:
        images = images.float().div_(255)
    elif legend.mean is not None and (set(legend.mean), set(legend.std)) != ({0}, {1}):
        mean, std = (
            torch.tensor(one, dtype=torch.float32, device=images.device).view(-1, 1, 1)
            for one in (legend.mean, legend.std)
        )
        images = torch.addcmul(mean, images.float(), std)
    is_in_range = legend.is_scale_certain or ((images > -0.01) & (images < 1.01)).all()
    if images.ndim != 4 or images.shape[1] > 16 or not is_in_range:
        raise _core.UsageError(
            f"{legend.path}: the transform's result is no image [channels, height, width] from 0 "
            "to 1, even with its Normalize undone; leave the scaling to the detector"
        )
    return images.float().flip(1) if legend.color == "bgr" else images.float()


def _label_table(legend: Legend) -> Any:
    """The source's id of each label, at the label's place plus one."""
    if not legend.class_ids or min(legend.class_ids) < 0:
        raise _core.UsageError(
            f"{legend.path}: its source did not give every class a number, as COCO's files do; "
            "leave class_ids out"
        )
    return torch.tensor([0, *legend.class_ids])


def _target_of(fields: dict[str, Any]) -> dict[str, Any]:
    """Crowds are no objects to learn, and detectors refuse a box without area."""
    boxes = fields["boxes"]
    sides, zeros = boxes[:, 2:] - boxes[:, :2], boxes.new_zeros(len(boxes), dtype=torch.int64)
    target = {"area": sides.prod(1), "iscrowd": zeros, **fields}
    target["labels"] = target.pop("box_labels", zeros) + 1
    keep = (sides > 0).all(1) & (target["iscrowd"] == 0)
    return target if keep.all() else {name: values[keep] for name, values in target.items()}


def _image_ids(batch: Contents) -> list[Any]:
    if "image_id" not in batch.fields:
        return list(batch.texts.get("image_id", batch.indices))
    ids = batch.fields["image_id"].tolist()
    present = (
        batch.fields["image_id_mask"].tolist()
        if "image_id_mask" in batch.fields
        else [True] * len(ids)
    )
    return [int(one) if has_one else None for one, has_one in zip(ids, present, strict=True)]


def for_detectors(batch: Contents, class_ids: bool) -> tuple[list[Any], list[dict[str, Any]]]:
    if batch.images is None or "boxes" not in batch.fields:
        raise _core.UsageError("a detector needs images and boxes, and the batch lacks one")
    batch, legend = moved(batch, None, None, False), batch._legend or Legend()
    pixels = _from_zero_to_one(batch.images, legend)
    table = _label_table(legend).to(batch.fields["boxes"].device) if class_ids else None
    ids = _image_ids(batch)
    images, targets = [], []
    for sample, own in enumerate(legend.box_fields(batch.fields, len(batch.images))):
        width, height = batch.placements[sample].width, batch.placements[sample].height
        images.append(pixels[sample, :, :height, :width])
        target = _target_of(legend.unformatted(own, width, height))
        if table is not None:
            target["labels"] = table[target["labels"]]
        targets.append({**target, "image_id": ids[sample]})
    return images, targets
