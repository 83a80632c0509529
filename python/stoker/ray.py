"""Packs a dataset on a Ray cluster. It needs the extra `ray`."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow
import ray
from ray.data.block import BlockAccessor

from stoker import _core
from stoker._base.origin import Path
from stoker._base.warnings import warn
from stoker._packing.job import PackJob
from stoker._packing.pack import is_a_plan, is_path

__all__ = ["write"]

_SAMPLE_ROWS = 1024
_SAMPLE_BYTES = 128 << 20


def _rows_in(blocks: Iterable[Any]) -> Any:
    """As pack() takes them, or None if there are none."""
    tables = [BlockAccessor.for_block(block).to_arrow() for block in blocks]
    tables = [table for table in tables if table.num_rows > 0]
    if not any(
        isinstance(kind, pyarrow.BaseExtensionType) for one in tables for kind in one.schema.types
    ):
        return pyarrow.concat_tables(tables, promote_options="permissive") if tables else None
    # Only Ray knows what its tensors and its Python objects hold.
    return [row for one in tables for row in BlockAccessor.for_block(one).iter_rows(True)]


def _first_blocks(dataset: ray.data.Dataset) -> Iterator[Any]:
    size = 0
    for table in dataset.limit(_SAMPLE_ROWS).iter_batches(batch_size=64, batch_format="pyarrow"):
        yield table
        if (size := size + table.nbytes) >= _SAMPLE_BYTES:
            return


def _all_classes(dataset: ray.data.Dataset, job: PackJob) -> list[str]:
    """The list that one pack of all the rows would have."""

    def classes_in(table: Any) -> Any:
        rows = _rows_in([table])
        names = [] if rows is None else job._classes_in(rows)
        return pyarrow.table({"names": pyarrow.array([names], pyarrow.list_(pyarrow.string()))})

    names: set[str] = set()
    are_numbers = True
    for row in dataset.map_batches(classes_in, batch_size=None, batch_format="pyarrow").iter_rows():
        names.update(row["names"])
        are_numbers &= list(row["names"]) == list(map(str, range(len(row["names"]))))
    return sorted(names, key=int if are_numbers else str)


class _Sink(ray.data.Datasink):
    """Each of Ray's tasks packs a part of its rows, or else the parts whose numbers it is given."""

    def __init__(self, job: PackJob, has_rows: bool) -> None:
        self._job, self._has_rows = job, has_rows

    def write(self, blocks: Iterable[Any], ctx: Any) -> list[str]:
        rows = _rows_in(blocks)
        if rows is None:
            return []
        if self._has_rows:
            return [self._job.pack_part(ctx.task_idx, rows)]
        return [self._job.pack_part(number) for number in rows["id"].to_pylist()]

    def on_write_complete(self, write_result: Any) -> None:
        self._job.finish(entry for entries in write_result.write_returns for entry in entries)


def _job_of_rows(dataset: ray.data.Dataset, output: Path, options: dict[str, Any]) -> PackJob:
    sample = _rows_in(_first_blocks(dataset))
    if sample is None:
        raise _core.DataError("the Ray dataset holds no records; check its source")
    job = PackJob(sample, output, **options)
    if options.get("classes") is None and job._classes_in(sample):
        warn(
            "the Ray dataset's classes have to be found first, so it is run twice; list them with "
            "classes= to save that"
        )
        job._plan["classes"] = _all_classes(dataset, job)
    return job


def write(
    source: Any,
    output: Path,
    *,
    parts: int | None = None,
    ray_remote_args: dict[str, Any] | None = None,
    **options: Any,
) -> None:
    """Packs a part in each of Ray's tasks, and then writes the folder's manifest.

    Ray runs a task again if its worker dies. Until the job has finished, the folder does not open.

    source: A dataset of Ray Data's, or a path or a plan whose files all nodes see. A dataset's
        first 1,024 rows settle the fields, and its blocks become the parts, in their order.
    output: A folder that all nodes see, or a URL that pyarrow can write to, such as s3://.
    parts: A path or a plan is packed in this many parts. None is two for each CPU of the cluster.
    ray_remote_args: These are the options of Ray's tasks, such as their resources.
    options: These are pack()'s. Each task packs on one thread, unless `workers` says otherwise.
    """
    options.setdefault("workers", 0)
    has_rows = isinstance(source, ray.data.Dataset)
    if not (has_rows or is_path(source) or is_a_plan(source)):
        raise _core.UsageError(
            f"a {type(source).__name__} is neither a dataset of Ray's, nor a path, nor a plan; "
            "convert it with ray.data.from_arrow(), from_huggingface() or from_torch()"
        )
    if not ray.is_initialized():
        ray.init()
    if not has_rows:
        if parts is None:
            parts = 2 * max(int(ray.cluster_resources().get("CPU", 0)), 1)
        job = PackJob(source, output, parts, **options)
        source = ray.data.range(parts, override_num_blocks=parts)
    execution = source.context.execution_options
    was_ordered, execution.preserve_order = execution.preserve_order, has_rows
    try:
        if has_rows:
            job = _job_of_rows(source, output, {**options, "parts": parts})
        source.write_datasink(_Sink(job, has_rows), ray_remote_args=ray_remote_args)
    finally:
        execution.preserve_order = was_ordered
