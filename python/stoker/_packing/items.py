"""Sources whose items are Python objects: datasets, iterables and arrays."""

import bisect
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from stoker import _core
from stoker._base.warnings import warn
from stoker._data.dataset import Dataset
from stoker._packing.cells import pickled_row
from stoker._packing.processes import results_of
from stoker._packing.rows import Rereading, Rows, name_of

_DRAWS = 48


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and hasattr(value, "shape") and hasattr(value, "dtype")


def holds_columns(source: Any) -> bool:
    """Whether it is arrays side by side, such as (images, labels) or a dictionary of them."""
    if isinstance(source, tuple) and source and _is_array(source[0]):
        return True
    return isinstance(source, Mapping)


def _by_position(column: Any) -> Any:
    """A pandas Series is indexed by its labels, and Keras gives labels the shape [N, 1]."""
    has_one_value = tuple(getattr(column, "shape", ()))[1:] == (1,)
    column = getattr(column, "iloc", column)
    return column[:, 0] if has_one_value else column


def _side_by_side(source: Any) -> tuple[Callable[[int], Any], int]:
    named = dict(source) if isinstance(source, Mapping) else dict(enumerate(source))
    for name, column in named.items():
        is_a_column = isinstance(column, list | tuple) or bool(getattr(column, "shape", None))
        if not is_a_column:
            raise _core.UsageError(
                f"{name_of(source)}: {name!r} is a {type(column).__name__}; give an array or a "
                "list for each column, or one dataset by itself"
            )
    lengths = {len(column) for column in named.values()}
    if len(lengths) != 1:
        found = ", ".join(f"{name!r} has {len(column)}" for name, column in named.items())
        raise _core.UsageError(f"{name_of(source)}: give columns of one length; {found}")
    columns = {name: _by_position(column) for name, column in named.items()}
    if isinstance(source, Mapping):
        return lambda i: {name: column[i] for name, column in columns.items()}, lengths.pop()
    return lambda i: tuple(column[i] for column in columns.values()), lengths.pop()


def _is_torchs(dataset: Any, kind: str) -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and type(dataset) is getattr(data, kind)


def _innermost(dataset: Any) -> list[Any]:
    """The datasets that its items come from, through any Subset and ConcatDataset."""
    if _is_torchs(dataset, "Subset"):
        return _innermost(dataset.dataset)
    if _is_torchs(dataset, "ConcatDataset"):
        return [inner for part in dataset.datasets for inner in _innermost(part)]
    return [dataset]


def _is_plain_packed_dataset(dataset: Any) -> bool:
    if type(dataset) is not Dataset or dataset._has_new_targets():
        return False
    return not (dataset.transform or dataset.target_transform or dataset.pipeline is not None)


def _is_plain_image_folder(dataset: Any) -> bool:
    folder = sys.modules.get("torchvision.datasets.folder")
    return (
        folder is not None
        and type(dataset).__getitem__ is folder.DatasetFolder.__getitem__
        and dataset.loader in (folder.default_loader, folder.pil_loader)
        and dataset.transform is None
        and dataset.target_transform is None
    )


def _item_of(dataset: Any, index: int) -> Any:
    """An ImageFolder gives its files and a packed dataset its records, so their bytes are kept."""
    if _is_torchs(dataset, "Subset"):
        return _item_of(dataset.dataset, int(dataset.indices[index]))
    if _is_torchs(dataset, "ConcatDataset"):
        part = bisect.bisect_right(dataset.cumulative_sizes, index)
        start = dataset.cumulative_sizes[part - 1] if part > 0 else 0
        return _item_of(dataset.datasets[part], index - start)
    if _is_plain_packed_dataset(dataset):
        record = dataset.record(index)
        return {name: record[name] for name in record if name not in ("width", "height")}
    if not _is_plain_image_folder(dataset):
        return dataset[index]
    path, label = dataset.samples[index]
    return {
        "image": {"bytes": None, "path": os.path.abspath(path)},
        "label": label,
        "key": os.path.relpath(path, dataset.root),
    }


def _classes_of(dataset: Any) -> list[str]:
    if getattr(dataset, "target_transform", None) is not None:
        return []
    numbers = getattr(dataset, "class_to_idx", None)
    if isinstance(numbers, Mapping):
        names = sorted(numbers, key=numbers.__getitem__)
        if [numbers[name] for name in names] != list(range(len(names))):
            return []
    else:
        names = getattr(dataset, "classes", [])
    is_a_list = isinstance(names, list | tuple) or _is_array(names)
    return list(map(str, names)) if is_a_list and all(isinstance(n, str) for n in names) else []


def _shared_classes(datasets: list[Any], name: str) -> list[str]:
    first, *others = map(_classes_of, datasets)
    if all(classes == first for classes in others):
        return first
    warn(
        f"{name}: its parts have different classes, so the labels are kept as bare numbers; to "
        "merge the classes by name, pack each part, and open them together"
    )
    return []


def _can_be_indexed(source: Any) -> bool:
    data = sys.modules.get("torch.utils.data")
    if data and isinstance(source, data.IterableDataset):
        return False
    return hasattr(source, "__len__") and hasattr(type(source), "__getitem__")


def iterable_rows(source: Iterable[Any], columns: Sequence[str]) -> Rows:
    """It is gone through only once, since a second pass need not give the same items."""
    passes = [source]

    def start(_all: object) -> Iterator[bytes]:
        if not passes:
            raise _core.UsageError(
                f"{name_of(source)}: it can be read only once, and these options need more; "
                "give a list or a dataset"
            )
        return (pickled_row(partial(lambda one: one, item), columns) for item in passes.pop())

    return Rows(name_of(source), start, Rereading.IMPOSSIBLE, classes=_classes_of(source))


def _check_transform(source: Any, columns: Sequence[str]) -> None:
    """One draw of a random transform would stand for its image in every epoch."""
    remedy = "pack it without, and give the transform to the Loader"
    size = len(source) if _can_be_indexed(source) else 0
    for index in range(0, size, size // 4 + 1):
        get = partial(_item_of, source, index)
        if len({pickled_row(get, columns) for _ in range(_DRAWS // min(size, 4))}) > 1:
            raise _core.UsageError(
                f"{name_of(source)}: its transform gives item {index} in several ways; {remedy}"
            )
    warn(
        f"{name_of(source)}: its transform is applied once, and the result is stored; to augment "
        f"in every epoch, {remedy}"
    )


@contextmanager
def item_rows(source: Any, columns: Sequence[str], workers: int) -> Iterator[Rows]:
    name, datasets = name_of(source), _innermost(source)
    kinds = ("transform", "transforms")
    if any(getattr(dataset, kind, None) is not None for dataset in datasets for kind in kinds):
        _check_transform(source, columns)
    if holds_columns(source):
        get, size = _side_by_side(source)
    elif _can_be_indexed(source):
        get, size = partial(_item_of, source), len(source)
    elif isinstance(source, Iterable):
        yield iterable_rows(source, columns)
        return
    else:
        raise TypeError(f"{name} cannot be packed; give a path, a dataset, an iterable or arrays")

    def work(index: int) -> bytes:
        return pickled_row(partial(get, index), columns)

    # Where an item is at hand, sending it to another process costs more than it saves.
    has_files = all(
        _is_plain_image_folder(one) or _is_plain_packed_dataset(one) for one in datasets
    )
    is_at_hand = holds_columns(source) or _is_array(source) or has_files
    classes = _shared_classes(datasets, name)
    with results_of(work, size, 0 if is_at_hand else min(workers, size), name) as start:
        yield Rows(name, start, Rereading.COSTLY, size=size, classes=classes)
