"""Makes a batch what a DataLoader would make of a transform's results."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from stoker import _core
from stoker._loading.batch import Batch
from stoker._recipes.in_python import RESULT
from stoker._recipes.nesting import is_one_tensor, nested


def _as_asked(result: Any, is_first: bool, dtype: str | None, channels_last: bool) -> Any:
    is_bytes = str(result.dtype).endswith("uint8")
    if not is_first and not is_bytes and "float" not in str(result.dtype):
        return result  # a mask or a size, and no picture
    if dtype == "uint8" and not is_bytes:
        raise _core.UsageError(
            f"dtype is uint8, but the transform ends in Python and gives {result.dtype}; "
            "leave dtype out"
        )
    if is_bytes and dtype not in (None, "uint8"):
        result = result / 255
    if isinstance(result, np.ndarray):
        result = result if dtype is None else result.astype(dtype)
        if channels_last and result.ndim == 4:
            return np.ascontiguousarray(result.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
        return result
    import torch

    result = result if dtype is None else result.to(getattr(torch, dtype))
    return (
        result.contiguous(memory_format=torch.channels_last)
        if channels_last and result.ndim == 4
        else result
    )


def _require_one_size(batch: Batch, path: str) -> None:
    sizes = [(placement.width, placement.height) for placement in batch.placements]
    for index, size in zip(batch.indices, sizes, strict=True):
        if size != sizes[0]:
            raise _core.UsageError(
                f"{path}: the transform gives {sizes[0][0]}x{sizes[0][1]} for record "
                f"{batch.indices[0]} and {size[0]}x{size[1]} for record {index}, which share a "
                "batch; make it give one size, as a crop does, or have them padded with "
                "stoker.Pipeline(transform).with_steps(stoker.steps.FormatPadding())"
            )


def _views_in(batch: Batch, path: str) -> tuple[Any, list[Any]]:
    nesting = json.loads(batch.texts[RESULT][0])
    views: list[Any] = []
    while (name := f"{RESULT}.{len(views)}") in batch.fields:
        views.append(batch.fields[name])
    # The placements tell the padding of one image or matrix from its values, and of nothing else.
    is_padded = any(f"{RESULT}.{number}_mask" in batch.fields for number in range(len(views)))
    sizes = (
        {(placement.width, placement.height) for placement in batch.placements} if is_padded else ()
    )
    is_explained = nesting == 0 and views[0].ndim <= 4 and len(sizes) > 1
    if len(set(batch.texts[RESULT])) > 1 or (is_padded and not is_explained):
        raise _core.UsageError(
            f"{path}: the transform's results differ in shape among the records "
            f"{batch.indices!r:.60}, which share a batch; make it give one shape, or use "
            "stoker.Dataset in a DataLoader with a collate_fn"
        )
    return nesting, views


def _like(images: Any, array: Any) -> Any:
    if isinstance(images, np.ndarray):
        return array
    import torch

    return torch.from_numpy(array).to(images.device)


def _without_results(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if not name.startswith(RESULT)}


def _with_nesting(batch: Batch, nesting: Any) -> Batch:
    if is_one_tensor(nesting):
        return replace(batch, images=nested(nesting, batch.views or [batch.images], {}), views=[])
    if "spatial_shapes" in nesting and "patch_valid" in batch.fields:  # as SigLIP 2 names them
        valid = batch.fields["patch_valid"]
        mask = valid.astype(np.int32) if isinstance(valid, np.ndarray) else valid.int()
        shapes = batch.fields["image_grid_thw"][:, 1:]
        batch.fields.update(pixel_attention_mask=mask, spatial_shapes=shapes)
    is_whole = batch.views or isinstance(nesting, dict)
    return replace(batch, _nesting=nesting) if is_whole else batch


def with_results(batch: Batch, dtype: str | None, channels_last: bool) -> Batch:
    """Puts what an Ending has made in the place of the images."""
    legend = batch._legend
    assert legend is not None
    if not legend.pads:
        _require_one_size(batch, legend.path)
    if RESULT in batch.texts:
        nesting, views = _views_in(batch, legend.path)
    elif legend.empty_result and not batch.indices:
        nesting, arrays = legend.empty_result
        views = [_like(batch.images, array) for array in arrays]
    else:
        return _with_nesting(batch, legend.nesting) if legend.nesting else batch
    views = [_as_asked(view, view is views[0], dtype, channels_last) for view in views]
    return replace(
        batch,
        images=views[0],
        views=views if nesting else [],
        _nesting=nesting or None,
        fields=_without_results(batch.fields),
        texts=_without_results(batch.texts),
        records=[_without_results(record) for record in batch.records],
    )
