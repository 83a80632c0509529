"""A Pillow image that is decoded only when its pixels are needed, and then only as far as it shows.

Its crops, resizes and flips give further such images. Any other use draws it, with the bytes that
Pillow would give, and turns it into a plain Image.
"""

import functools
import io
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from stoker import _core

Move = tuple[str, list[int]]
# From Pillow's numbers to the core's.
_FILTERS = {0: 0, 2: 1, 3: 2, 1: 3}
_LONGEST_SIDE = 65535
# The attributes in which Pillow's versions keep the pixels.
_NEEDED = ("_im", "im")


class File:
    """An image's bytes. `guarded` runs a function of them, and names the record if that fails."""

    def __init__(self, data: bytes, guarded: Callable[[Callable[[], Any]], Any]) -> None:
        self._data, self._guarded = data, guarded
        width, height, self._has_tiles = guarded(lambda: _core.describe_image(data))
        self.size = width, height
        self._was_drawn = False
        self._whole: Image.Image | None = None

    def draw(self, moves: list[Move]) -> Any:
        """A read-only array. A file without tiles is decoded at most twice, for all its crops."""
        if self._was_drawn and not self._has_tiles:
            self._whole = self._whole or Image.fromarray(self._decoded([]))
            return np.asarray(functools.reduce(_moved, moves, self._whole))
        self._was_drawn = True
        return self._decoded(moves)

    def _decoded(self, moves: list[Move]) -> Any:
        pixels = self._guarded(lambda: _core.draw_image(self._data, moves))
        pixels.flags.writeable = False
        return pixels


def _moved(image: Image.Image, move: Move) -> Image.Image:
    name, numbers = move
    if name == "flip":
        return image.transpose(Image.Transpose(numbers[0]))
    if name == "crop":
        return image.crop((numbers[0], numbers[1], numbers[2], numbers[3]))
    theirs = next(number for number, ours in _FILTERS.items() if ours == numbers[2])
    return image.resize((numbers[0], numbers[1]), theirs)


def _at_once(height: int, size: Sequence[int], shape: int) -> list[Move]:
    return [("resize", [*size, shape])]


def _across_first(height: int, size: Sequence[int], shape: int) -> list[Move]:
    return [("resize", [size[0], height, shape]), ("resize", [*size, shape])]


@functools.cache
def _pillows_way_to_resize() -> Callable[[int, Sequence[int], int], list[Move]] | None:
    """Its versions differ in which axis comes first. None if it rounds in yet another way."""
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 30, 3), np.uint8))
    file = io.BytesIO()
    noise.save(file, "PPM")
    trials = list(itertools.product([(29, 11), (11, 29), (41, 17), (50, 50)], _FILTERS.items()))
    for way in (_at_once, _across_first):
        if all(
            np.array_equal(
                _core.draw_image(file.getvalue(), way(40, size, ours)),
                np.asarray(noise.resize(size, theirs)),
            )
            for size, (theirs, ours) in trials
        ):
            return way
    return None


def _are_sides(*lengths: Any) -> bool:
    return all(isinstance(one, int | np.integer) and 0 < one <= _LONGEST_SIDE for one in lengths)


class _LikeImage(type):
    """Lets a table that goes by exact types, such as torchvision's `fill`, find Image's entry."""

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is Image.Image

    def __hash__(cls) -> int:
        return hash(Image.Image)


class LazyImage(Image.Image, metaclass=_LikeImage):
    _file: File
    _moves: list[Move]

    def __init__(self, file: File, moves: list[Move], size: tuple[int, int]) -> None:
        vars(self).update(vars(Image.Image()), _mode="RGB", _size=size, _file=file, _moves=moves)
        for name in _NEEDED:
            vars(self).pop(name, None)

    @functools.cached_property
    def _pixels(self) -> Any:
        return self._file.draw(self._moves)

    def _drawn(self) -> Image.Image:
        """Becomes a plain image."""
        drawn = Image.fromarray(self._pixels)
        state = {**vars(drawn), **vars(self)}
        vars(self).update(state)
        self.__class__ = Image.Image  # type: ignore[assignment]
        for name in ("_file", "_moves", "_pixels"):
            del vars(self)[name]
        return self

    def _after(self, size: tuple[int, int], *moves: Move) -> Image.Image:
        result = LazyImage(self._file, [*self._moves, *moves], (int(size[0]), int(size[1])))
        result.info = self.info.copy()
        return result

    def __getattr__(self, name: str) -> Any:
        if name not in _NEEDED:
            raise AttributeError(name)
        return getattr(self._drawn(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self._drawn() if name in _NEEDED else self, name, value)

    def load(self) -> Any:
        return self._drawn().load()

    def copy(self) -> Image.Image:
        return self._after(self.size)

    __copy__ = copy

    def convert(self, mode: Any = None, *arguments: Any, **named: Any) -> Image.Image:
        if mode == "RGB" and not arguments and not named:
            return self.copy()
        return self._drawn().convert(mode, *arguments, **named)

    def crop(self, box: Any = None) -> Image.Image:
        edges = [0, 0, *self.size] if box is None else [int(round(edge)) for edge in box]
        left, top, right, bottom = edges
        if not _are_sides(right - left, bottom - top, abs(left) + 1, abs(top) + 1):
            return self._drawn().crop(box)
        return self._after((right - left, bottom - top), ("crop", edges))

    def resize(
        self, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
    ) -> Image.Image:
        shape = _FILTERS.get(Image.Resampling.BICUBIC if resample is None else resample)
        is_plain = box is None and reducing_gap is None and len(size) == 2 and _are_sides(*size)
        way = _pillows_way_to_resize()
        if shape is None or way is None or not is_plain:
            return self._drawn().resize(size, resample, box, reducing_gap)
        return self._after(size, *way(self.height, list(map(int, size)), shape))

    def transpose(self, method: Any) -> Image.Image:
        if method not in (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM):
            return self._drawn().transpose(method)
        return self._after(self.size, ("flip", [int(method)]))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        pixels = self._pixels
        return {"version": 3, "shape": pixels.shape, "typestr": "|u1", "data": pixels}

    def __eq__(self, other: object) -> bool:
        return self._drawn() == other

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._drawn().__reduce_ex__(protocol)
