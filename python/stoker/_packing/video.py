"""Decodes a video with PyAV. Each fault is a ValueError that has the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container, and its video stream."""
    try:
        import av
    except ImportError as error:
        raise ImportError("reading videos needs PyAV; run pip install av pyarrow") from error
    try:
        # A file may be a playlist, whose entries must not be fetched.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ValueError("it has no video stream; leave it out")
            stream = container.streams.best("video")
            stream.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        raise ValueError(f"it cannot be read ({error.strerror}); fetch it again") from error


def _seconds(container: Any, stream: Any) -> float:
    """By its header, or 0."""
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return float(container.duration or 0) / 1e6


class Converter:
    """Turns frames upright and into RGB. Unlike a frame's own method, a filter heeds the file's
    colour matrix in every version of PyAV."""

    def __init__(self) -> None:
        self._form: dict[str, Any] = {}
        self._graph: Any = None

    def __call__(self, frame: Any) -> Any:
        import av

        form = {"width": frame.width, "height": frame.height, "format": frame.format.name}
        if form != self._form:
            graph = av.filter.Graph()
            source = graph.add_buffer(**form, time_base=frame.time_base)
            graph.link_nodes(source, graph.add("format", "rgb24"), graph.add("buffersink"))
            graph.configure()
            self._form, self._graph = form, graph
        self._graph.push(frame)
        pixels = self._graph.pull().to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def frames_from(path: Path, start: float = 0) -> Iterator[tuple[float, Any]]:
    """Each frame with its time, from the last key frame before `start` on."""
    with _opened(path) as (container, stream):
        if start > 0:
            container.seek(int(start / stream.time_base), stream=stream)
        rate, time = float(stream.average_rate or 25), None
        for number, frame in enumerate(container.decode(stream)):
            time = frame.time if frame.time is not None else number / rate
            yield time, frame
        # A decoder ends quietly where a file is cut off.
        declared = stream.frames / rate if stream.frames else _seconds(container, stream)
        first = float((stream.start_time or 0) * stream.time_base)
        if time is None or (time - first + 1 / rate < declared - max(1, 0.1 * declared)):
            raise ValueError(
                f"it ends after {time or 0:.1f} of its {declared:.1f} s; fetch it again"
            )


def survey(path: Path) -> tuple[int, Any]:
    """About how many frames it has, and the pixels of one near its middle."""
    with _opened(path) as (container, stream):
        seconds = _seconds(container, stream)
        count = stream.frames or round(seconds * float(stream.average_rate or 25))
    return count, Converter()(next(frames_from(path, seconds / 2))[1])
