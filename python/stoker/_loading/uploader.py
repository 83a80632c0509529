"""The way from a loader's pinned batches to the caller's stream.

src/torch/uploader.h describes it; this does the same through PyTorch's Python API.
"""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import torch

from stoker import _core
from stoker._loading.batch import Batch
from stoker._loading.contents import convert_tensors
from stoker._loading.tensors import allocate_pinned
from stoker._recipes.pipeline import Pipeline


def may_fuse(scale_and_bias: Any, dtype: Any) -> bool:
    """Whether every pixel gets the same bits in this dtype if the product is not rounded."""
    scale, bias = scale_and_bias
    pixels = torch.arange(256, dtype=torch.float32, device="cpu")
    fused = (pixels.double() * scale + bias).float()
    return bool(torch.equal(fused.to(dtype), (pixels * scale + bias).to(dtype)))


def normalize(pixels: Any, scale_and_bias: Any, dtype: Any, fuses: bool) -> Any:
    """Gives the bits of the workers' own conversion, which rounds the product to float32 first.

    Where may_fuse() holds, as it mostly does for 16 bits, that takes one pass. Otherwise a 16-bit
    type takes another buffer, which bands of rows keep small.
    """
    if pixels.ndim == 5:
        frames = normalize(pixels.flatten(0, 1), scale_and_bias, dtype, fuses)
        return frames.unflatten(0, pixels.shape[:2])
    scale, bias = scale_and_bias[:, : pixels.size(1)]
    out = torch.empty_like(pixels, dtype=dtype)
    if fuses:
        return torch.addcmul(bias, pixels, scale, out=out)
    in_place = dtype == torch.float32
    sources, targets = (tensor.chunk(1 if in_place else 4, 2) for tensor in (pixels, out))
    spare = out if in_place else torch.empty_like(sources[0], dtype=torch.float32)
    for source, target in zip(sources, targets, strict=True):
        scaled = torch.mul(source, scale, out=spare.narrow(2, 0, source.size(2)))
        torch.add(scaled, bias, out=target)
    return out


def _clear_padding(batch: Batch) -> None:
    for camera, view, row, width, height in batch._padded:
        pictures = batch.fields[camera] if camera else batch.views[view] if view else batch.images
        own = pictures[divmod(row, pictures.size(1)) if pictures.ndim == 5 else row]
        if height < own.size(-2):
            own[..., height:, :].zero_()
        if width < own.size(-1):
            own[..., width:].zero_()


@functools.cache
def _side_stream(device: Any) -> Any:
    """All loaders share it, since PyTorch gives a cached block only to its first stream."""
    return torch.cuda.Stream(device, priority=-1)


class Uploader:
    """Copies batches to a GPU on a side stream, and normalises them there."""

    def __init__(self, device: Any, pipeline: Pipeline, dtype: str | None) -> None:
        """Without a dtype, images are float32 if the steps normalise, and else uint8."""
        self._device, self._asked_dtype = device, dtype
        self._lock = threading.RLock()
        # Held while a batch is normalised, and while the loader's pipeline changes.
        self._pipeline_lock = threading.RLock()
        # The streams that have been given a batch since hold_back() last ran.
        self._users: deque[Any] = deque()
        # The ends of the caller's steps that the GPU may not have reached, the oldest first.
        self._steps: deque[Any] = deque()
        with self._own_settings():
            self._stream = _side_stream(device)
        self._convert, self._clears_padding = self._conversion(pipeline)

    def _conversion(self, pipeline: Pipeline) -> tuple[Callable[[Any], Any], bool]:
        """What becomes of pixels that are on the GPU, and whether padding is then cleared."""
        format = _core.OutputFormat(pipeline._core, self._asked_dtype)
        dtype, to_zero = getattr(torch, format.dtype), format.pads_to_zero
        if dtype == torch.uint8 or not format.converts_on_gpu:
            return lambda pixels: pixels, False
        values = torch.tensor(format.scale_and_bias, dtype=torch.float32, device="cpu")[
            ..., None, None
        ]
        fuses = may_fuse(values, dtype)
        with self._own_settings(), torch.cuda.stream(self._stream):
            on_gpu = self._copy(values)
        return lambda pixels: normalize(pixels, on_gpu, dtype, fuses), to_zero

    def follow(self, pipeline: Pipeline, change_loader: Callable[[], None]) -> None:
        """Changes to this pipeline together with the loader, so that no batch gets a mixture."""
        conversion = self._conversion(pipeline)
        with self._pipeline_lock:
            change_loader()
            self._convert, self._clears_padding = conversion

    @contextlib.contextmanager
    def _own_settings(self) -> Iterator[None]:
        """Sets aside two of the caller's settings.

        Working on its current device would make a context there. And the step that gets a batch
        may need gradients, although the one during which it is uploaded does not.
        """
        with torch.cuda.device(self._device), torch.inference_mode(False):
            yield

    def allocate(self, size: int) -> Any:
        return allocate_pinned(self._device, size)

    def _copy(self, tensor: Any) -> Any:
        pinned = tensor if tensor.is_pinned() else tensor.pin_memory()
        return pinned.to(self._device, non_blocking=True)

    def _copy_images(self, images: Any) -> Any:
        return self._convert(self._copy(images))

    def start(self, batch: Batch) -> tuple[Batch, Any]:
        with self._pipeline_lock, self._own_settings(), torch.cuda.stream(self._stream):
            uploaded = convert_tensors(batch, self._copy_images, self._copy)
            if self._clears_padding:
                _clear_padding(uploaded)
            return uploaded, self._stream.record_event()

    def finish(self, started: tuple[Batch, Any]) -> Batch:
        """Makes what start() gave safe to use on the stream that is current now."""
        batch, done = started
        current = torch.cuda.current_stream(self._device)
        current.wait_event(done)
        self._users.append(current)

        def mark(tensor: Any) -> Any:
            tensor.record_stream(current)  # else a later upload could get its memory too early
            return tensor

        return convert_tensors(batch, mark, mark)

    def hold_back(self) -> None:
        """Waits until the GPU has finished the step before last."""
        with self._lock, torch.cuda.device(self._device):
            while self._users:
                # Without `blocking`, waiting for it would spin, and take a core from the workers.
                end = torch.cuda.Event(blocking=True)
                self._steps.append(self._users.popleft().record_event(end))
            while len(self._steps) > 1:
                self._steps.popleft().synchronize()
