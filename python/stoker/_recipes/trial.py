"""Tries transforms on a made-up image, to learn what they give, move and cost."""

import contextlib
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._recipes.form import Form
from stoker._recipes.in_python import form_of, in_form, planes_of, seeded

_RUNS = 9
_ENOUGH_SECONDS = 0.2
_CELLS = 16


@dataclass
class Trial:
    """`gives` is None unless every run gave bytes, and `seconds` is None if a run failed."""

    gives: Form | None = None
    seconds: float | None = None
    draws_globally: bool = False


def _global_states() -> tuple[Any, ...]:
    numpy_state: Any = np.random.get_state()
    return random.getstate(), numpy_state[1].tobytes(), numpy_state[2]


@contextlib.contextmanager
def _draws_undone() -> Iterator[None]:
    states, torch = (random.getstate(), np.random.get_state()), sys.modules.get("torch")
    try:
        with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def try_out(transforms: Sequence[Callable[[Any], Any]], form: Form, size: tuple[int, int]) -> Trial:
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (size[1], size[0], form.channels), np.uint8)
    forms: set[Form | None] = set()
    times: list[float] = []
    with _draws_undone():
        before = _global_states()
        while len(times) < 2 or (len(times) < _RUNS and sum(times) < _ENOUGH_SECONDS):
            start = time.perf_counter()
            result = in_form(image.copy(), form)
            try:
                with seeded(rng):
                    for transform in transforms:
                        result = transform(result)
            except Exception:
                return Trial()  # the loop reports it, if it also fails on a real sample
            times.append(time.perf_counter() - start)
            forms.add(form_of(result, form.channels))
        gives = forms.pop() if len(forms) == 1 else None
        return Trial(gives, float(np.mean(times[1:])), _global_states() != before)


def _with_seed(transforms: Sequence[Callable[[Any], Any]], image: Any, seed: int) -> Any:
    """Returns [channels, height, width]."""
    random.seed(seed)
    np.random.seed(seed)
    with seeded(np.random.default_rng(seed)):
        for transform in transforms:
            image = transform(image)
    is_interleaved = isinstance(image, np.ndarray) and image.dtype == np.uint8
    return (image.transpose(2, 0, 1) if is_interleaved else planes_of(image)).astype(np.float32)


def _moves_a_mark(
    transforms: Sequence[Callable[[Any], Any]], form: Form, size: tuple[int, int]
) -> bool:
    """Whether a change to one cell of the image shows in another cell, and hardly in its own."""
    width, height = (side // _CELLS for side in size)
    plain = np.full((size[1], size[0], form.channels), 20, np.uint8)
    marked = plain.copy()
    marked[2 * height : 3 * height, 5 * width : 6 * width] = 160
    for seed in range(_RUNS):
        try:
            first, second = (
                _with_seed(transforms, in_form(image.copy(), form), seed)
                for image in (plain, marked)
            )
            change = np.abs(first - second).sum(0)[: _CELLS * height, : _CELLS * width]
        except Exception:
            return False  # it gives no image here, so only its name and its result's size can tell
        if first.shape[1:] != plain.shape[:2] or change.size == 0:
            return False
        cells = change.reshape(_CELLS, height, _CELLS, width).mean((1, 3))
        if cells[2, 5] < cells.max() / 4:
            return True
    return False


def first_to_move_pixels(
    transforms: Sequence[Callable[[Any], Any]], form: Form, size: tuple[int, int]
) -> int | None:
    """The place of the first transform that is seen to do so."""
    with _draws_undone():
        if not _moves_a_mark(transforms, form, size):
            return None
        shorter = range(len(transforms) - 1)
        movers = (last for last in shorter if _moves_a_mark(transforms[: last + 1], form, size))
        return next(movers, len(shorter))
