"""A packed dataset as a map-style PyTorch dataset."""

import copy
import json
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from PIL import Image

from stoker import _core
from stoker._pipeline import decode_image
from stoker._warnings import warn

Path = str | os.PathLike[str]
Transform = Callable[[Any], Any]
# How to open a dataset again in another process: a verb and its arguments.
Origin = tuple[Any, ...]


def _open(origin: Origin) -> _core.Dataset:
    verb, *arguments = origin
    if verb == "open":
        return _core.Dataset.open(*arguments)
    if verb == "concat":
        return _core.Dataset.concat([_open(part) for part in arguments])
    if verb == "subset":
        return _open(arguments[0]).subset(arguments[1])
    whole, shares, seed, number = arguments
    return _open(whole).split(shares, seed)[operator.index(number)]


def paths_in(origin: Origin) -> list[str]:
    """The paths that were opened for it."""
    verb, *arguments = origin
    if verb == "open":
        return arguments[:1]
    return [
        path
        for part in (arguments if verb == "concat" else arguments[:1])
        for path in paths_in(part)
    ]


def _absolute(path: Path) -> str:
    names = [os.fspath(path)] if os.path.exists(path) else os.fspath(path).split(",")
    return ",".join(os.path.join(os.getcwd(), name) for name in names)


def _plain(value: Any) -> Any:
    """Python's own values for an array, a tensor or a scalar of either."""
    return value.tolist() if hasattr(value, "tolist") else value


def chosen_indices(given: Iterable[Any], records: int, name: str) -> list[int]:
    """The record numbers in a list of numbers, or those that a boolean mask selects."""
    values = [_plain(value) for value in _plain(given)]
    if not any(isinstance(value, bool) for value in values):
        return [operator.index(value) for value in values]
    if len(values) != records or not all(isinstance(value, bool) for value in values):
        raise _core.UsageError(
            f"{name} has {len(values)} entries with booleans among them; "
            f"give record numbers, or a mask of one boolean for each of the {records} records"
        )
    return [index for index, selected in enumerate(values) if selected]


class Dataset:
    """Stoker's own files, or another tool's LMDB, in place of ImageFolder or ImageFolderLMDB.

    `dataset[i]` is `(transform(image), target_transform(target))`. The image is Pillow's, upright
    and in RGB. The target is the label; without one, it is the only other field, or a dict of
    several. A record without an image is a dict of its fields, through `transform`.

    `path` may also be a folder or pattern of parts, or a list of paths and datasets to join.
    """

    def __init__(
        self,
        path: "Path | Sequence[Path | Dataset]",
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        *,
        split: str = "",
    ) -> None:
        self.transform = transform
        self.target_transform = target_transform
        if isinstance(path, str | os.PathLike):
            self._origin: Origin = ("open", _absolute(path), split)
            self._core = _core.Dataset.open(path, split)
            return
        if not isinstance(path, Sequence) and hasattr(path, "dataset"):
            raise _core.UsageError(
                f"a {type(path).__name__} is no stoker.Dataset; use its subset() or split() instead"
            )
        parts = [part if isinstance(part, Dataset) else Dataset(part, split=split) for part in path]
        for part in parts:
            part._require_as_stored("a joined dataset", "use torch's ConcatDataset in a DataLoader")
            own = (part.transform, part.target_transform)
            if own != (None, None) and own != (transform, target_transform):
                warn(f"{part!r} loses its transforms when joined; give them to the joined dataset")
        self._origin = ("concat", *(part._origin for part in parts))
        self._core = _core.Dataset.concat([part._core for part in parts])

    def __len__(self) -> int:
        return len(self._core)

    def __getitem__(self, index: int) -> Any:
        record = self.record(index)
        fields = {name: record[name] for name in self.fields if name in record}
        if (label := self._assigned_label(index)) is not None:
            fields["label"] = label
        if "image" not in fields:
            return self.transform(fields) if self.transform else fields
        image: Any = self._decoded(fields.pop("image"), record["key"])
        others = [name for name in self.fields if name != "image"]
        target: Any = fields
        if "label" in others or "label" in fields:
            target = fields.get("label", -1)
        elif len(others) == 1:
            target = fields.get(others[0])
        return (
            self.transform(image) if self.transform else image,
            self.target_transform(target) if self.target_transform else target,
        )

    def _decoded(self, file: bytes, key: str) -> Image.Image:
        try:
            return Image.fromarray(decode_image(file))
        except _core.DataError as error:
            raise _core.DataError(f"{self._path()}: record {key!r}: {error}") from None
        except MemoryError:
            cause = "there is not enough memory for it; use fewer workers, or shrink it"
            raise MemoryError(f"{self._path()}: record {key!r}: {cause}") from None

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """A DataLoader calls this with a batch's indices, so all their reads start at once."""
        if not self._overrides("__len__"):  # else its indices may not be the records' numbers
            self._core.prefetch([self._checked(index) for index in indices])
        return [self[index] for index in indices]

    def record(self, index_or_key: int | str) -> dict[str, Any]:
        """The key, the size and the stored fields by name. The image is its file's bytes."""
        if not isinstance(index_or_key, str):
            return self._core.get(self._checked(index_or_key))
        index = self._core.find(index_or_key)
        if index is None:
            raise KeyError(index_or_key)
        return self._core.get(index)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """As `stoker info --json` gives it."""
        return dict(json.loads(self._core.schema()))

    @cached_property
    def fields(self) -> list[str]:
        return [field["name"] for field in self.schema["fields"]]

    @property
    def classes(self) -> list[str]:
        return list(self.schema["classes"])

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    @cached_property
    def targets(self) -> list[int]:
        """Every record's label, or -1. Changes to it reach `dataset[i]`; a Loader refuses them."""
        return list(self._stored_targets)

    @cached_property
    def _stored_targets(self) -> list[int]:
        return self._core.labels()

    def __setattr__(self, name: str, value: Any) -> None:
        checks_length = name == "targets" and "_core" in vars(self)
        if checks_length and not self._overrides("__len__") and len(value) != len(self):
            raise _core.UsageError(
                f"there are {len(value)} targets for the {len(self)} records of {self._path()}; "
                "to leave records out, use subset()"
            )
        super().__setattr__(name, value)

    def _own_targets(self) -> Any:
        """`targets`, if the user has had the chance to change it and it has a label per record."""
        targets = vars(self).get("targets")
        return targets if targets is not None and len(targets) == len(self._core) else None

    def _assigned_label(self, index: int) -> Any:
        """None if the stored one holds."""
        targets = self._own_targets()
        if targets is None:
            return None
        label = _plain(targets[operator.index(index)])
        return None if label == self._stored_targets[operator.index(index)] else label

    def _has_new_targets(self) -> bool:
        return "targets" in vars(self) and list(_plain(self.targets)) != self._stored_targets

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Dataset, method)

    def _require_as_stored(self, user: str, remedy: str) -> None:
        """For a user of the stored records, which would pass over what Python has changed."""
        for method in ("__getitem__", "__getitems__", "__len__", "record"):
            if self._overrides(method):
                raise _core.UsageError(
                    f"{user} would not call {type(self).__name__}.{method}; {remedy}, "
                    "or open the file as a plain stoker.Dataset"
                )
        self._require_stored_targets(user, remedy)

    def _require_stored_targets(self, user: str, remedy: str) -> None:
        if self._has_new_targets():
            raise _core.UsageError(
                f"{self._path()}: {user} would not see the changes to its targets; {remedy}, "
                "or write the new labels with stoker.Writer"
            )

    def subset(self, indices: Iterable[int]) -> "Dataset":
        """These records, in this order, or those that a boolean mask selects."""
        chosen = [self._checked(index) for index in chosen_indices(indices, len(self), "a subset")]
        subset = self._derived(("subset", self._origin, chosen), self._core.subset(chosen))
        if self._own_targets() is not None and self._has_new_targets():
            subset.targets = [self.targets[index] for index in chosen]
        return subset

    def split(self, shares: Sequence[float], seed: int = 0) -> list["Dataset"]:
        """Random subsets with no record in common. The shares add up to at most 1."""
        self._require_stored_targets("split()", "split first and change the parts' targets")
        return [
            self._derived(("split", self._origin, list(shares), seed, number), part)
            for number, part in enumerate(self._core.split(list(shares), seed))
        ]

    def _checked(self, index: int) -> int:
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no record {number} among {len(self)}")
        return number % len(self)

    def _derived(self, origin: Origin, core: _core.Dataset) -> "Dataset":
        other = copy.copy(self)
        other.__dict__.pop("targets", None)
        other.__dict__.pop("_stored_targets", None)
        other._origin, other._core = origin, core
        return other

    def __copy__(self) -> "Dataset":
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_core": self._core.fingerprint()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._core = _open(self._origin)
        if self._core.fingerprint() != state["_core"]:
            raise _core.DataError(f"{self!r} has changed since it was pickled; open it again")

    def _path(self) -> str:
        """That of its first file, to show."""
        return _core.printable(paths_in(self._origin)[0])

    def __repr__(self) -> str:
        return f"<stoker.Dataset of {len(self)} records from {self._path()}>"


def class_balanced_weights(dataset: Dataset) -> list[float]:
    """Weights for a Loader that make every label equally likely."""
    dataset._require_stored_targets("class_balanced_weights()", "count the targets yourself")
    return _core.class_balanced_weights(dataset._core)


def mixing_weights(datasets: Sequence[Dataset], shares: Sequence[float]) -> list[float]:
    """Weights for a Loader of `Dataset(datasets)` that give each its share of the samples."""
    return _core.mixing_weights([dataset._core for dataset in datasets], list(shares))
