"""Puts what an Ending has made in the place of a batch's images."""

from dataclasses import replace
from typing import Any

import numpy as np

from stoker import _core
from stoker._batch import Batch
from stoker._recipes.in_python import RESULT


def _as_asked(result: Any, dtype: str | None, channels_last: bool) -> Any:
    if dtype == "uint8" and not str(result.dtype).endswith("uint8"):
        raise _core.UsageError(
            f"dtype is uint8, but the transform ends in Python and gives {result.dtype}; "
            "leave dtype out"
        )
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


def with_results(batch: Batch, dtype: str | None, channels_last: bool) -> Batch:
    fields = {name: value for name, value in batch.fields.items() if not name.startswith(RESULT)}
    if len(fields) == len(batch.fields):
        return batch
    if RESULT in batch.fields:
        return replace(
            batch,
            _legend=None,
            images=_as_asked(batch.fields[RESULT], dtype, channels_last),
            fields=fields,
        )
    views: list[Any] = []
    while (name := f"{RESULT}.{len(views)}") in batch.fields:
        views.append(_as_asked(batch.fields[name], dtype, channels_last))
    return replace(batch, _legend=None, images=views[0], views=views, fields=fields)
