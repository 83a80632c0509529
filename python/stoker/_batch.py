"""What a Loader delivers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from stoker import _core


@dataclass
class Batch:
    """Unpacks as `images, labels`, and gives the other fields by name: `batch["boxes"]`.

    Tensors are torch's, or NumPy arrays. Those that the dataset lacks are None.
    """

    images: Any
    labels: Any
    views: list[Any]
    fields: dict[str, Any]
    texts: dict[str, list[str]]
    epoch: int
    indices: list[int]
    placements: list[_core.Placement]
    records: list[dict[str, Any]]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.images, self.labels))

    def __getitem__(self, name: int | str) -> Any:
        if isinstance(name, int):
            return (self.images, self.labels)[name]
        named = {"image": self.images, "label": self.labels, **self.fields, **self.texts}
        if named.get(name) is None:
            there = ", ".join(key for key, value in named.items() if value is not None)
            raise KeyError(f"the batch has no {name!r}; it has {there}")
        return named[name]


def convert_tensors(
    batch: Batch, for_images: Callable[[Any], Any], for_others: Callable[[Any], Any]
) -> Batch:
    """Each tensor is converted once: `images` is also the first view."""
    images = None if batch.images is None else for_images(batch.images)
    return replace(
        batch,
        images=images,
        labels=None if batch.labels is None else for_others(batch.labels),
        views=[for_images(view) if number else images for number, view in enumerate(batch.views)],
        fields={name: for_others(value) for name, value in batch.fields.items()},
    )
