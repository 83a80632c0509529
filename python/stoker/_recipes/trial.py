"""Tries transforms on a made-up image, to learn what they give and what they cost."""

import contextlib
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._recipes.form import Form
from stoker._recipes.in_python import form_of, in_form, seeded

_RUNS = 9
_ENOUGH_SECONDS = 0.2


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
