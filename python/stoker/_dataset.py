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


def _absolute(path: Path) -> str:
    names = [os.fspath(path)] if os.path.exists(path) else os.fspath(path).split(",")
    return ",".join(os.path.join(os.getcwd(), name) for name in names)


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
        parts = [part if isinstance(part, Dataset) else Dataset(part, split=split) for part in path]
        self._origin = ("concat", *(part._origin for part in parts))
        self._core = _core.Dataset.concat([part._core for part in parts])

    def __len__(self) -> int:
        return len(self._core)

    def __getitem__(self, index: int) -> Any:
        record = self.record(index)
        fields = {name: record[name] for name in self.fields if name in record}
        if "image" not in fields:
            return self.transform(fields) if self.transform else fields
        image: Any = Image.fromarray(decode_image(fields.pop("image")))
        others = [name for name in self.fields if name != "image"]
        target: Any = fields
        if "label" in others:
            target = fields.get("label", -1)
        elif len(others) == 1:
            target = fields.get(others[0])
        return (
            self.transform(image) if self.transform else image,
            self.target_transform(target) if self.target_transform else target,
        )

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """A DataLoader calls this with a batch's indices, so all their reads start at once."""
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
        """Every record's label, or -1."""
        return self._core.labels()

    def subset(self, indices: Iterable[int]) -> "Dataset":
        """These records, in this order."""
        chosen = [self._checked(index) for index in indices]
        return self._derived(("subset", self._origin, chosen), self._core.subset(chosen))

    def split(self, shares: Sequence[float], seed: int = 0) -> list["Dataset"]:
        """Random subsets with no record in common. The shares add up to at most 1."""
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

    def __repr__(self) -> str:
        origin = self._origin
        while origin[0] != "open":
            origin = origin[1]
        return f"<stoker.Dataset of {len(self)} records from {origin[1]}>"


def class_balanced_weights(dataset: Dataset) -> list[float]:
    """Weights for a Loader that make every label equally likely."""
    return _core.class_balanced_weights(dataset._core)


def mixing_weights(datasets: Sequence[Dataset], shares: Sequence[float]) -> list[float]:
    """Weights for a Loader of `Dataset(datasets)` that give each its share of the samples."""
    return _core.mixing_weights([dataset._core for dataset in datasets], list(shares))
