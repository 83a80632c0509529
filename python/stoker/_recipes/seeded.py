"""Gives torch's random functions a generator of their own, on one thread.

Transforms draw from torch's global generator, which the loader's threads would share with each
other and with the training loop.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_DRAWING = frozenset(
    [
        "rand",
        "randn",
        "randint",
        "randperm",
        "normal",
        "bernoulli",
        "multinomial",
        "poisson",
        "uniform_",
        "normal_",
        "random_",
        "bernoulli_",
        "exponential_",
        "cauchy_",
        "geometric_",
        "log_normal_",
        "_standard_gamma",
        "_sample_dirichlet",
    ]
)
_DRAWING_ALIKE = {"rand_like": "uniform_", "randn_like": "normal_"}


class SeededTorch(TorchFunctionMode):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if kwargs.get("generator") is None:
            if name in _DRAWING_ALIKE:
                empty = torch.empty_like(*args, **kwargs)
                return getattr(empty, _DRAWING_ALIKE[name])(generator=self._generator)
            if name in _DRAWING:
                kwargs = {**kwargs, "generator": self._generator}
        return function(*args, **kwargs)
