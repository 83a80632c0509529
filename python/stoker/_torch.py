"""All that uses PyTorch, through its Python API alone, so that one build serves every version."""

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


def normalize(pixels: Any, scale: Any, bias: Any, dtype: Any) -> Any:
    """Rounds as the workers' own conversion does."""
    return pixels.to(torch.float32).mul_(scale).add_(bias).to(dtype)


def affine_of(steps: list[dict[str, Any]]) -> tuple[Any, Any]:
    """What a pixel is multiplied by, and what is then added."""
    last = next((one for one in steps if one["step"] == "normalize"), {"mean": [0], "std": [1]})
    mean, std = (torch.tensor(last[name], dtype=torch.float64) for name in ("mean", "std"))
    return (1 / (255 * std)).float().view(-1, 1, 1), (-mean / std).float().view(-1, 1, 1)


class Uploader:
    """Copies batches to a GPU on a side stream, and normalises them there."""

    def __init__(self, device: Any, steps: list[dict[str, Any]], dtype: str) -> None:
        self._device = device
        self._dtype = getattr(torch, dtype)
        self._stream = torch.cuda.Stream(device, priority=-1)
        with torch.cuda.stream(self._stream):
            self._affine = [values.to(device) for values in affine_of(steps)]

    def allocate(self, size: int) -> Any:
        with torch.cuda.device(self._device):  # pinning on another would make a context there
            return torch.empty(size, dtype=torch.uint8, pin_memory=True)

    def start(self, batch: Batch) -> tuple[Batch, Any]:
        def copy(tensor: Any) -> Any:
            pinned = tensor if tensor.is_pinned() else tensor.pin_memory()
            return pinned.to(self._device, non_blocking=True)

        def copy_images(images: Any) -> Any:
            if self._dtype == torch.uint8:
                return copy(images)
            return normalize(copy(images), self._affine[0], self._affine[1], self._dtype)

        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            return convert_tensors(batch, copy_images, copy), self._stream.record_event()

    def finish(self, started: tuple[Batch, Any]) -> Batch:
        """Makes what start() gave safe to use on the stream that is current now."""
        batch, done = started
        current = torch.cuda.current_stream(self._device)
        current.wait_event(done)

        def mark(tensor: Any) -> Any:
            tensor.record_stream(current)  # else a later upload could get its memory too early
            return tensor

        return convert_tensors(batch, mark, mark)
