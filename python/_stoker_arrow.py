"""Reads Parquet and Arrow files with pyarrow, a few rows at a time.

This module stands outside the package, as the commands that use it do.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

BATCH_ROWS = 64
_BATCH_BYTES = 4 << 20
_MOST_BYTES = 128 << 20
_BUFFER_BYTES = 1 << 20

Batches = tuple[Any, Iterator[Any]]
"""A schema, and the record batches that have it."""


@contextmanager
def _explained() -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        cause = " ".join(str(error).split())
        remedy = "fetch or write it again; in a clone, run git lfs pull"
        raise ValueError(f"it cannot be read ({cause}); {remedy}") from error


def _rows_that_fit(column: Any, rows: int) -> int:
    """Rows that only point into a dictionary may each be as large as all of it."""
    if not column.has_dictionary_page or column.physical_type != "BYTE_ARRAY":
        return rows
    dictionary = column.data_page_offset - column.dictionary_page_offset
    is_all_pointers = column.total_compressed_size - dictionary < 16 * rows + (16 << 10)
    return _MOST_BYTES // max(column.total_uncompressed_size, 1) if is_all_pointers else rows


def _parquet_batches(file: Any, columns: list[str] | None, first: int) -> Iterator[Any]:
    for number in range(first, file.num_row_groups):
        group = file.metadata.row_group(number)
        fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        rows = min(fitting, BATCH_ROWS) if columns is None else BATCH_ROWS
        for column in map(group.column, range(group.num_columns)):
            if columns is None or column.path_in_schema.split(".")[0] in columns:
                rows = max(1, min(rows, _rows_that_fit(column, group.num_rows)))
        with _explained():
            yield from file.iter_batches(rows, [number], columns, use_threads=False)


def _open_parquet(stream: Any, unneeded: Sequence[str], first_row: int) -> Batches:
    import pyarrow
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(
        stream, pre_buffer=False, buffer_size=_BUFFER_BYTES, page_checksum_verification=True
    )
    schema = file.schema_arrow
    fields = [field for field in schema if field.name not in unneeded]
    columns = [field.name for field in fields] if len(fields) < len(schema) else None
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    starts = list(accumulate((group.num_rows for group in groups), initial=0))
    if first_row not in starts:
        raise ValueError("it has changed since the plan was made; make the plan again")
    metadata = {**(schema.metadata or {}), b"stoker_row_groups": " ".join(map(str, starts))}
    batches = _parquet_batches(file, columns, starts.index(first_row))
    return pyarrow.schema(fields, metadata), batches


def _checked(batches: Iterator[Any]) -> Iterator[Any]:
    """An Arrow file's offsets are used as they lie, so a damaged one must not get through."""
    with _explained():
        for batch in batches:
            batch.validate(full=True)
            yield batch


def open_file(path: Path, unneeded: Sequence[str], first_row: int = 0) -> Batches:
    """Raises an exception whose text is the cause and the remedy.

    A Parquet file's metadata gains the first rows of its row groups, at which it can be opened.
    """
    try:
        import pyarrow
        import pyarrow.ipc
    except ImportError as error:
        raise ImportError(
            "reading Parquet and Arrow files needs pyarrow; run pip install pyarrow"
        ) from error

    with _explained():
        stream = pyarrow.OSFile(bytes(path))
        magic = stream.read_at(6, 0)
        stream.seek(0)
        if magic.startswith(b"PAR1") or path.suffix.lower().startswith(".p"):
            return _open_parquet(stream, unneeded, first_row)
        if first_row > 0:
            raise ValueError("it is no longer a Parquet file; make the plan again")
        if magic == b"ARROW1":
            file = pyarrow.ipc.open_file(stream)
            return file.schema, _checked(map(file.get_batch, range(file.num_record_batches)))
        reader = pyarrow.ipc.open_stream(stream)
        return reader.schema, _checked(iter(reader))
