"""Reads a dataset of LeRobot's, in version 2 or 3. Each fault is a ValueError."""

import functools
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import _stoker_arrow
import numpy as np

from stoker._base.fields import Field
from stoker._packing import video


@dataclass
class _Episode:
    number: int
    length: int
    table: Path
    # Each camera's file, and the time at which the episode starts in it.
    videos: dict[str, tuple[Path, float]]


def _read_table(path: Path) -> Any:
    try:
        schema, batches = _stoker_arrow.open_file(path, [])
        import pyarrow

        return pyarrow.Table.from_batches(batches, schema)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _read_json(path: Path) -> Any:
    """The rows of a file of lines, or else its one value."""
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix == ".jsonl":
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        return json.loads(text)
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: it cannot be read ({error}); fetch it again") from error


def _pooled(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """The statistics of one feature over all episodes."""
    values = {name: np.array([part[name] for part in parts]) for name in parts[0]}
    counts = values["count"].ravel()
    mean = np.average(values["mean"], 0, counts)
    variance = np.average(values["std"] ** 2 + (values["mean"] - mean) ** 2, 0, counts)
    pooled = {"min": values["min"].min(0), "max": values["max"].max(0), "mean": mean}
    pooled.update(std=np.sqrt(variance), count=counts.sum(keepdims=True))
    return {name: value.tolist() for name, value in pooled.items()}


def _field_of(name: str, feature: dict[str, Any]) -> Field:
    if feature.get("info", {}).get("video.is_depth_map"):
        raise ValueError(
            f"{name!r} holds depths, which Stoker does not read; take it out of meta/info.json"
        )
    if feature["dtype"] in ("video", "image"):
        return Field(name, "image")
    if feature["dtype"] == "string":
        return Field(name, "text")
    shape = tuple(feature["shape"])
    return Field(name, dtype=feature["dtype"], shape=() if shape == (1,) else shape)


def _frames_at(path: Path, times: Any, fps: float) -> Iterator[Any]:
    """The pixels at each of these rising times."""
    try:
        frames, pixels_of = video.frames_from(path, times[0]), video.Converter()
        time, frame = next(frames)
        for wanted in times:
            while time < wanted - 0.5 / fps:
                time, frame = next(frames, (np.inf, None))
            if time > wanted + 0.5 / fps:
                raise ValueError(f"it has no frame at {wanted:.2f} s; fetch or record it again")
            yield pixels_of(frame)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


class Episodes:
    def __init__(self, root: Path, split: str) -> None:
        self._root, self._meta = root, root / "meta"
        self._info = _read_json(self._meta / "info.json")
        # Neighbouring episodes often share a file.
        self._table_in = functools.lru_cache(2)(_read_table)
        try:
            features = self._info["features"]
            self._fields = [_field_of(name, feature) for name, feature in features.items()]
            cameras = [name for name, feature in features.items() if feature["dtype"] == "video"]
            version = self._info["codebase_version"]
            if not version.startswith(("v2.", "v3.")):
                raise ValueError(f"it has LeRobot's version {version}; convert it to 2 or 3")
            read = self._read_v2 if version.startswith("v2.") else self._read_v3
            episodes, self._tasks = read(cameras)
            self._episodes = self._of_split(episodes, split)
        except (KeyError, IndexError, TypeError) as error:
            raise ValueError(f"its folder meta lacks {error}; fetch it again") from error
        self.lengths = [episode.length for episode in self._episodes]
        if not self.lengths:
            raise ValueError("it has no episodes; check its folder meta")

    def _path(self, template: str, **values: Any) -> Path:
        return self._root / str(self._info[template]).format(**values)

    def _read_v2(self, cameras: list[str]) -> tuple[list[_Episode], dict[int, str]]:
        episodes = []
        for row in _read_json(self._meta / "episodes.jsonl"):
            number = row["episode_index"]
            place = {"episode_index": number, "episode_chunk": number // self._info["chunks_size"]}
            videos = {
                one: (self._path("video_path", video_key=one, **place), 0.0) for one in cameras
            }
            episodes.append(
                _Episode(number, row["length"], self._path("data_path", **place), videos)
            )
        tasks = _read_json(self._meta / "tasks.jsonl")
        return episodes, {row["task_index"]: row["task"] for row in tasks}

    def _read_v3(self, cameras: list[str]) -> tuple[list[_Episode], dict[int, str]]:
        def place(row: dict[str, Any], start: str) -> dict[str, int]:
            return {name: row[f"{start}/{name}"] for name in ("chunk_index", "file_index")}

        episodes = []
        for path in sorted(self._meta.glob("episodes/*/*.parquet")):
            table = _read_table(path)
            wanted = [name for name in table.column_names if not name.startswith("stats/")]
            for row in table.select(wanted).to_pylist():
                videos = {
                    one: (
                        self._path("video_path", video_key=one, **place(row, f"videos/{one}")),
                        row[f"videos/{one}/from_timestamp"],
                    )
                    for one in cameras
                }
                data = self._path("data_path", **place(row, "data"))
                episodes.append(_Episode(row["episode_index"], row["length"], data, videos))
        tasks = _read_table(self._meta / "tasks.parquet").to_pydict()
        return episodes, dict(enumerate(tasks.get("task") or tasks["__index_level_0__"]))

    def _of_split(self, episodes: list[_Episode], split: str) -> list[_Episode]:
        splits = self._info.get("splits") or {}
        if split == "all" or (not split and len(splits) < 2):
            return episodes
        if split not in splits:
            raise ValueError(f"its splits are {', '.join(splits) or 'none'}; choose one, or all")
        first, end = map(int, splits[split].split(":"))
        return [episode for episode in episodes if first <= episode.number < end]

    def _statistics(self) -> Any:
        if (path := self._meta / "episodes_stats.jsonl").exists():
            rows = [row["stats"] for row in _read_json(path)]
            return {name: _pooled([row[name] for row in rows]) for name in rows[0]}
        return _read_json(path) if (path := self._meta / "stats.json").exists() else {}

    def schema(self) -> str:
        tasks = [self._tasks.get(number, "") for number in range(max(self._tasks, default=-1) + 1)]
        described = {"info": self._info, "stats": self._statistics(), "tasks": tasks}
        # JSON has no NaN, and Python's has.
        strict = json.loads(json.dumps(described), parse_constant=lambda name: None)
        own = [] if "task" in self._info["features"] else [Field("task", "text")]
        fields = list(map(asdict, [*self._fields, *own]))
        return json.dumps(
            {"fields": fields, "sequence": "episode_index", "metadata": json.dumps(strict)}
        )

    def specimen(self, place: int) -> dict[str, Any]:
        videos = self._episodes[place].videos
        return {name: video.survey(path)[1] for name, (path, _) in videos.items()}

    def _columns_of(self, episode: _Episode) -> dict[str, Any]:
        table = self._table_in(episode.table)
        needed = [field for field in self._fields if field.name not in episode.videos]
        if missing := {field.name for field in needed} - set(table.column_names):
            raise ValueError(
                f"{episode.table}: it lacks {', '.join(sorted(missing))}; fetch it again"
            )
        table = table.take(np.flatnonzero(table["episode_index"].to_numpy() == episode.number))
        if len(table) != episode.length:
            raise ValueError(
                f"{episode.table}: it has {len(table)} of its {episode.length} rows; fetch it again"
            )
        columns: dict[str, Any] = {}
        for field in needed:
            values = table[field.name].to_pylist()
            if field.type == "image":
                values = (one["bytes"] or (self._root / one["path"]).read_bytes() for one in values)
            elif field.type == "array":
                values = np.array(values, field.dtype).reshape(episode.length, *field.shape)
            columns[field.name] = values
        if unknown := set(columns["task_index"].tolist()) - self._tasks.keys():
            raise ValueError(f"its task {min(unknown)} is not listed in meta; add it there")
        columns.setdefault("task", [self._tasks[number] for number in columns["task_index"]])
        return columns

    def frames_of(self, place: int) -> Iterator[tuple[str, dict[str, Any]]]:
        episode = self._episodes[place]
        try:
            columns = self._columns_of(episode)
            for name, (path, start) in episode.videos.items():
                times = start + columns["timestamp"].astype(float)
                if len(times):  # a short video is found before any of the episode is written
                    next(_frames_at(path, times[-1:], self._info["fps"]), None)
                columns[name] = _frames_at(path, times, self._info["fps"])
            for index, row in enumerate(zip(*columns.values(), strict=False)):
                yield f"{episode.number:06}/{index:06}", dict(zip(columns, row, strict=True))
        except (ValueError, OSError) as error:
            raise ValueError(f"episode {episode.number}: {error}") from error
