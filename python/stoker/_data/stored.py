"""A record's pictures as a dataset gives them without steps."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from stoker import _core
from stoker._data.lazy_image import File, LazyImage
from stoker._recipes.pipeline import decode_image


def _naming(path: Callable[[], str], key: str, decode: Callable[[], Any]) -> Any:
    try:
        return decode()
    except _core.DataError as error:
        raise _core.DataError(f"{path()}: record {key!r}: {error}") from None
    except MemoryError:
        cause = "there is not enough memory for it; use fewer workers, or shrink it"
        raise MemoryError(f"{path()}: record {key!r}: {cause}") from None


def take_image(
    fields: dict[str, Any], layers: Sequence[dict[str, Any]], path: Callable[[], str], key: str
) -> LazyImage:
    """Takes the image out of the fields, and decodes these layers among them."""
    guarded = functools.partial(_naming, path, key)
    for layer in layers:
        form = {"samples": layer["dtype"], "channels": layer["shape"][0]}
        fields[layer["name"]] = guarded(
            functools.partial(decode_image, fields[layer["name"]], **form)
        )
    file = File(bytes(fields.pop("image")), guarded)
    return LazyImage(file, [], file.size)
