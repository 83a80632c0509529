"""A packed dataset as a map-style PyTorch dataset."""

import copy
import functools
import json
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from stoker import _core
from stoker._base.numbers import chosen_indices, class_names, kept_classes, label_numbers, plain
from stoker._base.origin import Origin, Path, open_paths, paths_in, reopen
from stoker._base.released import upgraded_origin
from stoker._data.columns import Columns, LazyRecord
from stoker._data.joining import take_over_settings
from stoker._data.samples import Samples, check_pipeline, transformed
from stoker._data.stored import take_image
from stoker._data.target import Asked, Target
from stoker._data.translated import Translated, Translator
from stoker._recipes.effects import is_albumentations
from stoker._recipes.pipeline import Pipeline, Recipe

__all__ = ["Dataset", "Path", "paths_in"]

# A notebook shows about this many pictures of a dataset or a batch.
PICTURES = 8
Transform = Callable[[Any], Any]
# What is cached of one list of records, and does not hold for a dataset derived from it.
_OF_THE_RECORDS = (
    "sequences",
    "targets",
    "_stored_targets",
    "keys",
    "samples",
    "imgs",
    "_samples",
    "_translator",
    "_class_tables",
)


class Dataset:
    """Stoker's own files, or another tool's LMDB, in place of ImageFolder or ImageFolderLMDB.

    `dataset[i]` is `(transform(image), target_transform(target))`. The image is Pillow's, upright
    and in RGB. A record without an image is a dict of its fields, through `transform`.

    Without a pipeline, the transform's leading part that has steps runs as those. Other code gets
    an image whose crops, resizes and flips wait until its pixels are needed. Either way, only the
    crop is decoded.

    Boxes and masks in the target move with those steps, and with the geometry of torchvision's v2.
    Any other transform that may move pixels is refused for such a target; see photometric().

    path: A file, a folder or pattern of parts, an s3://, https:// or http:// URL, or a list of
        paths and datasets to join.
    split: In a stylegan2 database, this chooses the image size, such as "256".
    target: This names the field that is the target, or lists several for a dict. "none" gives an
        empty dict. None is the label or multi_hot, else the segmentation, the boxes, the only layer
        or the only other field, and else a dict of all fields. Boxes that have labels or other
        values of their own come in such a dict too.
        A layer is a NumPy array [height, width, channels]. A record
        that lacks its target has None, or the label -1.
    pipeline: These steps run before `transform`, without the GIL, and the target's boxes, masks and
        keypoints move with them. Their random choices come from torch's global generator. With a
        views step, the image is a list of the views. With other samples or channels than Pillow
        has, it is a NumPy array.
    read_timeout: A read that has not succeeded after this many seconds raises ReadError.
    bearer_token: This token is sent to the one web server that the URLs name. A pickle holds
        neither it nor a URL's password or query, unless it goes to a process of multiprocessing.
    """

    _pipeline: Pipeline | None = None
    _asked_target: Asked = None

    def __init__(
        self,
        path: "Path | Sequence[Path | Dataset]",
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        *,
        split: str = "",
        target: str | Sequence[str] | None = None,
        pipeline: Recipe | None = None,
        read_timeout: float | None = None,
        bearer_token: str | None = None,
    ) -> None:
        self.transform = transform
        self.target_transform = target_transform
        self._asked_target = target
        parts: list[Dataset] = []
        if isinstance(path, str | os.PathLike):
            [(self._origin, self._core)] = open_paths([path], split, read_timeout, bearer_token)
        elif not isinstance(path, Sequence) and hasattr(path, "dataset"):
            raise _core.UsageError(
                f"a {type(path).__name__} is no stoker.Dataset; use its subset() or split() instead"
            )
        else:
            given = []
            for part in path:
                if not isinstance(part, Dataset | str | os.PathLike):
                    raise _core.UsageError(
                        f"this {type(path).__name__} holds neither paths nor stoker.Datasets; pack "
                        "its folder, or itself without a transform, with stoker.pack(source, "
                        '"data.lmdb"), and open that'
                    )
                given.append(part)
            paths = [part for part in given if not isinstance(part, Dataset)]
            if bearer_token:
                _core.require_one_web_server(paths)
            opened = iter(open_paths(paths, split, read_timeout, bearer_token))
            parts = [one if isinstance(one, Dataset) else _plain(*next(opened)) for one in given]
            self._origin = ("concat", *(part._origin for part in parts))
            self._core = _core.Dataset.concat([part._core for part in parts])
        self._pipeline = self._checked_pipeline(pipeline)
        if parts:
            take_over_settings(self, parts)
        self._settle()

    @property
    def pipeline(self) -> Any:
        """The steps that run before the transform, or None. Assigning others replaces them."""
        return self._pipeline

    @pipeline.setter
    def pipeline(self, steps: Any) -> None:
        self._change("_pipeline", self._checked_pipeline(steps))

    @property
    def target(self) -> Any:
        """The name of the field that is the target, or a list of the names in its dict.

        Assigning to it chooses as the option `target` does.
        """
        return self._target.single or list(self._target.names)

    @target.setter
    def target(self, asked: Any) -> None:
        self._change("_asked_target", asked)

    def _checked_pipeline(self, steps: Recipe | None) -> Pipeline | None:
        if steps is None:
            return None
        pipeline = steps if isinstance(steps, Pipeline) else Pipeline(steps)
        check_pipeline(pipeline, self.fields, self._path())
        return pipeline

    def _change(self, name: str, value: Any) -> None:
        """A value that is refused leaves the dataset as it was."""
        changed = copy.copy(self)
        vars(changed)[name] = value
        changed._settle()
        vars(self).pop("_translator", None)
        vars(self).update(vars(changed))

    def _settle(self) -> None:
        """Works out what `dataset[i]` gives, and refuses settings that do not fit together."""
        self._target = Target(self._core, self.schema["fields"], self._pipeline, self._asked_target)
        vars(self).pop("_translator", None)
        if self._pipeline is not None:
            self._samples = Samples(self._core, self._pipeline, self._target)
        if self.target_transform and "image" not in self.fields and self._asked_target is None:
            raise _core.UsageError(
                f"{self._path()}: it has no images, so a record is one dict, which "
                "target_transform would not get; choose a field with target="
            )

    @cached_property
    def _samples(self) -> Samples:
        assert self._pipeline is not None
        return Samples(self._core, self._pipeline, self._target)

    @cached_property
    def _translator(self) -> Translator | None:
        if "image" not in self.fields or self._pipeline is not None or self._overrides("record"):
            return None
        return Translator(self._core, self._target)

    def _translated(self) -> Translated | None:
        translator = self._translator
        return translator.translate(self.transform) if translator and self.transform else None

    def __len__(self) -> int:
        return len(self._core)

    def __getitem__(self, index: int) -> Any:
        return self._sample(index, self._translated())

    def _sample(self, index: int, translated: Translated | None) -> Any:
        if translated:
            image, fields = translated.make(self._checked(index))
        else:
            image, fields = self._stored(index) if self._pipeline is None else self._made(index)
        if (label := self._assigned_label(index)) is not None:
            fields["label"] = label
        if image is None and self._asked_target is None:
            return self.transform(fields) if self.transform else fields
        delivered = self._target.delivered(fields, self._path)
        if image is None:
            image = {name: one for name, one in fields.items() if name not in delivered}
        if translated:
            image = translated.finish(image, functools.partial(self._transformed, delivered))
        elif self.transform:
            image = self._with_transform(self.transform, image, delivered)
        is_relabelled = label is not None and self._asked_target is None
        target = label if is_relabelled else self._target.of(delivered)
        return image, self.target_transform(target) if self.target_transform else target

    def _with_transform(self, transform: Transform, image: Any, delivered: dict[str, Any]) -> Any:
        if self._pipeline is None:
            return self._transformed(delivered, [transform], image, True)
        if is_albumentations(transform):
            raise _core.UsageError(
                f"{self._path()}: Albumentations cannot be the transform after a pipeline; add it "
                "to the pipeline's list of steps, or leave pipeline= out"
            )
        first, *others = image if isinstance(image, list) else [image]
        first = self._transformed(delivered, [transform], first, self._samples.boxes_can_follow)
        return [first, *map(transform, others)] if isinstance(image, list) else first

    def _transformed(
        self, delivered: dict[str, Any], transforms: list[Any], image: Any, boxes_can_follow: bool
    ) -> Any:
        for transform in transforms if "image" in self.fields else ():
            self._target.refuse_loose_fields(self._core, transform, self._pipeline)
        return transformed(
            transforms, image, delivered, self.schema["fields"], boxes_can_follow, self._path
        )

    def _stored(self, index: int) -> tuple[Any, dict[str, Any]]:
        """The image, or None, and the other fields."""
        if self._overrides("record"):
            record = self.record(index)
        else:  # this spares tiles the way through a PNG
            record = self._core.stored(self._checked(index))
        fields = {name: record[name] for name in self.fields if name in record}
        for name in fields.keys() & self._cameras:
            fields[name] = take_image({"image": fields[name]}, [], self._path, record["key"])
        if "image" not in fields:
            return None, fields
        return take_image(fields, self._target.layers, self._path, record["key"]), fields

    def _made(self, index: int) -> tuple[Any, dict[str, Any]]:
        if self._overrides("record"):
            raise _core.UsageError(
                f"{self._path()}: a pipeline would not call {type(self).__name__}.record; "
                "leave pipeline= out, or override __getitem__ instead"
            )
        return self._samples.make(self._checked(index))

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """A DataLoader calls this with a batch's indices, so all their reads start at once."""
        is_own = self._overrides("__getitem__")
        translated = None if is_own else self._translated()
        if not self._overrides("__len__"):  # else its indices may not be the records' numbers
            reads_all = self._pipeline is None and translated is None
            self._core.prefetch([self._checked(index) for index in indices], reads_all)
        if is_own:
            return [self[index] for index in indices]
        return [self._sample(index, translated) for index in indices]

    def record(self, index_or_key: int | str) -> dict[str, Any]:
        """The key, the size and the stored fields by name. An image is a file's bytes."""
        if not isinstance(index_or_key, str):
            return self._core.get(self._checked(index_or_key))
        index = self._core.find(index_or_key)
        if index is None:
            raise KeyError(index_or_key)
        return self._core.get(index)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The fields with their types, and the classes, as `stoker info --json` gives them."""
        return dict(json.loads(self._core.schema()))

    @cached_property
    def fields(self) -> list[str]:
        """The names of the stored fields."""
        return [field["name"] for field in self.schema["fields"]]

    @property
    def classes(self) -> list[str]:
        """The name of each class, in the order of the labels."""
        return self._class_tables[0]

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class's name, as ImageFolder has it."""
        return self._class_tables[1]

    @cached_property
    def _class_tables(self) -> tuple[list[str], dict[str, int]]:
        names = list(self.schema["classes"])
        return names, {name: label for label, name in enumerate(names)}

    @cached_property
    def targets(self) -> list[int]:
        """Every record's label, or -1. Changes reach `dataset[i]`; a Loader needs with_labels()."""
        return list(self._stored_targets)

    @cached_property
    def _stored_targets(self) -> list[int]:
        return self._core.labels()

    @cached_property
    def keys(self) -> list[str]:
        """Every record's key, in the records' order. No image is read for it."""
        return self._core.keys()

    @cached_property
    def samples(self) -> tuple[tuple[str, int], ...]:
        """Every record's key and label, where ImageFolder has a path and a label."""
        return tuple(zip(self.keys, self._present_targets(), strict=True))

    @cached_property
    def imgs(self) -> tuple[tuple[str, int], ...]:
        """The same as `samples`."""
        return self.samples

    @cached_property
    def sequences(self) -> list[range]:
        """If the records are frames, the numbers of those of each video, episode or track."""
        return [range(first, end) for first, end, _ in self._core.sequences()]

    @property
    def fps(self) -> list[float]:
        """The frames a second of each of those sequences, or 0 where that is unknown."""
        return [fps for _, _, fps in self._core.sequences()]

    @property
    def metadata(self) -> dict[str, Any]:
        """What the source says of itself, such as LeRobot's "info", "stats" and "tasks"."""
        return dict(json.loads(self.schema.get("metadata", "{}")))

    @cached_property
    def _cameras(self) -> list[str]:
        pictures = [one["name"] for one in self.schema["fields"] if one["type"] == "image"]
        return [name for name in pictures if name != "image"]

    def column(self, name: str) -> Any:
        """Every record's "key", "label", "width", "height" or other field. No image is decoded.

        Numbers of one shape come as one NumPy array, which is masked where an optional field is
        absent. Anything else comes as a list, with None for an absent value. The pictures are not
        read, except for masks, for a field that is large beside them, and in files before 0.3.
        """
        return self._columns().whole(name)

    def _columns(self) -> Columns:
        has_labels = "label" in self.fields or self._has_new_targets()
        labels = self._present_targets if has_labels else None
        return Columns(self._core, self.schema["fields"], self._path(), labels)

    def __setattr__(self, name: str, value: Any) -> None:
        checks_length = name == "targets" and "_core" in vars(self)
        if checks_length and not self._overrides("__len__") and len(value) != len(self):
            raise _core.UsageError(
                f"there are {len(value)} targets for the {len(self)} records of {self._path()}; "
                "to leave records out, use subset()"
            )
        if name in ("samples", "imgs") and not self._overrides("__getitem__"):
            raise _core.UsageError(
                f"a stoker.Dataset would pass over new {name}; use subset(), or with_labels()"
            )
        if name == "targets" and not self._overrides("__getitem__"):
            vars(self).pop("samples", None)
            vars(self).pop("imgs", None)
        if name in ("transform", "target_transform") and "_target" in vars(self):
            self._change(name, value)
        else:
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
        label = plain(targets[operator.index(index)])
        return None if label == self._stored_targets[operator.index(index)] else label

    def _present_targets(self) -> list[int]:
        targets = self._own_targets()
        return self._stored_targets if targets is None else list(plain(targets))

    def _has_new_targets(self) -> bool:
        return "targets" in vars(self) and list(plain(self.targets)) != self._stored_targets

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Dataset, method)

    def _require_as_stored(self, user: str, remedy: str) -> None:
        """For a user of the stored records, which would pass over what Python has changed."""
        if self._pipeline is not None:
            raise _core.UsageError(
                f"{self._path()}: {user} would not run the dataset's own pipeline; {remedy}, "
                f"or open it without one and give the pipeline to {user}"
            )
        self._require_stored_records(user, remedy)

    def _loaders_target(self, given: str | None) -> str | None:
        """What a Loader with this option has as its target: by default, the dataset's."""
        asked = self._asked_target if given is None else given
        if asked is None or isinstance(asked, str):
            return asked
        raise _core.UsageError(
            f"{self._path()}: a Loader's target cannot be {asked!r:.60}; give it target= with one "
            'name or "none", and take other fields from the batch by name'
        )

    def _require_stored_records(self, user: str, remedy: str) -> None:
        for method in ("__getitem__", "__getitems__", "__len__", "record"):
            if self._overrides(method):
                raise _core.UsageError(
                    f"{user} would not call {type(self).__name__}.{method}; {remedy}, "
                    "or open the file as a plain stoker.Dataset"
                )
        self._require_stored_targets(user, remedy)

    def _require_stored_targets(self, user: str, remedy: str = "") -> None:
        if self._has_new_targets():
            raise _core.UsageError(
                f"{self._path()}: {user} would not see the changes to its targets; use "
                f"dataset.with_labels(dataset.targets){remedy and ', ' + remedy}, "
                "or write the new labels with stoker.Writer"
            )

    def subset(self, indices: Iterable[int]) -> "Dataset":
        """These records, in this order, or those that a boolean mask selects."""
        chosen = chosen_indices(indices, len(self), "a subset")
        if len(chosen) > 0:
            self._checked(chosen.max())
            if self._checked(chosen.min()) != chosen.min():
                chosen = chosen % len(self)
        core = self._core.subset(chosen.view(np.uint64))
        origin = ("subset", self._origin, chosen.astype(np.min_scalar_type(len(self))))
        subset = self._derived(origin, core)
        if self._own_targets() is not None and self._has_new_targets():
            subset.targets = [self.targets[index] for index in chosen]
        return subset

    def split(self, shares: Sequence[float], seed: int = 0) -> list["Dataset"]:
        """Random subsets with no record in common. The shares add up to at most 1."""
        self._require_stored_targets("split()")
        return [
            self._derived(("split", self._origin, list(shares), seed, number), part)
            for number, part in enumerate(self._core.split(list(shares), seed))
        ]

    def filter(self, predicate: Callable[[LazyRecord], Any]) -> "Dataset":
        """The subset for which `predicate(record)` is true, as in `lambda r: r["width"] > 200`.

        The record has the names that column() takes, and reads only those that are asked for.
        """
        columns = self._columns()
        numbers = range(len(self._core))
        kept = (bool(predicate(LazyRecord(columns, index))) for index in numbers)
        return self.subset(np.flatnonzero(np.fromiter(kept, bool, len(numbers))))

    def with_labels(
        self, labels: Iterable[int | str], classes: Sequence[str] | None = None
    ) -> "Dataset":
        """The same records with these labels, one for each. The file does not change.

        A label is a number, -1 for none, or the name of a class. `classes` replaces the class
        list, and an empty one makes the labels bare numbers.
        """
        names = None if classes is None else class_names(classes, self._path())
        known = self.schema["classes"] if names is None else names
        numbers = label_numbers(labels, known, self._path())
        origin = ("with_labels", self._origin, numbers, names)
        return self._with_schema_of(origin, self._core.with_labels(numbers, names))

    def with_classes(self, classes: Sequence[str] | Mapping[str, str]) -> "Dataset":
        """The dataset with only these classes, in this order. The file does not change.

        A dict from old names to new ones also renames and merges. Boxes of other classes are left
        out, and so are records whose label is of another class.
        """
        self._require_stored_targets("with_classes()")
        names = kept_classes(classes)
        return self._with_schema_of(
            ("with_classes", self._origin, names), self._core.with_classes(names)
        )

    def _checked(self, index: int) -> int:
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no record {number} among {len(self)}")
        return number % len(self)

    def _derived(self, origin: Origin, core: _core.Dataset) -> "Dataset":
        other = copy.copy(self)
        for name in _OF_THE_RECORDS:
            vars(other).pop(name, None)
        other._origin, other._core = origin, core
        return other

    def _with_schema_of(self, origin: Origin, core: _core.Dataset) -> "Dataset":
        other = self._derived(origin, core)
        for name in ("schema", "fields"):
            vars(other).pop(name, None)
        other._settle()
        return other

    def __copy__(self) -> "Dataset":
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __getstate__(self) -> dict[str, Any]:
        state = {**self.__dict__, "_core": self._core.fingerprint()}
        state.pop("_samples", None)
        state.pop("_translator", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._origin = upgraded_origin(self._origin)
        self._core = reopen(self._origin, state["_core"])
        if "_target" not in state:  # 0.2.0 pickled it
            self._settle()

    def _path(self) -> str:
        """That of its first file, to show."""
        return _core.printable(paths_in(self._origin)[0])

    def __repr__(self) -> str:
        return f"<stoker.Dataset of {len(self)} records from {self._path()}>"

    def _repr_png_(self) -> bytes | None:
        """A notebook shows some samples, after the pipeline and before the transform."""
        if ("image" not in self.fields and not self._cameras) or len(self._core) == 0:
            return None
        core = self._core
        if self._own_targets() is not None and self._has_new_targets():
            core = self.with_labels(self.targets)._core
        return _core.draw_samples(core, (self._pipeline or Pipeline())._core, PICTURES)


def _plain(origin: Origin, core: _core.Dataset) -> Dataset:
    """An opened file, without any settings."""
    dataset = object.__new__(Dataset)
    vars(dataset).update(transform=None, target_transform=None, _origin=origin, _core=core)
    return dataset
