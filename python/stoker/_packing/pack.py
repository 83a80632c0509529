"""folder2lmdb as a function."""

import json
import os
import pathlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeGuard

from stoker import _core
from stoker._base.numbers import kept_classes
from stoker._base.origin import Path
from stoker._packing.rows import Rows
from stoker._packing.sources import rows_of


@dataclass(frozen=True, kw_only=True)
class FileKind:
    """The files of a source that have one extension."""

    extension: str
    """It is in lower case and has its dot, as ".txt" does."""
    count: int
    """This many files have it."""
    example: pathlib.Path
    """This is the path of one of them, within the source."""


@dataclass(frozen=True, kw_only=True)
class PackSummary:
    """What pack() has written."""

    output: pathlib.Path
    """The dataset has this path."""
    format: str
    """Names the source's format, as it was given or detected."""
    plan: dict[str, Any]
    """This is the plan that was followed. Under "inferred" it says what was inferred."""
    records: int
    """This many records were written."""
    skipped: int
    """This many bad records were left out."""
    left_out: int
    """This many records had the label of a class that was not to be kept."""
    resumed: int
    """This many records were taken over from an interrupted pack."""
    indexed: int
    """This many records have a JPEG that is stored as coefficient tiles, or has a seek index."""
    boxes: int
    """The records have this many boxes in all."""
    file_bytes: int
    """The dataset has this size."""
    slow: int
    """This many records would load faster if they were packed with fast=True."""
    slowdown: float
    """Those records take about this many times as long to load as they would then."""
    read: tuple[FileKind, ...]
    """The files of a folder that the records were made from."""
    unread: tuple[FileKind, ...]
    """The other files of a folder or of an archive of images, but for those of other splits."""


def _kinds(counted: list[tuple[int, pathlib.Path]]) -> tuple[FileKind, ...]:
    return tuple(
        FileKind(extension=example.suffix.lower(), count=count, example=example)
        for count, example in counted
    )


def is_path(value: object) -> TypeGuard[Path]:
    return isinstance(value, str | bytes | os.PathLike)


def is_a_plan(value: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict) and "stoker_plan" in value


def core_plan(plan: Mapping[str, Any]) -> _core.Plan:
    return _core.Plan(json.dumps(plan, default=os.fspath))


def _can_redraw() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def _for_the_core(given: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(given)
    options["map"] = [
        (name, column)
        for name, columns in (given.get("map") or {}).items()
        for column in ([columns] if isinstance(columns, str) else columns)
    ]
    layers = given.get("layers") or {}
    folders = layers if isinstance(layers, Mapping) else dict.fromkeys(layers)
    options["layers"] = [(name, folder or "") for name, folder in folders.items()]
    options["keypoint_pairs"] = [
        tuple(map(str, pair)) for pair in given.get("keypoint_pairs") or ()
    ]
    if (keep_classes := given.get("keep_classes")) is not None:
        options["keep_classes"] = kept_classes(keep_classes)
        if not keep_classes:
            raise _core.UsageError("keep_classes is empty; name a class, or leave it out")
    if (classes := given.get("classes")) is not None and not is_path(classes):
        options["classes"] = list(classes)
    return options


@contextmanager
def _opened(source: Any, options: dict[str, Any]) -> Iterator[tuple[Any, _core.Plan | None]]:
    """A path, rows or a plan, as the core takes them. Rows use up some of the options."""
    if is_a_plan(source):
        yield None, core_plan(source)
    elif is_path(source):
        yield source, None
    else:
        split, columns = options.pop("split", None), options.pop("columns", None)
        workers = options.get("workers")
        processes = _core.default_pack_workers() if workers is None else workers
        with rows_of(source, split, columns or (), processes) as rows:
            yield rows, None


def pack_rows(
    source: Any, output: Path, given: Mapping[str, Any], plan: Mapping[str, Any], key_prefix: str
) -> None:
    """Packs a program's rows by the plan of a sample."""
    options = _for_the_core(given)
    with _opened(source, options) as (rows, _):
        if not isinstance(rows, Rows):
            raise _core.UsageError("a part's rows cannot be a path or a plan; give the job that")
        rows.key_prefix = key_prefix
        _core.pack(rows, core_plan(plan), output, options, None)


def pack(
    source: Path | Any,
    output: Path,
    *,
    format: str | None = None,
    split: str | None = None,
    images: Path | None = None,
    masks: Path | None = None,
    layers: Mapping[str, Path | None] | Sequence[str] | None = None,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    gather: bool = False,
    map: Mapping[str, str | Sequence[str]] | None = None,
    box_format: str | None = None,
    decimal: str | None = None,
    annotated: Literal["stored", "upright"] | None = None,
    trust_size: Literal["declared", "image"] | None = None,
    classes: Path | Sequence[str] | None = None,
    keep_classes: Sequence[str] | Mapping[str, str] | None = None,
    semantic: bool = False,
    keypoint_pairs: Sequence[tuple[str | int, str | int]] | None = None,
    layout: Literal["stoker", "pickle"] = "stoker",
    shuffle: bool = False,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
    index: bool = True,
    baseline: bool = False,
    fast: bool = False,
    max_side: int = 0,
    quality: int = 0,
    workers: int | None = None,
    resume: bool = False,
    on_error: Literal["fail", "skip"] = "fail",
    progress: bool | None = None,
) -> PackSummary:
    """Packs a source of any supported format into a new dataset, as folder2lmdb does.

    source: A path, a plan from probe(), a dataset of Hugging Face's or of PyTorch's, a table with
        `__arrow_c_stream__`, any iterable, or arrays such as `(images, labels)`. An item of those
        is a dictionary of columns, or a tuple of an image and its target.
    output: The dataset gets this path once it is complete.
    format: This names the source's format, such as "coco". None detects it.
    split: Only this part of the source is packed, such as "train", or "all".
    images: The source's image paths are relative to this folder.
    masks: This folder holds segmentation masks, which are named as the images are.
    layers: `{"depth": folder}` pairs each image with the file of its name in that folder, and
        `["depth"]` takes the files' paths from the source's column of that name.
    encoding: The source's text has this encoding, such as "GBK".
    columns: These name the values after each path of a list, or the parts of an item's tuple.
    gather: If True, all the rows that name one image make one record.
    map: `{"image": "Foto", "_": ["Notes", "Date"]}` renames one of a table's columns and drops two.
    box_format: A table's boxes are "xyxy", "xywh" or "cxcywh", with an "n" after it for fractions.
    decimal: A CSV file's decimal mark is "." or ",". None detects it.
    annotated: Where EXIF turns an image, its annotations lie on its "stored" pixels or on the
        "upright" ones. With None, the source must show which.
    trust_size: Where a declared size is not the image's, the annotations were made for the
        "declared" size or for the "image". With None, they must show which.
    classes: A list of names, a text file with a name per line, or a dataset fixes the class list.
    keep_classes: Only these classes are packed. A dictionary also renames and merges them.
    semantic: If True, the objects' polygons and masks are stored as one segmentation.
    keypoint_pairs: `[("hand_a", "hand_b"), (3, 4)]` gives the keypoints that swap in a flip.
    layout: "pickle" writes pickled (bytes, label) pairs for older Python readers.
    shuffle: If True, the records are stored in a mixed order, as block order needs.
    shard: `(i, n)` packs only part i, from 0, of n. One that is finished is left as it is.
    overwrite: If True, an existing dataset is replaced once the new one is complete.
    index: If True, JPEGs are stored so that a crop is decoded alone. If False, as plain files.
    baseline: If True, progressive JPEGs are rewritten with the same pixels, so as to be indexed.
    fast: If True, each image is stored in the form that loads fastest with the same pixels.
    max_side: Images with a longer side are shrunk to this, which loses detail. With 0, none is.
    quality: Every image is stored as a JPEG of this quality, which loses detail. With 0, none is.
    workers: This many threads, or processes for a Python dataset, read and check the images. None
        is one for each CPU.
    resume: If True, the records of an interrupted pack are reused.
    on_error: A bad record raises DataError ("fail"), or gives a warning and is left out ("skip").
    progress: If True, a progress bar is shown. None shows it for any source but a path.
    """
    options = _for_the_core(locals())
    del options["source"], options["output"], options["progress"]
    shows_bar = not (is_path(source) or is_a_plan(source)) if progress is None else progress
    can_redraw = _can_redraw() if shows_bar and sys.stderr is not None else None
    with _opened(source, options) as opened:
        summary, read, unread = _core.pack(*opened, output, options, can_redraw)
    summary["plan"] = json.loads(summary["plan"])
    return PackSummary(**summary, read=_kinds(read), unread=_kinds(unread))


def probe(source: Path | Any, **options: Any) -> dict[str, Any]:
    """Infers how to read a source, and writes nothing, as `folder2lmdb SOURCE --plan` does.

    It takes the options of pack(). The plan that it returns is plain data, which may be edited,
    saved as JSON, and given to pack() in place of the source. Given such a plan, it checks that,
    and renews its survey.
    """
    options = _for_the_core(options)
    with _opened(source, options) as opened:
        plan: dict[str, Any] = json.loads(_core.probe(*opened, options))
    return plan
