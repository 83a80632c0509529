"""The sequences that the core asks Python for: videos, and LeRobot's episodes."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stoker import _core
from stoker._packing import video
from stoker._packing.episodes import Episodes

_SPECIMENS = 8
_MOST_SIDE_BY_SIDE = 8
_WAITING_BYTES = 96 << 20

# A frame's key and its fields.
Frames = Iterator[tuple[str, dict[str, Any]]]


class _Decoding(threading.Thread):
    """Works through one sequence, a bounded way ahead of its reader."""

    def __init__(self, frames: Frames) -> None:
        super().__init__(name="stoker-video", daemon=True)
        self._frames = frames
        self._ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.abandoned = threading.Event()
        self.start()

    def run(self) -> None:
        try:
            for key, fields in self._frames:
                self._ready.put((key, fields))
                size = sum(getattr(value, "nbytes", 0) for value in fields.values())
                while (self._ready.qsize() - 1) * size > _WAITING_BYTES:
                    if self.abandoned.wait(0.005):
                        break
                if self.abandoned.is_set():
                    return
            self._ready.put(None)
        except Exception as error:
            self._ready.put(error)

    def __iter__(self) -> Frames:
        while (frame := self._ready.get()) is not None:
            if isinstance(frame, Exception):
                raise frame
            yield frame


@dataclass
class Sequences:
    """See DecodedSequences in the core."""

    schema: str
    lengths: list[int]
    specimens: list[dict[str, Any]]
    frames_of: Callable[[int], Frames]

    def read(self, numbers: Sequence[int]) -> Iterator[tuple[int, str, dict[str, Any], str]]:
        """Each frame's sequence, key and fields. A sequence's problem comes last, and ends it."""
        ahead = min(_core.default_pack_workers(), _MOST_SIDE_BY_SIDE)
        running: deque[_Decoding] = deque()
        try:
            for place, number in enumerate(numbers):
                for later in numbers[place + len(running) : place + ahead]:
                    running.append(_Decoding(self.frames_of(later)))
                try:
                    for key, fields in running[0]:
                        yield number, key, fields, ""
                except (ValueError, OSError) as error:
                    yield number, "", {}, str(error)
                running.popleft()
        finally:
            for decoding in running:
                decoding.abandoned.set()
                decoding.join()


def _spread(count: int) -> list[int]:
    return sorted({(2 * one + 1) * count // (2 * _SPECIMENS) for one in range(_SPECIMENS)})


def _videos(paths: list[Path]) -> Sequences:
    def frames_of(number: int) -> Frames:
        start, pixels_of = None, video.Converter()
        for index, (time, frame) in enumerate(video.frames_from(paths[number])):
            start = time if start is None else start
            place = {"frame_index": np.int64(index), "timestamp": np.float32(time - start)}
            yield f"{index:06}", {"image": pixels_of(frame), **place}

    counts, specimens = [], []
    for number in _spread(len(paths)):
        with suppress(ValueError):  # it is reported in its turn
            count, pixels = video.survey(paths[number])
            counts.append(count)
            specimens.append({"image": pixels})
    usual = round(sum(counts) / max(len(counts), 1))
    return Sequences("", [usual] * len(paths), specimens, frames_of)


def open_sequences(request: tuple[str, list[Path], str]) -> Sequences:
    format, paths, split = request
    if format == "videos":
        return _videos(paths)
    episodes = Episodes(paths[0], split)
    specimens = []
    for number in _spread(len(episodes.lengths)):
        with suppress(ValueError, OSError):
            specimens.append(episodes.specimen(number))
    return Sequences(episodes.schema(), episodes.lengths, specimens, episodes.frames_of)
