"""How to open a dataset again in another process: a verb and its arguments."""

import itertools
import operator
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from multiprocessing.reduction import ForkingPickler
from typing import Any, NoReturn, cast

import numpy as np

from stoker import _core

Path = str | os.PathLike[str]
Origin = tuple[Any, ...]


@dataclass(frozen=True)
class Address:
    """A path with its bearer token, which keeps its secrets out of pickles.

    Only multiprocessing's own pickler gets them, since it writes to a pipe and not to a file.
    """

    path: str = field(repr=False)
    bearer_token: str = field(default="", repr=False)
    has_lost_secrets: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        if not any(map(_core.is_url, self.path.split(","))):
            return Address, (self.path,)
        plain = _core.without_secrets(self.path)
        has_secrets = plain != self.path or bool(self.bearer_token)
        return Address, (plain, "", self.has_lost_secrets or has_secrets)

    def __deepcopy__(self, memo: object) -> "Address":
        return self


ForkingPickler.register(
    Address, lambda one: (Address, (one.path, one.bearer_token, one.has_lost_secrets))
)


class _Unopened:
    """Stands for a dataset that a pickle could not open again, so that the pickle's rest loads."""

    def __init__(self, message: str, fingerprint: int) -> None:
        self._message = message
        self._fingerprint = fingerprint

    def fingerprint(self) -> int:
        return self._fingerprint

    def __getattr__(self, name: str) -> NoReturn:
        raise _core.UsageError(self._message)

    def __len__(self) -> NoReturn:
        raise _core.UsageError(self._message)


def open_paths(
    paths: Sequence[Path], split: str, read_timeout: float | None, bearer_token: str | None
) -> list[tuple[Origin, _core.Dataset]]:
    """Opens them side by side."""
    token = bearer_token or ""
    origins = [("open", Address(absolute(path), token), split, read_timeout) for path in paths]
    return list(zip(origins, _core.Dataset.open(paths, split, read_timeout, token), strict=True))


def reopen(origin: Origin, fingerprint: int) -> _core.Dataset:
    """The dataset of a pickle. If that lacks the secrets that it needs, its first use raises."""
    try:
        dataset = open_origin(origin)
        if dataset.fingerprint() == fingerprint:
            return dataset
        raise _core.DataError(
            _core.printable(
                f"{paths_in(origin)[0]} has changed since it was pickled; open it again"
            )
        )
    except _core.Error as error:
        if not any(address.has_lost_secrets for address in _addresses_in(origin)):
            raise
        message = (
            "a pickle holds no token, password or query of a URL, so open the dataset again with "
            f"those; without them, {error}"
        )
        return cast(_core.Dataset, _Unopened(message, fingerprint))


def _how_it_opens(origin: Origin) -> tuple[Any, ...] | None:
    """None unless it is a path's."""
    return (*origin[2:], origin[1].bearer_token) if origin[0] == "open" else None


def _open_origins(origins: Sequence[Origin]) -> list[_core.Dataset]:
    datasets = []
    for how, alike in itertools.groupby(origins, _how_it_opens):
        if how is None:
            datasets += [open_origin(origin) for origin in alike]
        else:
            datasets += _core.Dataset.open([origin[1].path for origin in alike], *how)
    return datasets


def open_origin(origin: Origin) -> _core.Dataset:
    verb, *arguments = origin
    if verb == "open":
        return _open_origins([origin])[0]
    if verb == "concat":
        return _core.Dataset.concat(_open_origins(arguments))
    whole = open_origin(arguments[0])
    if verb == "subset":
        return whole.subset(np.asarray(arguments[1], np.uint64))
    if verb == "with_labels":
        return whole.with_labels(*arguments[1:])
    if verb == "with_classes":
        return whole.with_classes(arguments[1])
    shares, seed, number = arguments[1:]
    return whole.split(shares, seed)[operator.index(number)]


def _addresses_in(origin: Origin) -> list[Address]:
    verb, *arguments = origin
    if verb == "open":
        return [arguments[0]]
    parts = arguments if verb == "concat" else arguments[:1]
    return [address for part in parts for address in _addresses_in(part)]


def paths_in(origin: Origin) -> list[str]:
    """The paths that were opened for it, without the secrets of any URL."""
    return [_core.without_secrets(address.path) for address in _addresses_in(origin)]


def absolute(path: Path) -> str:
    names = os.fspath(path).split(",")
    if len(names) > 1 and os.path.exists(path):
        names = [os.fspath(path)]
    # Once a URL has begun, a comma is part of it, unless another URL follows.
    local = len(list(itertools.takewhile(lambda name: not _core.is_url(name), names)))
    return ",".join([*(os.path.join(os.getcwd(), name) for name in names[:local]), *names[local:]])
