"""Steps that run a Python function. The loader's threads call `run`, each taking the GIL."""

import atexit
import contextlib
import functools
import itertools
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from stoker import _core
from stoker._base.fields import BUILT_IN, Field
from stoker._base.generators import generators_of, seed_all, seeded
from stoker._recipes.albumentations_step import Albumentations
from stoker._recipes.effects import TransformStep, is_albumentations
from stoker._recipes.processes import Processes, is_worker_process
from stoker._recipes.record import Record, changes

Function = Callable[[Any, Record, np.random.Generator], Any]

_KEPT_ERRORS = 64
_numbers = itertools.count()
# A step lives for as long as a Pipeline holds it.
_steps: "weakref.WeakValueDictionary[int, PythonStep]" = weakref.WeakValueDictionary()
_released_later: list[object] = []

atexit.register(_core.end_python_steps)


def custom(
    function: Function, *, adds: Sequence[Field | str] = (), pixels: bool = True
) -> dict[str, Any]:
    """A step that calls `function(image, record, rng)` for each sample, from several threads.

    The image is [height, width, channels], as the steps before have left it, and so is each layer
    in the record. The function returns the new image, or None if it has changed it in place or not
    at all. It may change the record's fields and add others. `rng` is a NumPy generator that
    depends only on the loader's seed, the epoch and the sample's position. A function that moves
    pixels must move the annotations too. An Albumentations Compose may stand for the function.

    adds: These fields are declared, as per-box and built-in ones must be. A built-in one may be
        given by its name.
    pixels: If False, the image is None, and only what later steps keep is decoded. The function may
        then return a crop, as (x, y, width, height).
    """
    if not callable(function):
        raise _core.UsageError(f"stoker.custom takes a function, not {function!r}")
    return {"step": "custom", "function": function, "adds": list(adds), "pixels": pixels}


def _declared(field: Field | str) -> Field:
    if isinstance(field, Field):
        return field
    if field in BUILT_IN and -1 not in BUILT_IN[field].shape[1:]:
        return BUILT_IN[field]
    raise _core.UsageError(f"{field!r} in adds is no built-in field; give a stoker.Field for it")


class PythonStep:
    """A custom step, under the number by which the core calls it."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        unknown = set(entry) - {"step", "function", "adds", "pixels"}
        if unknown or "function" not in entry:
            raise _core.UsageError("a custom step has no JSON form; make it with stoker.custom()")
        self.entry = custom(**{name: entry[name] for name in entry if name != "step"})
        function = entry["function"]
        self.function: Any = Albumentations(function) if is_albumentations(function) else function
        self.is_transform = isinstance(self.function, TransformStep)
        self.processes: Processes | None = None
        self.errors: dict[int, BaseException] = {}
        self.number = next(_numbers)
        _steps[self.number] = self

    @functools.cached_property
    def _generators(self) -> list[Any]:
        return generators_of(self.function)

    def call(self, image: Any, record: Record, seed: int) -> tuple[Any, Any, dict[str, Any]]:
        """Returns the image, the crop and the changed fields."""
        before = dict(record)
        if self.is_transform and is_worker_process():  # no one else draws there
            seed_all(np.random.SeedSequence(seed), self._generators)
            result = self.function(image, record)
        elif self.is_transform:
            with seeded(np.random.SeedSequence(seed), self._generators):
                result = self.function(image, record)
        else:
            result = self.function(image, record, np.random.default_rng(seed))
        if image is None:
            return None, _crop(result), changes(before, record, (before["width"], before["height"]))
        image = image if result is None else _pixels(result, image.dtype)
        return image, None, changes(before, record, (image.shape[1], image.shape[0]))


def _crop(result: Any) -> list[int] | None:
    if result is None:
        return None
    if np.shape(result) != (4,) or np.asarray(result).dtype.kind not in "iu":
        raise _core.UsageError(
            "with pixels=False, return None or four integers: x, y, width, height"
        )
    return [min(max(operator.index(value), -(1 << 30)), 1 << 30) for value in result]


def _pixels(result: Any, dtype: Any) -> Any:
    image = None if isinstance(result, tuple | dict) else np.asarray(result)
    if image is None or image.dtype != dtype or image.ndim not in (2, 3):
        found = type(result).__name__ if image is None else f"{image.dtype} {list(image.shape)}"
        raise _core.UsageError(
            f"it returned a {found}; return {dtype} [height, width, channels] alone, change "
            "the record in place, and leave floats to a normalize step"
        )
    return np.ascontiguousarray(np.atleast_3d(image))


@functools.lru_cache(maxsize=64)
def _by_name(described: tuple[Any, ...]) -> dict[str, Field]:
    return {arguments[0]: Field(*arguments) for arguments in described}


def describe(number: int) -> tuple[bool, list[Field], bool, bool]:
    """Whether it takes pixels, what it declares, and whether it needs masks and moves pixels."""
    step = _steps[number]
    adds = [_declared(field) for field in step.entry["adds"]]
    moves = step.is_transform and step.function.moves_pixels
    return bool(step.entry["pixels"]), adds, not step.is_transform, moves


def _call(number: int, image: Any, values: dict[str, Any], fields: list[Any], seed: int) -> Any:
    return _steps[number].call(image, Record(values, _by_name(tuple(fields))), seed)


def start_processes(steps: Iterable[PythonStep]) -> None:
    """From now on the transforms among these steps run in copies of the program as it is now.

    Threads would share a transform's state, and the global generators with the training loop.
    """
    transforms = [step for step in steps if step.is_transform]
    processes = Processes(_call) if transforms else None
    for step in transforms:
        step.processes = processes


def run(arguments: tuple[int, Any, dict[str, Any], list[Any], int]) -> tuple[Any, ...]:
    """Returns what PythonStep.call does, or a message and the token of the exception."""
    step, values = _steps[arguments[0]], arguments[2]
    call = step.processes if step.processes and step.processes.owner == os.getpid() else _call
    try:
        return tuple(call(*arguments))
    except BaseException as error:
        is_main = threading.get_ident() == threading.main_thread().ident
        if is_main and not isinstance(error, Exception):
            raise  # Ctrl-C, or a signal handler's exit, is no failure of the step
        token = next(_numbers)
        step.errors[token] = error
        for old in list(step.errors)[:-_KEPT_ERRORS]:
            step.errors.pop(old, None)
        name = getattr(step.function, "__name__", type(step.function).__name__)
        return f"in the Python step {name}, on record {values['key']!r}: {error}", token


def error_for(number: int, token: int, message: str) -> BaseException:
    """The exception for the loop: of the original's type where that can carry the message."""
    original = _steps[number].errors.get(token) if number in _steps else None
    if original is not None and not isinstance(original, Exception):
        return original
    error: BaseException = _core.Error(message)
    # StopIteration would end the epoch without a word.
    if original is not None and not isinstance(original, StopIteration):
        with contextlib.suppress(Exception):
            alike = type(original)(message)
            error = alike if "Python step" in str(alike) else error
    error.__cause__ = original
    return error


def release_later(core_loader: object) -> None:
    """Python's collector may run within a step, where a loader would wait for its own thread."""
    if _core.in_python_step():
        _released_later.append(core_loader)
    else:
        _released_later.clear()
