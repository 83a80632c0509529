"""PyTorch's tensors and devices. Only its Python API is used, so a build serves every version."""

from typing import Any

import numpy as np
import torch

from stoker import _core
from stoker._batch import Batch, convert_tensors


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
