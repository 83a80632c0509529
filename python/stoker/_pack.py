"""folder2lmdb as a function."""

import os
import pathlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeGuard

from stoker import _core
from stoker._numbers import kept_classes
from stoker._origin import Path
from stoker._sources import rows_of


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


def _is_path(value: object) -> TypeGuard[Path]:
    return isinstance(value, str | bytes | os.PathLike)


def _can_redraw() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def pack(
    source: Path | Any,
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
    classes: Path | Sequence[str] | None = None,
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
    progress: bool | None = None,
) -> PackSummary:
    """Packs a source of any supported format. The options are those of folder2lmdb.

    In place of a path, the source may be a dataset of Hugging Face's or of PyTorch's, a table with
    `__arrow_c_stream__`, any iterable, or arrays such as `(images, labels)`. An item is a
    dictionary of columns, or a tuple of an image and its target; `columns` names the parts of any
    other tuple. For these sources a progress bar is shown unless `progress` is False.

    `classes` may be the list of names itself.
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
    if classes is not None and not isinstance(classes, str | bytes | os.PathLike):
        options["classes"], options["class_names"] = None, list(classes)
    del options["source"], options["output"], options["progress"]

    shows_bar = not _is_path(source) if progress is None else progress
    can_redraw = _can_redraw() if shows_bar and sys.stderr is not None else None
    if _is_path(source):
        *counts, read, unread = _core.pack(source, output, options, can_redraw)
    else:
        del options["split"], options["columns"]
        processes = _core.default_pack_workers() if workers is None else workers
        with rows_of(source, split, columns or (), processes) as rows:
            *counts, read, unread = _core.pack(rows, output, options, can_redraw)
    return replace(PackSummary(*counts), read=_kinds(read), unread=_kinds(unread))
