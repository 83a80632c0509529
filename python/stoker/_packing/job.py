"""One dataset whose parts are packed by many processes."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterable
from typing import Any

from stoker import _core
from stoker._base.origin import Path
from stoker._packing.pack import (
    core_plan,
    is_a_plan,
    is_path,
    pack,
    pack_rows,
    probe,
)
from stoker._packing.sources import rows_of

# The options of pack() that a plan leaves open.
_OF_EACH_PART = (
    "keep_classes",
    "semantic",
    "keypoint_pairs",
    "shuffle",
    "index",
    "baseline",
    "fast",
    "max_side",
    "quality",
    "workers",
    "on_error",
)
_NOT_OF_JOBS = ("shard", "overwrite", "resume", "layout", "progress")
_PART = "part-"
_WORK_FILE = ".stoker-work-"


class _Folder:
    """A folder on a disk that all workers see, or in a bucket."""

    def __init__(self, location: Path) -> None:
        try:
            from pyarrow import fs
        except ImportError as error:
            raise ImportError("a PackJob needs pyarrow; run pip install pyarrow") from error
        self._fs = fs
        self.is_local = not _core.is_url(os.fspath(location))
        self.location = os.path.abspath(location) if self.is_local else os.fspath(location)
        self.shown = _core.printable(_core.without_secrets(self.location))
        if self.is_local:
            self.system, self.path = fs.LocalFileSystem(), self.location
        else:
            self.system, self.path = fs.FileSystem.from_uri(self.location)

    def __reduce__(self) -> tuple[Any, ...]:
        """Each worker finds its own keys."""
        return _Folder, (self.location,)

    def path_of(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}"

    def sizes(self) -> dict[str, int | None]:
        selector = self._fs.FileSelector(self.path.rstrip("/"), allow_not_found=True)
        return {entry.base_name: entry.size for entry in self.system.get_file_info(selector)}

    def read(self, name: str) -> bytes:
        with self.system.open_input_stream(self.path_of(name), compression=None) as file:
            return bytes(file.read())

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """Where a file is made before publish() gives it its name."""
        if self.is_local:
            os.makedirs(self.path, exist_ok=True)
        return tempfile.TemporaryDirectory(None, _WORK_FILE, self.path if self.is_local else None)

    def publish(self, file: str, name: str) -> None:
        if self.is_local:
            os.replace(file, self.path_of(name))
        else:
            self._fs.copy_files(file, self.path_of(name), destination_filesystem=self.system)

    def write(self, name: str, text: str) -> None:
        with self.scratch() as scratch, open(f"{scratch}/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
            os.fsync(file.fileno())
            self.publish(file.name, name)

    def remove(self, name: str) -> None:
        is_a_folder = name.startswith(_WORK_FILE)
        (self.system.delete_dir if is_a_folder else self.system.delete_file)(self.path_of(name))


class PackJob:
    """Packs one dataset in parts, on the workers of Ray, Spark, Dask or any other scheduler.

    Make it once, send it to the workers as a pickle, call pack_part() there for each part, and give
    what those calls return to finish(). Until then the folder does not open. It needs pyarrow.

    source: A path or a plan, whose records are divided into `parts`. Or else a sample of the rows
        that the workers will bring, in any form that pack() takes. The sample settles the fields,
        and without `classes` also the classes.
    output: This folder, which all workers must see, or this URL that pyarrow can write to, gets the
        parts. It must hold no dataset. The parts of a job that did not finish are removed.
    parts: A path or a plan is packed in this many parts.
    options: These are pack()'s.
    """

    def __init__(self, source: Any, output: Path, parts: int | None = None, **options: Any) -> None:
        self._folder = _Folder(output)
        self._parts = parts
        self._check(is_path(source) or is_a_plan(source), options)
        self._options = {name: options[name] for name in _OF_EACH_PART if name in options}
        self._columns = options.get("columns") or ()
        stale = self._files_of_dead_job()
        self._plan = probe(source, **options)
        self._mark = json.dumps({"stoker_manifest": 1, "unfinished": uuid.uuid4().hex})
        self._folder.write(_core.MANIFEST_NAME, self._mark)
        for name in stale:
            self._folder.remove(name)

    def _check(self, has_a_source: bool, options: dict[str, Any]) -> None:
        for name in options.keys() & _NOT_OF_JOBS:
            raise _core.UsageError(f"{name}= does not apply to a job in parts; leave it out")
        if has_a_source and (self._parts is None or self._parts < 1):
            raise _core.UsageError("a path or a plan needs parts=, a number from 1 up")
        if not has_a_source and self._parts is not None:
            raise _core.UsageError("rows come in the workers' own parts; leave parts= out")
        if not has_a_source and options.get("shuffle"):
            raise _core.UsageError(
                "shuffle=True could mix the rows only within each part; leave it out, and shuffle "
                "them first, as Ray's random_shuffle() does"
            )

    def _files_of_dead_job(self) -> list[str]:
        names = self._folder.sizes()
        has_died = (
            _core.MANIFEST_NAME in names
            and b'"unfinished":' in self._folder.read(_core.MANIFEST_NAME)[:64]
        )
        own = [
            name for name in names if has_died and name.startswith(_PART) and name.endswith(".lmdb")
        ]
        for name in sorted(names.keys() - own):
            if name.endswith((".lmdb", ".mdb")):
                raise _core.Error(
                    f"{self._folder.shown}: it already holds {_core.printable(name)}; "
                    "choose another folder, or empty this one"
                )
        return own

    def pack_part(self, number: int, rows: Any = None) -> str:
        """Packs one part, and returns its entry for finish(). A second call replaces the part.

        number: The parts follow each other in the order of their numbers, which count from 0.
        rows: If the job was made of a sample, these are the part's rows, and there must be some.
        """
        if (rows is None) != (self._parts is not None) or not 0 <= number < (self._parts or 10**8):
            raise _core.UsageError(
                f"pack_part() takes a number from 0 to {self._parts - 1}, and no rows"
                if self._parts
                else "pack_part() takes a number from 0 to 99,999,999, and the part's rows"
            )
        name = f"{_PART}{number:08}.lmdb"
        with self._folder.scratch() as scratch:
            file = f"{scratch}/{name}"
            if self._parts:
                pack(self._plan, file, shard=(number, self._parts), **self._options)
            else:
                options = {**self._options, "columns": self._columns}
                pack_rows(rows, file, options, plan=self._plan, key_prefix=f"{number}/")
            entry = _core.manifest_of_file(file, name)
            self._folder.publish(file, name)
        return entry

    def _classes_in(self, rows: Any) -> list[str]:
        with rows_of(rows, None, self._columns, 0) as given:
            return _core.classes_in_rows(given, core_plan(self._plan))

    def finish(self, entries: Iterable[str]) -> None:
        """Checks that the parts are all there and fit together, and writes their manifest."""
        folder = self._folder
        manifest = _core.joined_manifests(list(entries), folder.location)
        listed = {part["name"]: part["bytes"] for part in json.loads(manifest)["parts"]}
        found = folder.sizes()
        if (
            _core.MANIFEST_NAME not in found
            or folder.read(_core.MANIFEST_NAME) != self._mark.encode()
        ):
            raise _core.Error(
                f"{folder.shown}: this job has finished already, or another has taken the folder; "
                "give each job its own"
            )
        for name in sorted(listed.keys() | {name for name in found if name.endswith(".lmdb")}):
            if name not in listed:
                raise _core.UsageError(
                    f"{folder.shown}: finish() was given no entry for {_core.printable(name)}; "
                    "give it those of all parts"
                )
            if listed[name] != found.get(name):
                raise _core.Error(
                    f"{folder.shown}: {name} is missing, or is not what its worker wrote; "
                    "check that all workers see this folder, and run the job again"
                )
        for name in found:
            if name.startswith(_WORK_FILE):  # a worker that was killed has left it
                folder.remove(name)
        folder.write(_core.MANIFEST_NAME, manifest)


def write_manifest(
    folder: Path, output: Path | None = None, *, read_timeout: float | None = None
) -> None:
    """Lists a folder's parts in its manifest, so that each is opened only when it is first read.

    folder: A folder of parts, or its s3:// URL.
    output: The manifest is written to this local file instead, as a URL needs. Upload that into the
        folder as stoker-manifest.json.
    read_timeout: A read that has not succeeded after this many seconds raises ReadError.
    """
    _core.write_manifest(folder, output, read_timeout)
