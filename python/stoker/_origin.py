"""How to open a dataset again in another process: a verb and its arguments."""

import itertools
import operator
import os
from typing import Any

from stoker import _core

Path = str | os.PathLike[str]
Origin = tuple[Any, ...]


def open_path(
    path: Path, split: str, read_timeout: float | None = None, bearer_token: str | None = None
) -> _core.Dataset:
    return _core.Dataset.open(path, split, read_timeout, bearer_token or "")


def open_origin(origin: Origin) -> _core.Dataset:
    verb, *arguments = origin
    if verb == "open":
        return open_path(*arguments)
    if verb == "concat":
        return _core.Dataset.concat([open_origin(part) for part in arguments])
    whole = open_origin(arguments[0])
    if verb == "subset":
        return whole.subset(arguments[1])
    if verb == "with_labels":
        return whole.with_labels(*arguments[1:])
    if verb == "with_classes":
        return whole.with_classes(arguments[1])
    shares, seed, number = arguments[1:]
    return whole.split(shares, seed)[operator.index(number)]


def paths_in(origin: Origin) -> list[str]:
    """The paths that were opened for it, without the secrets of any URL."""
    verb, *arguments = origin
    if verb == "open":
        return [_core.without_secrets(arguments[0])]
    return [
        path
        for part in (arguments if verb == "concat" else arguments[:1])
        for path in paths_in(part)
    ]


def absolute(path: Path) -> str:
    names = os.fspath(path).split(",")
    if len(names) > 1 and os.path.exists(path):
        names = [os.fspath(path)]
    # Once a URL has begun, a comma is part of it, unless another URL follows.
    local = len(list(itertools.takewhile(lambda name: not _core.is_url(name), names)))
    return ",".join([*(os.path.join(os.getcwd(), name) for name in names[:local]), *names[local:]])
