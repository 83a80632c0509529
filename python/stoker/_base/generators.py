"""Seeds the random generators that the user's code draws from, for one piece of work."""

import contextlib
import functools
import gc
import os
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

# Held while the global generators are seeded, since they are the whole process's.
DRAWING = threading.RLock()
os.register_at_fork(after_in_child=DRAWING._at_fork_reinit)  # type: ignore[attr-defined]

_SEEDS = (1 << 63) - 1
_MOST_OBJECTS = 20_000


def draw_seed(generator: Any = None) -> int:
    """By default from the one that a DataLoader seeds in a worker, and torch.manual_seed() sets.

    Without torch it is Python's, which unlike NumPy's is seeded anew in a forked child.
    """
    torch = sys.modules.get("torch")
    if torch is None:
        return random.randrange(_SEEDS)
    device = "cpu" if generator is None else generator.device
    return int(torch.randint(_SEEDS, (), generator=generator, device=device).item())


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        getattr(generator, "manual_seed", generator.seed)(seed)


def _restorer(generator: Any) -> Callable[[], None]:
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        return functools.partial(setattr, bits, "state", bits.state)
    if hasattr(generator, "getstate"):
        return functools.partial(generator.setstate, generator.getstate())
    return functools.partial(generator.set_state, generator.get_state())


def _with_globals(others: Sequence[Any]) -> list[Any]:
    torch = sys.modules.get("torch")
    return [random, np.random, torch and torch.default_generator, *others]


def seed_all(seeds: np.random.SeedSequence, others: Sequence[Any] = ()) -> None:
    """Seeds those of Python, NumPy and torch's CPU, and the others."""
    generators = _with_globals(others)
    for generator, seed in zip(
        generators, seeds.generate_state(len(generators)).tolist(), strict=True
    ):
        if generator is not None:
            _seed(generator, seed)


@contextlib.contextmanager
def seeded(seeds: np.random.SeedSequence, others: Sequence[Any] = ()) -> Iterator[None]:
    """The same for one piece of work, after which they are as they were."""
    with DRAWING, contextlib.ExitStack() as afterwards:
        for generator in _with_globals(others):
            if generator is not None:
                afterwards.callback(_restorer(generator))
        seed_all(seeds, others)
        yield


def global_state() -> bytes:
    """This changes with each draw from the generators of Python, NumPy and torch's CPU."""
    torch = sys.modules.get("torch")
    return pickle.dumps(
        [random.getstate(), np.random.get_state(), torch and torch.get_rng_state().numpy()]
    )


def _is_generator(value: Any) -> bool:
    torch = sys.modules.get("torch")
    if torch is not None and type(value) is torch.Generator:
        return bool(value.device.type == "cpu")
    return type(value) in (random.Random, np.random.RandomState, np.random.Generator)


def _used_by(value: Any) -> Iterable[Any]:
    if isinstance(value, FunctionType):
        named = map(value.__globals__.get, value.__code__.co_names)
        return [value.__closure__, value.__defaults__, *named]
    methods = [getattr(type(value), name, None) for name in ("__call__", "forward", "transform")]
    return [*gc.get_referents(value), *(one for one in methods if isinstance(one, FunctionType))]


def generators_of(code: Any) -> list[Any]:
    """Those in its attributes, its closures and the globals that it names, at any depth."""
    reached, seen = [code], {id(code)}
    for outer in reached:
        for inner in _used_by(outer) if len(reached) < _MOST_OBJECTS else ():
            is_passed_over = issubclass(type(inner), type | ModuleType | str | bytes | int | float)
            if not is_passed_over and id(inner) not in seen:
                seen.add(id(inner))
                reached.append(inner)
    return list(filter(_is_generator, reached))
