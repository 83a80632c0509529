"""What a Loader delivers."""

from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from dataclasses import dataclass
from typing import Any

from stoker import _core
from stoker._base.warnings import warn_of_upload
from stoker._loading.contents import Contents
from stoker._loading.picture import draw_batch
from stoker._recipes.nesting import nested


@dataclass(repr=False)
class Batch(Contents):
    """Unpacks as `images, target`, and gives the other fields by name: `batch["boxes"]`.

    If there are several views, the first item is the list of them, and without images it is the
    "input_ids". A transform's lists and dicts stay as it gives them, and a dict's entries can be
    read by name. Tensors are torch's, or NumPy arrays. Those that the dataset lacks are None.
    """

    @property
    def target(self) -> Any:
        """The field that the Loader's `target` chose, as the batch has it, or None."""
        if not self.target_name:
            return None
        if self.target_name in self:
            return self[self.target_name]
        return [record.get(self.target_name) for record in self.records]

    def _pair(self) -> tuple[Any, Any]:
        if self._nesting is not None:
            return nested(self._nesting, self.views or [self.images], self.fields), self.target
        first = self.fields.get("input_ids") if self.images is None else self.images
        return list(self.views) or first, self.target

    def __iter__(self) -> Iterator[Any]:
        return iter(self._pair())

    def __len__(self) -> int:
        """2, as for a DataLoader's pair. The number of samples is `len(batch.indices)`."""
        return 2

    def __getitem__(self, name: int | slice | str) -> Any:
        if isinstance(name, int | slice):
            return self._pair()[name]
        if name not in self and isinstance(self._nesting, dict) and name in self._nesting:
            return self._pair()[0][name]
        if name not in self:
            raise KeyError(f"the batch has no {name!r}; it has {', '.join(self.keys())}")
        return self._named()[name]

    def __setitem__(self, name: int | str, value: Any) -> None:
        if isinstance(name, int):
            name = ("" if self.views or self._nesting else "image", self.target_name)[name]
            if not name:
                raise TypeError(
                    "that item is no one field of the batch; assign by name, or to its views"
                )
        if name == "image":
            self.images = value
            self.views = [value, *self.views[1:]] if self.views else []
        elif name == "label":
            self.labels = value
        elif name in self.texts and isinstance(value, list):
            self.texts[name] = value
        else:
            self.texts.pop(name, None)
            self.fields[name] = value

    def __delitem__(self, name: str) -> None:
        self.pop(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._named()

    def keys(self) -> KeysView[str]:
        """The names that `batch[name]` takes: "image", "label" and the other fields."""
        return self._named().keys()

    def values(self) -> ValuesView[Any]:
        """The values of those names."""
        return self._named().values()

    def items(self) -> ItemsView[str, Any]:
        """Each of those names with its value."""
        return self._named().items()

    def get(self, name: str, default: Any = None) -> Any:
        """`batch[name]`, or the default if the batch has no such field."""
        return self._named().get(name, default)

    def pop(self, name: str, *default: Any) -> Any:
        """Removes a field and returns it, or else the default, as a dict does."""
        if default and name not in self:
            return default[0]
        value = self[name]
        self[name] = None
        self.fields.pop(name, None)
        if name == self.target_name:
            self.target_name = ""
        return value

    def to(self, device: Any = None, dtype: Any = None, *, non_blocking: bool = False) -> "Batch":
        """A batch of torch tensors on that device. A dtype applies to the images alone."""
        from stoker._loading import tensors

        warn_of_upload(self.images, device)
        return tensors.moved(self, device, dtype, non_blocking)

    def to_torchvision(self, *, class_ids: bool = False) -> tuple[list[Any], list[dict[str, Any]]]:
        """The images and the targets that torchvision's detectors take, whatever the formats.

        Each image is a float32 tensor from 0 to 1 in RGB, without the batch's padding. Each target
        has "boxes" as corners in pixels, "labels", "area", "iscrowd", the other per-box fields, and
        as "image_id" the stored id or else the record's number. Crowds and boxes without area are
        left out, as in torchvision's reference.

        class_ids: If False, the labels count the classes from 1, since 0 is the background. If
            True, they are the source's own ids, which COCO's evaluation and torchvision's
            pretrained detectors use.
        """
        from stoker._loading import tensors

        return tensors.for_detectors(self, class_ids)

    def __repr__(self) -> str:
        entries = [f"{name}: {_described(value)}" for name, value in self._named().items()]
        entries += [f"{len(self.views)} views"] if self.views else []
        head = f"stoker.Batch of {len(self.indices)} samples from epoch {self.epoch}"
        return _core.printable(f"<{head}; {', '.join(entries)}>")

    def _repr_png_(self) -> bytes | None:
        """A notebook shows its first samples, with their annotations."""
        return draw_batch(self)

    def _named(self) -> dict[str, Any]:
        named = {"image": self.images, "label": self.labels, **self.fields, **self.texts}
        return {name: value for name, value in named.items() if value is not None}


def _described(value: Any) -> str:
    if not hasattr(value, "shape"):
        return type(value).__name__
    device = str(getattr(value, "device", "cpu"))
    place = "" if device == "cpu" else f" on {device}"
    return f"{str(value.dtype).removeprefix('torch.')} {list(value.shape)}{place}"
