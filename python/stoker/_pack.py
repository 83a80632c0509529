"""folder2lmdb as a function."""

import os
import pathlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from stoker import _core
from stoker._numbers import kept_classes
from stoker._origin import Path


@dataclass(frozen=True)
class FileKind:
    """The files of a source that have one extension, with the path of one within the source."""

    extension: str
    count: int
    example: pathlib.Path


@dataclass(frozen=True)
class PackSummary:
    output: pathlib.Path
    format: str
    records: int
    skipped: int
    resumed: int
    indexed: int
    boxes: int
    file_bytes: int
    left_out: int = 0
    slow: int = 0
    """This many records would load about `slowdown` times as fast if packed with fast=True."""
    slowdown: float = 1
    read: tuple[FileKind, ...] = ()
    """The files of a folder that the records were made from."""
    unread: tuple[FileKind, ...] = ()
    """The other files of a folder or of an archive of images, but for those of other splits."""


def _kinds(counted: list[tuple[int, pathlib.Path]]) -> tuple[FileKind, ...]:
    return tuple(FileKind(example.suffix.lower(), count, example) for count, example in counted)


def pack(
    source: Path,
    output: Path,
    *,
    format: str | None = None,
    images: Path | None = None,
    masks: Path | None = None,
    split: str | None = None,
    columns: Sequence[str] | None = None,
    map: Mapping[str, str | Sequence[str]] | None = None,
    box_format: str | None = None,
    decimal: str | None = None,
    classes: Path | None = None,
    on_error: Literal["fail", "skip"] = "fail",
    workers: int | None = None,
    layout: Literal["stoker", "pickle"] = "stoker",
    shuffle: bool = False,
    shard: tuple[int, int] = (0, 1),
    resume: bool = False,
    overwrite: bool = False,
    index: bool = True,
    baseline: bool = False,
    max_side: int = 0,
    quality: int = 0,
    encoding: str | None = None,
    keep_classes: Sequence[str] | Mapping[str, str] | None = None,
    fast: bool = False,
    layers: Mapping[str, Path | None] | Sequence[str] | None = None,
    gather: bool = False,
    keypoint_pairs: Sequence[tuple[str | int, str | int] | str] | None = None,
) -> PackSummary:
    """Packs a source of any supported format. The options are those of folder2lmdb.

    `map={"image": "Foto", "_": ["Notes", "Date"]}` renames one column and drops two.
    `keep_classes` is as `Dataset.with_classes()` takes them.
    `layers={"depth": folder}` pairs each image with the file of its name in that folder, and
    `layers=["depth"]` takes the files' paths from the source's column of that name.
    `keypoint_pairs=[("hand_a", "hand_b"), (3, 4)]` gives the keypoints that swap in a flip.
    """
    options = dict(locals())
    options["map"] = [
        f"{name}={column}"
        for name, given in (map or {}).items()
        for column in ([given] if isinstance(given, str) else given)
    ]
    if isinstance(layers, Mapping):
        options["layers"] = [
            name if place is None else f"{name}={os.fspath(place)}"
            for name, place in layers.items()
        ]
    options["keypoint_pairs"] = [
        pair if isinstance(pair, str) else "=".join(str(side) for side in pair)
        for pair in keypoint_pairs or ()
    ]
    if keep_classes is not None:
        options["keep_classes"] = kept_classes(keep_classes)
        if not keep_classes:
            raise _core.UsageError("keep_classes is empty; name a class, or leave it out")
    del options["source"], options["output"]
    *counts, read, unread = _core.pack(source, output, options)
    return replace(PackSummary(*counts), read=_kinds(read), unread=_kinds(unread))
